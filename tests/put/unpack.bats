#!/usr/bin/env bats
# mbox-put --unpack: archives and compressed files, sound and damaged.
# shellcheck disable=SC2154

load ../lib/helper
load ../lib/intake

# five_members: the files m1 to m5, of 2 KiB each, and five.tar.
five_members() {
    for n in 1 2 3 4 5; do repeat $n 2048 >m$n; done
    bsdtar --format ustar -b 1 -cf five.tar m?
}

# overwrite FILE OFFSET TEXT
overwrite() {
    printf '%s' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "each kind of archive gives its files" {
    mkdir d
    printf one >a
    printf two >d/b
    zip -q -r x.zip a d
    bsdtar -cf x.tar a d
    bsdtar --format zip -cf - a d >streamed.zip
    for format in 7zip newc odc bin; do bsdtar --format $format -cf x.$format a d; done
    for filter in gzip bzip2 xz zstd; do bsdtar --$filter -cf x.$filter a d; done
    for archive in x.* streamed.zip; do
        put 0 --unpack "./$archive"
        run mbox-sub all --ack
        assert_equal "$(jq -r '[.body, .props["file", "path", "archive"]] | @tsv' <<<"$output")" \
            "$(printf 'one\ta\ta\t%s\ntwo\tb\td/b\t%s' "$archive" "$archive")"
    done
}

@test "members share an input, and count their records apart" {
    printf 'n\n1\n2\n' >a.csv
    echo '[3]' >b.json
    zip -q x.zip a.csv b.json
    put 0 --unpack --split auto < <(cat x.zip)
    assert_messages '.props | [.file, .input, .record, .records]' \
        '["a.csv",1,1,2]' '["a.csv",1,2,2]' '["b.json",1,1,1]'
}

@test "a compressed file is its one member, even if it was compressed in pieces" {
    { echo n | gzip && echo 1 | gzip; } >a.csv.gz
    printf 'n\n2\n' | xz >b.csv.xz
    xz </dev/null >empty.xz
    put 0 --unpack --split auto a.csv.gz b.csv.xz empty.xz
    assert_messages '[.body, .props.file, .props.archive]' \
        '[{"n":"1"},"a.csv","a.csv.gz"]' '[{"n":"2"},"b.csv","b.csv.xz"]' '["","empty","empty.xz"]'
}

@test "other files pass as they are, and so do documents" {
    printf 'a,b\n1,2\n' >small.csv
    echo '070701 is an order' >number
    echo '<Types/>' >'[Content_Types].xml'
    zip -q -nw book.zip small.csv '[Content_Types].xml'
    zip -q book.xlsx small.csv
    files=(small.csv number book.zip book.xlsx)
    put 0 --unpack "${files[@]}"
    for i in "${!files[@]}"; do
        mbox-ls body $((i + 1)) | cmp - "${files[i]}"
    done
}

@test "--member picks, and what is no file is passed over" {
    mkdir d __MACOSX
    printf 1 | tee d/a.csv b.txt __MACOSX/._a.csv >/dev/null
    ln -s /etc/passwd link.csv
    bsdtar -cf x.tar d b.txt __MACOSX link.csv
    assert_damaged x.tar 'no member matches --member, in which letter case matters; it has ' \
        --unpack --member '*.xml'
    put 0 --unpack --member '*.csv' x.tar
    assert_stderr 'x.tar: member link.csv: passed over'
    assert_messages .props.path d/a.csv
}

@test "each member goes through --through" {
    printf a >a
    printf b >b
    zip -q x.zip a b
    put 0 --unpack --through 'tr a-z A-Z' x.zip
    assert_messages .body A B
}

@test "a UTF-8 name survives the C locale" {
    printf 1 >größe
    LC_ALL=C.UTF-8 bsdtar --format zip -cf x.zip größe
    LC_ALL=C put 0 --unpack x.zip
    assert_messages .props.file größe
}

@test "a name that climbs out is kept as it is, for a port to refuse" {
    printf 1 >x
    bsdtar -P -s '|^|../|' --format zip -cf up.zip x
    put 0 --unpack up.zip
    assert_messages '.props | [.file, .path]' '["x","../x"]'
}

@test "F5: a tar cut inside member four, in a valid gzip, publishes nothing" {
    five_members
    head -c $((3 * 2560 + 1000)) five.tar | gzip >cut.tgz
    assert_damaged cut.tgz 'cut.tgz: member m4: ' --unpack
}

@test "a tar that is cut between members is damaged" {
    five_members
    head -c $((3 * 2560)) five.tar >cut.tar
    assert_damaged cut.tar 'after member m3: it is cut short' --unpack
}

@test "a wrong checksum is damage, in a member that is not picked too" {
    five_members
    gzip <five.tar >five.tgz
    gzip <m1 >one.gz
    for file in five.tgz one.gz; do
        overwrite $file $(($(wc -c <$file) - 8)) XXXX
        assert_damaged $file checksum --unpack
    done
    zip -q -0 five.zip m?
    overwrite five.zip 3000 X
    assert_damaged five.zip 'member m2: ZIP bad CRC' --unpack --member m1
}

@test "an archive that is cut short, or has stray bytes after it, is damaged" {
    five_members
    zip -q x.zip m?
    bsdtar --format 7zip -cf x.7z m?
    bsdtar --format newc -b 1 -cf x.cpio m?
    for filter in gzip bzip2 xz zstd; do bsdtar --$filter -cf x.$filter m?; done
    for archive in x.*; do
        head -c $(($(wc -c <"$archive") * 9 / 10)) "$archive" >"cut-$archive"
        { cat "$archive" && echo stray bytes; } >"long-$archive"
    done
    cat five.tar five.tar >long-tar
    files=(cut-* long-*)
    put 1 --unpack "${files[@]}"
    assert_no_messages
    assert_equal "$(refused .reason | cut -d: -f1 | sort)" "$(printf '%s\n' "${files[@]}" | sort)"
}

@test "an archive that crashes the helper is suspended, and one whose helper is killed is left" {
    five_members
    ending() {
        run "-$1" traced -f -e "inject=pread64:$2:when=1" -P "$PWD/five.tar" \
            mbox-put --unpack five.tar
        assert_output --partial "five.tar: cannot unpack it: $3"
    }
    ending 74 signal=KILL 'killed by SIGKILL'
    ending 74 error=EIO 'reading: Input/output error'
    assert_none_refused
    ulimit -c 0
    ending 1 signal=ABRT 'killed by SIGABRT'
    assert_no_messages
    refused_body | cmp - five.tar
}

@test "an encrypted zip is suspended" {
    echo secret >a
    zip -q -P password x.zip a
    assert_damaged x.zip 'member a: Passphrase required' --unpack
}

@test "damage inside one member suspends the archive" {
    printf 'n\n1\n' >a.csv
    printf 'n\n"2\n' >b.csv
    zip -q x.zip a.csv b.csv
    assert_damaged x.zip 'x.zip: member b.csv: line 2: a quote is not closed' --unpack --split csv
}

@test "the limits 'unpacked', 'members' and 'body' refuse an archive, and store nothing" {
    five_members
    head -c 20M /dev/zero | gzip -1 >bomb.gz
    put 1 --unpack --limit unpacked=1M bomb.gz
    assert_stderr "bomb.gz: member bomb: past the limit 'unpacked'"
    put 1 --unpack --limit body=1M bomb.gz
    assert_stderr "past the limit 'body'"
    put 1 --unpack --limit members=4 five.tar
    assert_stderr "five.tar: past the limit 'members'"
    assert_no_messages
    assert_none_refused
    put 0 --unpack --limit members=5 --limit unpacked=10K five.tar
}

@test "the first name of a linked file in a cpio, which has none of its bytes, is no empty message" {
    printf one >a
    ln a b
    touch empty
    bsdtar --format newc -cf x.cpio a b empty
    put 0 --unpack x.cpio
    assert_stderr 'passed over'
    run -0 mbox-sub all --ack
    assert_equal "$(jq -c .body <<<"$output")" $'"one"\n""'
}

@test "a sparse member keeps its holes, even if that is all it has" {
    truncate -s 1M a holes
    printf middle >>a
    truncate -s 2M a
    tar --sparse -cf x.tar a holes
    put 0 --unpack x.tar
    mbox-ls body 2 | cmp - holes
    mbox-ls body 1 | cmp - a
}

@test "unusual but sound archives give their files" {
    printf one >a
    zip -q -s 1m marked.zip a
    zip -q -fz wide.zip a
    repeat 'a long comment ' 4000 | zip -q -z noted.zip a
    tar --format=v7 -cf v7.tar a
    tar -V label -cf label.tar a
    echo a | cpio --quiet -o -H crc >crc.cpio
    { printf 'PK\5\6' && head -c 18 /dev/zero; } >empty.zip
    put 0 --unpack ./*.*
    assert_equal "$(messages .body | uniq -c | xargs)" '6 one'
}

@test "what stands in front of a zip, and macOS's own members, are passed over with a notice" {
    printf 'n\n1\n' | tee a.csv ._b.csv >no.zip
    printf '\0\5\26\7\0\2\0\0Mac OS X' >._a.csv
    zip -q plain.zip ._a.csv a.csv ._b.csv
    { echo 'a program' && cat plain.zip; } >a.exe
    put 0 --unpack --split csv a.exe no.zip
    assert_stderr 'a.exe: member ._a.csv: passed over'
    assert_stderr 'a.exe: passed over: the bytes in front of the zip'
    assert_messages .props.file a.csv ._b.csv no.zip
}

@test "two zips end to end are damaged" {
    five_members
    for wide in -fz- -fz; do
        zip -q $wide "a$wide.zip" m1
        zip -q $wide "b$wide.zip" m2
        cat "a$wide.zip" "b$wide.zip" >both.zip
        assert_damaged both.zip 'two zips end to end' --unpack
    done
}

@test "a cpio's checksums are checked" {
    five_members
    ln -s m1 link
    printf '%s\n' link m? | cpio --quiet -o -H crc >a.cpio
    cp a.cpio b.cpio
    overwrite b.cpio 3000 X
    assert_damaged b.cpio 'member m2: it fails its checksum' --unpack
    put 0 --unpack a.cpio
}

@test "a zip's names that are not UTF-8 are in code page 437" {
    printf 1 >MXller
    zip -q x.zip MXller
    LC_ALL=C sed -i 's/MXller/M\x81ller/g' x.zip
    put 0 --unpack x.zip
    assert_messages .props.file Müller
}

two_members() {
    mkdir -p in
    printf 'n\n1\n2\n' >a.csv
    printf notes >b.txt
    : >empty
    zip -q in/x.zip b.txt a.csv empty
}

left_out() {
    mbox-ls messages --json -t sagabox.left-out | jq -r "$1" | paste -sd ' '
}

@test "what --member leaves out is kept in the box when the spool deletes the archive" {
    two_members
    put 0 --spool in --settle 0 --unpack --member '*.csv' --split csv --map '{m: .n}'
    assert_equal "${#lines[@]}" 2
    assert_stderr 'x.zip: 2 members do not match --member, and are kept undelivered'
    assert [ ! -e in/x.zip ]
    assert_messages '[.body.m, .props.record, .props.records]' '["1",1,2]' '["2",2,2]'
    assert_none_refused
    assert_equal "$(left_out .id)" '1 4'
    assert_equal "$(mbox-ls body 1)" notes
    mbox-sub notes -t sagabox.left-out --where '@path == "b.txt"' --from-start --declare
    assert_pending notes notes
}

@test "nothing is left out into the box while the archive itself is kept" {
    two_members
    put 0 --unpack --member '*.csv' in/x.zip
    put 0 --spool in --settle 0 --unpack --member '*.csv' --keep
    put 0 --spool in --settle 0 --unpack --member '*.csv' --done taken
    assert_equal "$(left_out .id)" ''
    has_messages 3
}

@test "a spooled archive in which no member matches is suspended whole" {
    two_members
    cp in/x.zip copy.zip
    put 1 --spool in --settle 0 --unpack --member '*.xml'
    assert_stderr 'no member matches --member'
    refused_body | cmp - copy.zip
    assert_equal "$(left_out .id)" ''
}

@test "a member that is left out goes to no port, and --acked does not wait for it" {
    two_members
    mbox-send out --to 'exec:cat >>sent' --declare
    put 0 --spool in --settle 0 --unpack --member '*.csv' --port out --acked
    assert_file sent n 1 2
    assert_equal "$(left_out .id)" '1 3'
}

@test "a member that is left out is purged like a settled message" {
    two_members
    put 0 --spool in --settle 0 --unpack --member '*.csv'
    mbox-ls -q body 1
    mbox-sub all -- true
    mbox-ctl -q purge --older-than 0
    run -66 mbox-ls body 1
}
