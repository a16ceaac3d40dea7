#!/usr/bin/env bats
# mbox-put with stdin and files: bodies, properties, keys, formats and limits.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/intake

@test "stdin becomes one message, and its news is printed" {
    put 0 <<<hello
    assert_output "{\"box\":\"$(box_name)\",\"id\":1,\"type\":\"message\"}"
    assert_messages '[.body, .props]' '["hello\n",{}]'
    put 0 -q -t quiet </dev/null
    assert_output ''
    assert_messages '[.type, .body]' '["message","hello\n"]' '["quiet",""]'
}

@test "files say where they came from, and -p adds properties" {
    mkdir in
    echo 1 >in/a
    echo 2 >./-b
    put 0 -p site=Köln -p eq=a=b in/a -- -b
    assert_messages '.props | [.file, .path, .input, .record, .records, .site, .eq]' \
        '["a","in/a",1,1,1,"Köln","a=b"]' '["-b","-b",2,1,1,"Köln","a=b"]'
}

@test "a file's name may be any bytes" {
    echo 1 >$'a\n"\xff'
    put 0 a*$'\xff'
    assert_messages '[.props.file]' '["a\n\"�"]'
}

@test "stdin is read from where it stands" {
    printf 'skip\na,b\n1,2\n' >file
    { read -r && put 0 --split csv; } <file
    assert_messages .body '{"a":"1","b":"2"}'
}

@test "the format is found from the content" {
    echo '{"a":1}' >json
    echo '<a><b/></a>' >xml
    echo 42 >text
    printf '\xff\0' >binary
    put 0 json xml text binary
    assert_messages .format json xml text binary
}

@test "--format insists, and suspends what does not fit" {
    put 0 --format json <<<42
    put 0 --format text <<<'{}'
    put 1 --format json <<<'{"a":'
    assert_stderr 'stdin: not JSON'
    assert_messages .format json text
    assert_equal "$(refused_body)" '{"a":'
}

@test "every valid JSON sample is accepted, and comes back byte for byte" {
    need_samples json-accept
    files=("$samples"/y_*.json)
    put 0 --format json "${files[@]}"
    for i in "${!files[@]}"; do
        mbox-ls body $((i + 1)) | cmp - "${files[i]}"
    done
}

@test "a large body comes back byte for byte, from a file or a pipe" {
    head -c 3000000 /dev/urandom >big
    put 0 big
    put 0 < <(cat big)
    mbox-ls body 1 | cmp - big
    mbox-ls body 2 | cmp - big
}

@test "S22: a repeat with the same key gives one message" {
    put 0 -t order -k 7 <<<body
    put 0 -t order -k 7 <<<body
    assert_equal "$(jq -c '[.id, .duplicate]' <<<"$output")" '[1,true]'
    put 0 -t invoice -k 7 <<<body
    assert_messages .type order invoice
}

@test "the same key with another body is suspended as a conflict" {
    put 0 -k 7 <<<first
    put 1 -k 7 <<<second
    assert_stderr conflict
    assert_messages '[.body]' '["first\n"]'
    assert_equal "$(refused_body)" second
}

@test "a missing file, a directory and the box's own files do not stop the others" {
    skip_if_postgres
    echo ok >good
    ln -s box/journal.db link
    put 66 missing . link good
    assert_stderr 'missing: No such file'
    assert_stderr '.: is a directory'
    assert_stderr "link: is one of the box's own files"
    assert_messages .props.file good
}

@test "a file that cannot be read is an I/O error, and publishes nothing" {
    seq 100000 >lines
    run -74 traced -P lines -e inject=read:error=EIO:when=2 mbox-put --split lines lines
    assert_output --partial 'lines: cannot read it: Input/output error'
    assert_no_messages
    assert_none_refused
}

@test "options that make no sense are usage errors" {
    while read -r -a words; do
        put 64 "${words[@]}" </dev/null
    done <<'END'
--split words
--split lines -k 1
-k 1 --key-from .a
--format yaml
-p novalue
-p =value
--member x
--separator ; --split json
--separator ab --split csv
--encoding no-such
--encoding latin1//IGNORE
--envelopes --split json
--acked
--done old
--spool . file
--spool . --keep --done old
END
    put 64 -t ''
    put 64 -t $'a\nb'
    put 64 -p $'a=\xff'
    put 65 --require '.a >'
    assert_stderr --require
    assert_no_messages
}

@test "the type, key and properties can come from the content" {
    printf '%s\n' '{"kind":"order","id":1,"to":{"zip":"007"}}' '{"kind":"refund","id":1}' >in
    put 0 --split json --type-from .kind --key-from .id --promote zip=.to.zip in in
    assert_messages '[.type, .props.zip]' '["order","007"]' '["refund",null]'
}

