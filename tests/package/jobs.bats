#!/usr/bin/env bats
# The jobs of share/examples pass their own suites, and do what their READMEs say.

load ../lib/helper

# job NAME
job() {
    local folder=$ROOT/share/examples/$1
    BATS_LIB_PATH=$ROOT/share/bats "$BATS_ROOT/bin/bats" "$folder/$1.bats"

    cp -R "$folder" . && cd "$1" || return
    sed -n 's/^    //p' README >steps
    [[ ! -f crontab ]] || sed -nE 's/^([*][^ ]* ){5}//p' crontab >>steps
    # shellcheck disable=SC2016
    HOME=$BATS_TEST_TMPDIR no_proxy=127.0.0.1 run -0 bash -c '. "$1"; . ./steps' - "$ROOT/tests/manual/prelude.bash"
}

@test "retail orders" {
    job retail
    assert_equal "$(jq .revision out/customer/4471.json)" 3
}

@test "nightly payments" {
    job payments
    assert_line --regexp '@bank +sent '
    assert_line 'run-1|INV-3|2500.00|returned'
}

@test "a bank file" {
    job bank
    assert_line --regexp '@bank +sent '
    mbox-put -q -t entry --split fixed:nacha.layout out/*.ach
    assert_equal "$(mbox-sub entry --ack --body | jq -r .id | xargs)" 'INV-1 INV-2 INV-3'
}

@test "lab results" {
    job lab
    assert has_lines north.log 6
}

@test "order to cash" {
    job order-to-cash
    assert_equal "$(cat out/SHOP/* | grep "^ST" | cut -c 4-6 | sort | paste -sd " ")" "810 855 855 997"
}

@test "an order API" {
    job order-api
    assert_output '{"accepted":true,"receipt":"/charges/1"}
{"accepted":true,"receipt":"/charges/1"}
{"accepted":false,"reason":"CREDIT_LIMIT"}
reserved 1
charged 1
reserved 2
released 2'
}

@test "a signed webhook" {
    job webhook
    assert_output $'202\n202\n401\nINV-1|19.90'
}
