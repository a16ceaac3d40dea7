#!/usr/bin/env bats
# poison-check --filter --xsd, and --export.

load ../lib/helper
load ../lib/xml

# stuck: leaves a refused input, and two suspended deliveries of which one is large.
stuck() {
    mbox-sub billing --declare
    printf '<all>\xFF' >cut.xml
    head -c 3000000 /dev/urandom >large
    run -1 mbox-put --split xml:r cut.xml
    mbox-put -q -t billing -p from=Åsa <<<'{"total":19.90}'
    mbox-put -q -t billing large
    run -1 mbox-sub billing -- sh -c 'echo no account >&2; exit 65'
}

@test "--filter --xsd passes what is valid and suspends the rest" {
    schema r.xsd '<xs:element name="r" type="xs:int"/>'
    printf '%s\n' '<r>1</r>' '<r>x</r>' '{"r":3}' | mbox-put -q -t raw --split lines
    mbox-sub raw >envelopes
    run -66 poison-check --filter --xsd none.xsd <envelopes
    run -1 --separate-stderr poison-check --filter --xsd r.xsd <envelopes
    assert_equal "$(jq -r .body <<<"$output")" '<r>1</r>'
    run -1 poison-check --json
    assert_line -n 0 --regexp '"ref":"2@raw".*not a valid value'
    assert_line -n 1 --regexp '"ref":"3@raw".*not XML'
}

@test "--export writes exact bodies and their reasons, in the format of its extension" {
    stuck
    poison-check --json >before || true
    for archive in all.zip all.tar all.tar.gz; do
        run -0 poison-check --export "$archive" --all
        bsdtar -xOf "$archive" 1@sagabox.refused/body.bin | cmp - cut.xml
        bsdtar -xOf "$archive" 3@billing/body.bin | cmp - large
        assert_equal "$(bsdtar -xOf "$archive" 2@billing/body.json)" '{"total":19.90}'
        assert_equal "$(bsdtar -xOf "$archive" 2@billing/reason.json | jq -c '[.stderr, .props.from]')" \
            '["no account\n","Åsa"]'
        assert_equal "$(bsdtar -xOf "$archive" '*/reason.json' | jq -c 'del(.type, .props)')" \
            "$(jq -c 'del(.command)' before)"
        # Intake is strict about checksums, ends and stray bytes.
        assert_equal "$(mbox-put -b other --unpack "$archive" | wc -l)" 6
    done
    assert_equal "$(head -c 2 all.zip)" PK
    gzip -t all.tar.gz
    run -1 poison-check --json
    assert_output "$(cat before)"
}

@test "--export takes REFs, previews, and is recorded" {
    stuck
    run -0 poison-check --export one.zip -n 2@billing
    assert_output --partial 'would be exported'
    assert [ ! -e one.zip ]
    run -0 poison-check --export one.zip --note 'for the vendor' 2@billing
    run -0 bsdtar -tf one.zip
    assert_output $'2@billing/reason.json\n2@billing/body.json'
    run -0 mbox-trace 2@billing
    assert_output --regexp 'exported.*one.zip.*for the vendor'
}

@test "an export that fails overwrites nothing and leaves nothing" {
    stuck
    mkdir out
    echo precious >out/old.zip
    mbox-put -q -t billing <<<fine
    run -1 poison-check --export out/old.zip --all
    run -64 poison-check --export out/new.rar --all
    run -64 poison-check --export out/new.zip --discard --all
    run -66 poison-check --export out/new.zip 2@billing 4@billing
    run -66 poison-check --export none/new.zip --all
    run -74 bash -c 'ulimit -f 2000; poison-check --export out/new.tar --all'
    assert_output --partial 'File too large'
    assert_equal "$(ls -A out)" old.zip
    assert_file out/old.zip precious
}