@test "a record with no usable type or key is suspended alone" {
    printf '%s\n' '{"id":1}' '{"kind":"a\nb","id":2}' '{"kind":"a"}' '{"kind":"a","id":4}' >in
    put 1 --split json --type-from .kind --key-from .id in
    assert_stderr 'in: line 1: --type-from .kind'
    assert_stderr 'in: line 2: --type-from .kind: a type must be'
    assert_stderr 'in: line 3: --key-from .id'
    assert_messages .body.id 4
}

@test "--require sees the record, and --map stores another value" {
    printf '%s\n' '{"n":1.10}' '{"n":-1}' >in
    put 1 --split json --require '.n > 0' --map '{twice: .n * 2, from: @file}' in
    assert_stderr 'in: line 2: --require .n > 0: not met'
    assert_messages .body '{"twice":2.2,"from":"in"}'
    assert_equal "$(refused_body)" '{"n":-1}'
}

@test "expressions look into a body that was too large to buffer" {
    echo "{\"pad\":\"$(repeat x 2000000)\",\"id\":7}" >big
    put 0 --promote n=.id big
    put 0 --map '{id: .id}' big
    assert_messages '[.props.n, .body.id, (.body | length)]' '[7,7,2]' '[null,7,1]'
}

@test "--through passes each input through a command" {
    echo 'a,b' >'$(x).txt'
    put 0 --through 'tr , "\n"; echo "$SAGABOX_PROP_file"' --split lines ./*.txt
    assert_messages .body a b '$(x).txt'
}

@test "a --through command that fails suspends the input, whatever it printed" {
    echo secret >in
    assert_damaged in 'in: the --through command failed: exit status 3: no key' \
        --through 'echo partial; echo no key >&2; exit 3' --split lines
}

@test "what a --through command leaves running holds up nothing" {
    mkfifo gate
    put 0 --through 'cat; cat gate 3>&- &' <<<body
    : >gate
    assert_messages '[.body]' '["body\n"]'
}

@test "what a failed --through command leaves reading takes nothing from the suspended bytes" {
    head -c 20M /dev/urandom >big
    put 1 big --through 'exec 3<&0; (while read -r _; do :; done; true) <&3 >&- 2>&- & exit 1'
    refused_body | cmp - big
}

@test "--through gets properties under the names that other commands do" {
    put 0 -p order-id=7 --through 'echo "$SAGABOX_PROP_order_id ${SAGABOX_ID-none}"' </dev/null
    assert_messages .body '7 none'
}

@test "a --through command that is missing or unavailable is not the input's fault" {
    echo secret >in
    put 1 --through no-such-command in
    put 75 --through 'exit 75' in
    put 75 --through 'kill $$' in
    assert_no_messages
    assert_none_refused
}

@test "--encoding converts to UTF-8, across the edges of reads" {
    put 0 --encoding windows-1252 < <(printf 'caf\xe9 \x80')
    assert_messages .body 'café €'
    repeat 'é😀' 50000 >want
    iconv -f UTF-8 -t UTF-16 want >in
    put 0 --encoding UTF-16 in
    mbox-ls body 2 | cmp - want
}

@test "bytes that are not in the --encoding suspend the input" {
    printf 'ab\x81' >in
    assert_damaged in 'in: byte 3 is not windows-1252' --encoding windows-1252
    printf 'a\0b' >in
    assert_damaged in 'byte 3 is not UTF-16LE' --encoding UTF-16LE
}

@test "sagabox.input has each file's counts, where a subscription names it" {
    printf 'a,b\n1,2\n3\n' >a.csv
    printf 'a,b\n"1,2\n' >b.csv
    mbox-sub inputs -t sagabox.input --declare
    put 1 --split csv a.csv b.csv
    run mbox-sub inputs --peek --body
    assert_equal "$(jq -c '[.file, .records, .refused, .damaged]' <<<"$output")" \
        $'["a.csv",2,1,false]\n["b.csv",0,0,true]'
    assert_messages .type message
}

@test "--delay holds a message back" {
    put 0 --delay 1h <<<later
    run -0 mbox-sub all --ack --body
    assert_output ''
    SAGABOX_CLOCK=+2h run -0 mbox-sub all --ack --body
    assert_output later
}

@test "--port addresses one port, which must exist" {
    put 66 --port out <<<x
    assert_stderr 'mbox-send out --to'
    put 64 --port all <<<x
    mbox-send out --to 'exec:cat >>got' --declare
    put 0 --port out <<<hello
    mbox-send -q
    assert_file got hello
    assert_no_messages
}

@test "--acked delivers now, and a NACK is status 1" {
    mbox-send out --to 'exec:grep good >>got || exit 65' --declare
    put 0 --port out --acked <<<good
    assert_file got good
    put 1 --port out --acked <<<bad
}

@test "under a command a put is staged, unless it says --now" {
    mbox-sub job --declare
    put 0 -t job <<<x
    run -1 mbox-sub job -- sh -c 'mbox-put -t staged >news; mbox-put -q -t now --now; exit 65'
    assert_file news
    assert_messages .type job now
    put 0 -t job <<<$'a\nb'
    mbox-sub job -- mbox-put -t staged --split lines
    assert_messages 'select(.type == "staged") | [.body, .props.records]' '["a",2]' '["b",2]'
}

@test "what has effects outside the box cannot be staged" {
    put 0 <<<x
    mbox-sub all -- sh -c 'for o in "--spool ." --envelopes "--port p --acked"; do
        mbox-put $o 2>>said; echo $? >>statuses; done'
    assert_file statuses 64 64 64
    assert_equal "$(grep -c 'add --now' said)" 3
}

@test "the limit 'body' refuses a file by name, and the others go on" {
    repeat x 300000 >big
    echo ok >small
    put 1 --limit body=200K big small
    assert_stderr "big: past the limit 'body'"
    put 1 --limit body=200K small - < <(cat big)
    assert_stderr "stdin: past the limit 'body'"
    assert_messages .props.file small small
    assert_none_refused
}

@test "the limit 'parsed' refuses a long record, or a body that is looked into" {
    printf '{"a":1}\n{"a":"%s"}\n' "$(repeat x 2000)" >in
    for how in lines json 'csv --separator |'; do
        # shellcheck disable=SC2086
        put 1 --limit parsed=1K --split $how in
        assert_stderr "in: line 2: past the limit 'parsed'"
    done
    put 1 --limit parsed=1K --require '.a == 1' < <(tail -n 1 in)
    assert_stderr "past the limit 'parsed'"
    assert_no_messages
    assert_none_refused
}

@test "the limit 'depth' refuses what is nested too deeply" {
    echo "$(repeat '[' 300)$(repeat ']' 300)" >deep
    put 1 deep
    assert_stderr "deep: past the limit 'depth'"
    put 1 --split json deep
    assert_no_messages
    assert_none_refused
    put 0 --limit depth=300 deep
    mbox-ls body 1 | cmp - deep
}

@test "a refused input's blob that cannot be removed is left for a later run to remove" {
    skip_if_postgres
    head -c 20M /dev/zero >big
    run traced -e inject=unlinkat:error=EIO:when=1 mbox-put --limit body=19M < <(cat big)
    assert_failure
    mbox-sub all --ack
    assert_equal "$(ls box/blobs)" ''
}

@test "short of disk space, nothing is taken" {
    mkdir in
    echo x >in/a
    put 75 --limit reserve=4000T in/a
    assert_stderr 'short of disk space'
    put 75 --limit reserve=4000T --spool in --settle 0s
    assert_file in/a x
    assert_no_messages
}

@test "a lone put makes one commit, and starts no other program" {
    put 0 <<<first
    echo second >file
    traced -f -e trace=fsync,fdatasync,execve,openat mbox-put --unpack file
    assert [ "$(grep -c 'sync(' trace)" -le 2 ]
    assert_equal "$(grep -c 'execve(\|libarchive' trace)" 1
}

@test "F9: a 3 GiB file and a small one both go through in 64 MB" {
    skip_if_sanitized
    (($(df --output=avail -k . | tail -n 1) > 4 << 20)) || skip "needs 4 GiB of disk"
    mkdir in
    truncate -s 3G in/big
    echo small >in/small
    run -0 capped mbox-put --spool in --settle 0s
    assert_equal "${#lines[@]}" 2
    assert_equal "$(mbox-ls body 1 | wc -c)" $((3 << 30))
    assert_equal "$(mbox-ls body 2)" small
    rm -rf box
}

@test "options of --from that make no sense are refused before anything is reached" {
    local said options
    while IFS='|' read -r said options; do
        read -ra options <<<"$options"
        put 64 "${options[@]}" </dev/null
        assert_stderr "$said"
    done <<'END'
--sql needs --from|--sql q
--from and --spool exclude each other|--from sqlite:a.db --spool in
--poll: give a time above 0|--from sqlite:a.db --poll 0
--from: write sqlite:FILE|--from a.db
--glob needs --spool|--from sqlite:a.db --sql q --glob x
-k would give every row the same key|--from sqlite:a.db --sql q -k 1
END
}
