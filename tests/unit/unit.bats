#!/usr/bin/env bats
# The programs of tests/unit, which `make units` builds. Each prints what it finds wrong.

load ../lib/helper

@test "every unit test program passes" {
    local source program failures=()
    for source in "$ROOT"/tests/unit/*.c; do
        program=$BUILD/unit/$(basename "$source" .c)
        [[ -x $program ]] || fail "$program is missing; run make units"
        "$program" || failures+=("$program")
    done
    assert_equal "${failures[*]}" ""
}

@test "the scanner accepts JSONTestSuite's valid files, wherever they are cut" {
    need_samples json-accept
    # shellcheck disable=SC2154
    "$BUILD/unit/value_format" "$samples"/y_*.json
}
