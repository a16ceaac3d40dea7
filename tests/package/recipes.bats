#!/usr/bin/env bats
# Each recipe of sagabox-recipes(7), as the page has it, does its task and keeps its guarantee.
# The programs are real, and find the test's servers through their usual settings in $HOME.
# shellcheck disable=SC2016

load ../lib/helper

PAGE=$ROOT/man/sagabox-recipes.7

setup() {
    scratch_box
    unset "${!XDG_@}" "${!RCLONE_@}" "${!AWS_@}" KCAT_CONFIG GNUPGHOME
    export HOME=$PWD TMPDIR=$PWD no_proxy='*' PATH=$PWD/bin:$PATH
    mkdir -p .config/rclone bin in
}

teardown() {
    stop_background
    [[ -z ${GNUPGHOME:-} ]] || { gpgconf --kill gpg-agent && rm -r "$GNUPGHOME"; }
}

# recipe HEADING: makes ./recipe from the displays under that heading.
recipe() {
    mkdir examples
    sed -n "/^\.Ss $1\$/,/^\.S[sh] /p" "$PAGE" | sed '1i .Sh EXAMPLES' >section.7
    awk -v out=examples -v tools=none -f "$ROOT/tests/manual/extract.awk" section.7
    { echo '#!/usr/bin/env -S bash -eo pipefail' && cat examples/*.sh; } >recipe
    chmod +x recipe
}

# crash_after PROGRAM: the next time that it has run for a tool, that tool is killed.
crash_after() {
    script "bin/$1" <<END
[ "\$SAGABOX_RUNNER" ] || exec $(command -v "$1") "\$@"
rm "\$0"
$(command -v "$1") "\$@"
kill -KILL "\$SAGABOX_RUNNER"
END
}

# serve NAME COMMAND...: starts a server that prints its address. Sets $address and $server.
serve() {
    background "${@:2}" >"$1.log" 2>&1
    server=$!
    eventually grep -qE '127\.0\.0\.1:[1-9]' "$1.log"
    address=$(grep -oEm 1 '127\.0\.0\.1:[1-9][0-9]*' "$1.log")
}

# put TYPE BODY...
put() {
    printf '%s\n' "${@:2}" | mbox-put -q -t "$1" --split lines
}

# assert_stored TYPE BODY...: the box has exactly these, apart from what it refused.
assert_stored() {
    assert_equal "$(mbox-sub "$1" --ack --body)" "$(printf '%s\n' "${@:2}")"
}

# assert_unavailable PORT
assert_unavailable() {
    assert_equal "$(mbox-ls --json | jq 'select(.unavailable_since).name')" "\"$1\""
}

# The cluster that is built into librdkafka lasts as long as the producer that waits on this pipe.
start_kafka() {
    mkfifo idle
    serve kafka kcat -P -b unused -t unused -X test.mock.num.brokers=1 <>idle
    printf '%s\n' "bootstrap.servers=$address" fetch.wait.max.ms=10 >.config/kcat.conf
}

# Its buckets are the folders in ./buckets. Before 1.65, rclone serves no S3, so it serves WebDAV.
start_s3() {
    mkdir -p buckets/{invoices,drop}
    local serving=(buckets --addr 127.0.0.1:0 --dir-cache-time 0s)
    export AWS_EC2_METADATA_DISABLED=true RCLONE_RETRIES=1 RCLONE_LOW_LEVEL_RETRIES=1
    if rclone serve --help | grep -q '^ *s3 '; then
        serve s3 rclone serve s3 "${serving[@]}" --auth-key ann,secret
        printf '%s\n' '[s3]' type=s3 provider=Rclone "endpoint=http://$address" \
            access_key_id=ann secret_access_key=secret
    else
        serve s3 rclone serve webdav "${serving[@]}"
        printf '%s\n' '[s3]' type=webdav vendor=other "url=http://$address"
    fi >.config/rclone/rclone.conf
}

start_smtp() {
    mkdir mails
    serve smtp /usr/bin/python3 "$ROOT/tests/lib/smtp-server.py" mails
    printf '%s\n' 'account default' "host ${address%:*}" "port ${address#*:}" \
        'from shop@example.com' >.msmtprc
}

# One key stands for both sides. The agent's socket needs a short path.
make_key() {
    GNUPGHOME=$(mktemp -d /tmp/sagabox-gpg.XXXXXX)
    export GNUPGHOME
    gpg -q --batch --passphrase '' --quick-generate-key ann@example.com future-default 3>&-
    gpg --armor --export >bank.asc
}

@test "every recipe has a test" {
    local heading
    while read -r _ heading; do
        grep -qxF "    recipe '$heading'" "$BATS_TEST_FILENAME" || fail "no test runs: $heading"
    done < <(grep '^\.Ss ' "$PAGE")
}

@test "Kafka gets a record for each message, and a crash repeats the batch" {
    recipe 'Send to Kafka'
    start_kafka
    printf '{\n  "id": 1\n}\n' | mbox-put -q -t order
    put order '{"id":2}'
    crash_after kcat
    run -137 ./recipe
    ./recipe
    ./recipe
    assert_equal "$(kcat -C -q -e -t orders | sort)" "$(printf '{"id":%d}\n' 1 1 2 2)"
}

@test "a batch that Kafka has not confirmed is kept, though kcat exits 0 when it is stopped" {
    recipe 'Send to Kafka'
    start_kafka
    put order '{"id":1}'
    kill -STOP "$server"
    # Ctrl-C comes while kcat waits for the broker.
    script bin/kcat <<END
(sleep 0.3; kill -INT "\$SAGABOX_RUNNER") &
exec $(command -v kcat) "\$@"
END
    run ./recipe
    rm bin/kcat
    kill -CONT "$server"
    ./recipe
    assert_equal "$(kcat -C -q -e -t orders)" '{"id":1}'
}

@test "each Kafka record is stored once, even if the offset is lost" {
    recipe 'Receive from Kafka'
    start_kafka
    printf '%s\n' 'a:{"id":1}' 'b:{"id":1}' | kcat -P -t orders -p 0 -K :
    ./recipe
    : >orders-0.next
    printf '%s\n' 'c:' 'd:{"id":2}' | kcat -P -t orders -p 0 -K : -Z
    ./recipe
    ./recipe
    assert_file orders-0.next 4
    assert_stored order '{"id":1}' '{"id":1}' '{"id":2}'
    assert_needs_attention 5@sagabox.refused
}

@test "S3 gets one object for each message across a crash, and an outage suspends nothing" {
    recipe 'Send to S3'
    start_s3
    put invoice '{"id":1}'
    crash_after rclone
    run -137 ./recipe
    put invoice '{"id":2}'
    ./recipe
    assert_equal "$(cat buckets/invoices/*.json)" "$(printf '{"id":%d}\n' 1 2)"
    stop_background
    put invoice '{"id":3}'
    ./recipe
    assert_unavailable s3
}

@test "each object's rows are stored once across a crash, and one with a bad row waits for a person" {
    recipe 'Receive from S3'
    start_s3
    ./recipe
    printf '%s\n' id,total 1,20 >'buckets/drop/new $orders.csv'
    crash_after mbox-put
    run -137 ./recipe
    assert_stored order
    ./recipe
    assert_stored order '{"id":"1","total":"20"}'

    printf '%s\n' id,total 2,5,extra 3,9 >buckets/drop/bad.csv
    mbox-sub object --retry 0 --declare
    run -1 ./recipe
    assert_stored order
    printf '%s\n' id,total 2,5 3,9 >buckets/drop/bad.csv
    poison-check -q --resume --in object
    ./recipe
    assert_stored order '{"id":"2","total":"5"}' '{"id":"3","total":"9"}'
}

@test "a crash repeats a mail with the same Message-ID, and a bad address gets none" {
    recipe 'Send mail'
    start_smtp
    put order '{"id":7,"email":"ann@example.org"}'
    crash_after msmtp
    run -137 ./recipe
    ./recipe
    run -0 cat mails/1.eml
    assert_line 'Delivered-To: ann@example.org'
    assert_line 'Thank you for order 7.'
    assert_line "$(grep '^Message-ID: <1-.*@example.com>' mails/2.eml)"

    put order '{"email":"bob@example.org\nBcc: eve@example.org"}' '{"email":"gone@example.org"}'
    run -1 ./recipe
    assert_needs_attention 2@confirm 3@confirm
    assert_equal "$(ls mails)" $'1.eml\n2.eml'
}

@test "a mail is retried while its server defers it, or is down" {
    recipe 'Send mail'
    start_smtp
    put order '{"id":8,"email":"busy@example.org"}'
    run -0 ./recipe
    assert_output --partial '450 try later'
    stop_background
    time_travel 1m
    run -0 ./recipe
    assert_output --partial 'cannot connect'
    assert_equal "$(mbox-trace --json 1 | grep -c '"event":"unavailable"')" 2
    assert_unavailable confirm
}

@test "payments leave in one signed and encrypted file, across a crash" {
    recipe 'Encrypt files with PGP'
    make_key
    put payment '{"id":1}' '{"id":2}'
    crash_after gpg
    run -137 ./recipe
    ./recipe
    run -0 --separate-stderr gpg --batch --status-file verdict --decrypt out/*
    assert_output "$(printf '{"id":%d}\n' 1 2)"
    grep -q GOODSIG verdict
    grep -q DECRYPTION_OKAY verdict
}

@test "a file is decrypted into rows, or is kept until its key has been imported" {
    recipe 'Decrypt files with PGP'
    make_key
    printf '%s\n' id,total 1,20 | gpg --batch --encrypt --recipient-file bank.asc >in/a.pgp
    mv "$GNUPGHOME/private-keys-v1.d" keys
    run -1 ./recipe
    assert_equal "$(ls in)" ''
    assert_stored statement
    mv -T keys "$GNUPGHOME/private-keys-v1.d"
    poison-check -q --resume --kind input
    assert_stored statement '{"id":"1","total":"20"}'
}

# workbook FILE ID...: each row has an id, and a date as Excel stores it.
workbook() {
    local main=http://schemas.openxmlformats.org/spreadsheetml/2006/main id row=1 rows
    local part='<Override PartName="/xl/%s.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.%s+xml"/>'
    mkdir -p xl/worksheets
    # shellcheck disable=SC2059
    echo "<Types>$(printf "$part" workbook sheet.main worksheets/sheet1 worksheet styles styles)</Types>" \
        >'[Content_Types].xml'
    echo "<workbook xmlns='$main' xmlns:r='r'><sheets><sheet name='a' sheetId='1' r:id='rId1'/>
        </sheets></workbook>" >xl/workbook.xml
    echo "<styleSheet xmlns='$main'><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs>
        </styleSheet>" >xl/styles.xml
    rows="<row r='1'>$(printf '<c r="%s" t="inlineStr"><is><t>%s</t></is></c>' A1 id B1 due)</row>"
    for id in "${@:2}"; do
        row=$((row + 1))
        rows+="<row r='$row'><c r='A$row'><v>$id</v></c><c r='B$row' s='1'><v>46388</v></c></row>"
    done
    echo "<worksheet xmlns='$main'><sheetData>$rows</sheetData></worksheet>" >xl/worksheets/sheet1.xml
    zip -q -nw -r "$1" '[Content_Types].xml' xl
}

@test "a workbook that comes again with more rows adds only those" {
    recipe 'Read Excel workbooks'
    workbook in/first.xlsx 1
    workbook in/second.xlsx 1 2
    ./recipe
    assert_stored order '{"id":"1","due":"2027-01-01"}' '{"id":"2","due":"2027-01-01"}'
    assert_equal "$(ls in 'done')" "$(printf '%s\n' done: first.xlsx second.xlsx '' in:)"
}

@test "each row moves to the other database once, whenever the tools are killed" {
    recipe 'Copy rows between databases'
    sqlite3 shop.db 'CREATE TABLE outbox AS SELECT value id, 5 total FROM generate_series(1, 200)'
    sqlite3 books.db 'CREATE TABLE sale (id, total)'
    kill_at_random ./recipe
    ./recipe
    assert_equal "$(sqlite3 books.db 'SELECT count(*), count(DISTINCT id) FROM sale')" '200|200'
    assert_equal "$(sqlite3 shop.db 'SELECT count(*) FROM outbox')" 0
}

@test "each day's orders get a file of their own, however late the run is" {
    recipe 'Write a daily CSV file'
    ./recipe
    put order '{"id":1}' '{"id":2}'
    time_travel 2d
    put order '{"id":3}'
    time_travel 2d
    ./recipe
    assert_equal "$(cat reports/* | tr -d '\r' | paste -sd ' ')" 'id 1 2 id 3'
    assert_needs_attention {1,2,3}@sagabox.unrouted
}
