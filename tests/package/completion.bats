#!/usr/bin/env bats
# Completion of names. manual.bats covers the options.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/completion

setup() {
    scratch_box
    mbox-sub audit -t bill --declare
    mbox-send billing --to exec:false -t bill --retry 0 --declare
    printf 'flow order\nreceive m = order\n' >.flow
    scope-run --declare ./.flow
    echo 1 | mbox-put -t order | scope-run -q
    echo 2 | mbox-put -q -t bill
    run -1 mbox-send
}

# offers LINE CANDIDATES [LINE CANDIDATES]...: in both shells.
offers() {
    local lines=() lists=()
    for (( ; $# > 0; )); do
        assert_equal "$1: $(complete_in_bash "$1" | xargs)" "$1: $2"
        lines+=("$1") lists+=("${2:+$2 }.")
        shift 2
    done
    assert_equal "$(complete_in_zsh "${lines[@]}" | xargs)" "${lists[*]}"
}

@test "operands and the values of options come from the box, each of its kind" {
    offers 'mbox-sub ' 'audit billing' \
        'mbox-send --retry 3 ' billing \
        'scope-run o' order \
        'scope-run --draw o' 'order order/1' \
        'compensate ' order/1 \
        'poison-check --resume ' 2@billing \
        'mbox-trace ' '2@billing order/1' \
        'mbox-ctl pause ' 'audit billing order order/1' \
        'mbox-ctl terminate ' order/1 \
        'mbox-ls ' 'body flows instances messages show subs' \
        'mbox-ls instances --state ' completed \
        'mbox-put -t ' 'bill order' \
        'mbox-put --port=b' billing \
        'mbox-put --format ' 'binary json text xml' \
        'mbox-sub audit --retry ' '' \
        'mbox-sub audit -- mbox-tr' mbox-trace
}

@test "the box is the one on the line, and one that is missing is not made" {
    mbox-sub -b other elsewhere --declare
    offers 'mbox-sub -b other ' elsewhere 'mbox-sub --box=other e' elsewhere 'mbox-sub -b none ' ''
    assert [ ! -e none ]
}

@test "bash completes the part of a word after an @, and quotes a name that is shell text" {
    assert_equal "$(complete_in_bash 'mbox-trace 2@b')" billing
    scope-run 'x $(touch ran)' -- true
    assert_equal "$(complete_in_bash 'compensate x')" 'x\ \$\(touch\ ran\)'
    assert_equal "$(complete_in_bash 'compensate "x')" 'x \$(touch ran)'
    assert_equal "$(complete_in_bash "compensate 'x")" 'x $(touch ran)'
    assert [ ! -e ran ]
}
