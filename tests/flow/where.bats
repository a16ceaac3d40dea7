#!/usr/bin/env bats
# A `where` that begins with an equality finds its replies by a tag, with the same results.
# shellcheck disable=SC2016

load ../lib/flow

replies() {
    printf '{"k":1,"n":%s}\n' "$@" | mbox-put -q -t reply --split lines
}

# few_syncs MOST: a run makes no more syncs than that. A PostgreSQL box makes its own.
few_syncs() {
    traced -e trace=fsync,fdatasync scope-run
    (($(grep -c sync trace) <= $1))
}

@test "many instances on one key get their replies without a commit for each that they decline" {
    flow <<<'receive r = reply by .k = 1 where $m.n == .n and .k > 0'
    seq -f '{"n":%g}' 60 | mbox-put -q -t f --split lines
    scope-run f.flow
    replies {60..1}
    few_syncs 30
    assert_equal "$(mbox-ls instances --json | grep -c completed)" 60
    run -0 poison-check --grace 0s
    run -0 mbox-ctl verify
}

@test "a loop takes replies that came in reverse order with a commit or so for each" {
    flow <<<$'for i in $m\nreceive r = reply by .k = 1 where .n == $i\nend'
    put "[$(seq -s, 30)]"
    scope-run f.flow
    replies {30..1}
    few_syncs 90
    assert_state completed
}

@test "values that are equal but spelled differently find each other, and no others do" {
    flow <<<$'receive r = reply by .k = 1 where .n == $m.n\nrun note $m.id $r@id'
    printf '{"id":"%s","n":%s}\n' a 7 b '"1.50"' c 0 d '"x"' e true f '[1]' g null h '"08"' |
        mbox-put -q -t f --split lines
    scope-run f.flow
    replies '"8"' null '[1.0]' '"true"' true '"x"' -0.0 15e-1 -7 '"007"'
    scope-run
    assert_equal "$(sort did | paste -sd,)" 'a 18,b 16,c 15,d 14,e 13,f 11'
}

@test "a where faults on a reply whatever its tag, and only once a reply has come" {
    flow <<<'receive r = reply by .k = 1 where .n + 1 == $m.n + 1'
    put '{"n":1}'
    put '{"n":"x"}'
    scope-run f.flow
    assert_state waiting waiting
    replies '"y"'
    run -1 scope-run
    assert_state suspended suspended
}

@test "the oldest wait gets a reply, whether or not it waits by a tag" {
    flow <<'END'
if $m.any
    receive r = reply by .k = 1
else
    receive r = reply by .k = 1 where .n == $m.n
end
run note $m@id $r@id
END
    printf '{"n":1,"any":%s}\n' false true false | mbox-put -q -t f --split lines
    scope-run f.flow
    replies 1 1 1
    scope-run
    assert_equal "$(sort did | paste -sd,)" '1 4,2 5,3 6'
}

@test "a where sees a variable that another branch has set since the wait began" {
    flow <<'END'
set n = 1
parallel
branch
    receive r = reply by .k = 1 where .n == $n
branch
    receive g = go by .k = 1
    set n = 2
end
END
    put 1
    scope-run f.flow
    put '{"k":1}' go
    scope-run
    replies 2
    scope-run
    assert_state completed
}

@test "a new version finds parked replies by its own field, and an older one still by its" {
    flow <<<'receive r = reply by .k = 1 where .n == $m.n'
    put '{"n":1}'
    scope-run f.flow
    put '{"k":1,"other":2}' reply
    flow <<<'receive r = reply by .k = 1 where .other == $m.n'
    scope-run f.flow
    put '{"n":2}'
    replies 1
    scope-run
    assert_state completed completed
}

@test "a wait that gets an older reply than it had lets nobody overtake the one that it had" {
    flow <<'END'
if $m.n == 0
    receive r = r by .k = 1 where .n < $m.n
else
    receive r = r by .k = 1
end
run note $r.n
END
    seq -f '{"n":%g}' 0 2 | mbox-put -q -t f --split lines
    scope-run f.flow
    seq -f '{"k":1,"n":%g}' 3 | mbox-put -q -t r --split lines
    scope-run
    assert_equal "$(sort did | paste -sd,)" 1,2
}

@test "a delayed reply that a sooner one has displaced is not overtaken" {
    flow <<<$'if $m.n == 0\ndelay 90m\nend\nreceive r = r by .k = 1\nrun note $r.n'
    seq -f '{"n":%g}' 0 1 | mbox-put -q -t f --split lines
    scope-run f.flow
    mbox-put -q -t r --delay 1h <<<'{"k":1,"n":2}'
    put '{"k":1,"n":1}' r
    export SAGABOX_CLOCK=+2h
    put '{"k":1,"n":3}' r
    scope-run
    assert_equal "$(sort did | paste -sd,)" 1,2
}

@test "a reply that a listen passes over for another is not overtaken" {
    flow <<'END'
if $m.n == 0
    listen
    on receive r = a by .k = 1
    on receive r = b by .k = 1
    end
else
    receive r = b by .k = 1
end
run note $r.n
END
    seq -f '{"n":%g}' 0 1 | mbox-put -q -t f --split lines
    scope-run f.flow
    put '{"k":1,"n":1}' a
    seq -f '{"k":1,"n":%g}' 2 3 | mbox-put -q -t b --split lines
    scope-run
    assert_equal "$(sort did | paste -sd,)" 1,2
}

@test "a where takes no later reply while another branch holds the next one in vain" {
    flow <<'END'
parallel
branch
    receive a = r by .k = 1 where .n > $m.n
branch
    receive b = r by .k = 1
end
run note $a.n $b.n
END
    seq -f '{"k":1,"n":%g}' 3 | mbox-put -q -t r --split lines
    put '{"n":1}'
    scope-run f.flow
    assert_did '2 1'
}
