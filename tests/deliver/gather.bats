#!/usr/bin/env bats
# Ports that send many messages as one body.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

# assert_sent_as ID OUTCOME...: what mbox-trace --sent says of a message.
assert_sent_as() {
    assert_equal "$(mbox-trace --sent --json "$1" | jq -r .outcome | sort -u | xargs)" "${*:2}"
}

# paying_flow: each instance sends its message to the port bank, which has them all before it runs.
paying_flow() {
    cat >pay.flow <<'END'
flow pay
port bank exec:./handler --gather --map '[$p.n for p in .]' --require '.n > 0' --retry 0
receive payment = payment
scope paying long-running
    send $payment to bank acked
    shell 'echo paid >>told'
catch
    shell 'echo refused >>told'
end
END
    put_lines payment '{"n":1}' '{"n":0}' '{"n":2}'
    scope-run --declare pay.flow
    mbox-ctl pause -q bank
    scope-run -q
    mbox-ctl unpause -q bank
}

@test "all that is due is one body, which the map makes of an array" {
    put_lines out '{"a":1,"b":"x"}' '{"a":2,"b":"y"}'
    put_lines out '{"a":3,"b":"z"}'
    send 0 out --gather --map 'csv(.)' --to 'file:out/{@id}.csv'
    assert_outcomes 4:ack
    assert_equal "$(tr -d '\r' <out/4.csv | xargs)" 'a,b 1,x 2,y 3,z'
    send 0
    assert_equal "$(ls -A out)" 4.csv
    assert_sent_as 2 sent
    assert_equal "$(mbox-trace --json 3 | jq -r 'select(.ref == "3@out").event' | xargs)" 'joined delivered'
    run -0 mbox-trace 4
    assert_output --partial 'built from'
    mbox-ctl verify
}

@test "--batch bounds a body, which is the members' lines unless --through makes it" {
    put_count out 5
    send 0 out --gather --batch 2 --to 'exec:xargs >>seen'
    assert_file seen '1 2' '3 4' 5
    put_count out 3
    mkdir there && echo 'tac; echo end' | script there/reverse
    (cd there && mbox-send out --declare --through ./reverse --batch 9)
    send 0
    assert_equal "$(tail -1 seen)" '3 2 1 end'
}

@test "--require sets bad members aside, and the rest make one body" {
    put_lines out '{"n":1}' '{"n":-1}' '{"n":2}' 'no object' '{"n":3}'
    send 1 out --gather --require '.n > 0' --map 'sum(.[].n)' --to 'exec:xargs >>seen'
    assert_file seen 6
    assert_stuck .ref 2@out 4@out
    assert_sent_as 2 'not sent'
    poison-check -q --resume 2@out
    send 1
    assert_file seen 6
    echo '{"n":7}' >good
    poison-check -q --replace good 2@out
    send 0
    assert_file seen 6 7
    mbox-ctl verify
}

@test "a fault holds the batch, and resuming it gathers by the settings of that time" {
    put_lines out '{"n":1}' '{"n":"x"}' '{"n":2}'
    send 1 out --gather --map '[sequence("file"), sum(.[].n)]' --to 'exec:xargs >>seen'
    assert_stuck '.ref, (.reason | test("batch of 3 is held: --map"))' 4@out true
    assert_sent_as 1 'not sent'
    run -1 poison-check --discard 2@out
    assert_output --partial 'it is part of batch 4'
    mbox-send out --declare --require '.n != "x"'
    poison-check -q --resume 4@out
    send 1
    assert_file seen '[1,3]'
    assert_stuck .ref 2@out
}

@test "a --through that fails or prints nothing holds the batch, and discarding that ends its members" {
    put_count out 2
    send 1 out --gather --through 'echo half; echo broken >&2; exit 3' --to file:out/
    put_count out 1
    send 1 out --through true
    assert_stuck '.reason | test("--through: .*broken|is empty")' true true
    poison-check -q --discard --all
    assert_sent_as 1 'not sent'
    send 0 out --through cat
    assert_equal "$(ls -A out)" ''
    mbox-ctl verify
}

@test "every attempt sends the body that was stored, whatever has changed since" {
    handler <<<'[ -e up ] || exit 75'
    put_count out 2
    send 0 out --gather --map '[sequence("file"), .]' --to exec:./handler
    assert_sent_as 1 'not sent'
    put_lines out 3
    mbox-ctl purge -q --older-than 0s
    touch up
    send 0 out --reset --to exec:./handler --map '[., .]' --wait --fast-forward
    assert_equal "$(LC_ALL=C sort seen | xargs)" '[3,3] [1,[1,2]] [1,[1,2]]'
    assert_sent_as 1 sent
}

@test "a killed gather is made again whole, and a second runner does not split it" {
    put_count out 2
    handler <<<'await go; echo "$body"'
    mbox-send out --declare --gather --through ./handler --to 'exec:xargs >>sent'
    background mbox-send -q
    local runner=$!
    eventually has_lines seen 2
    put_lines out 3
    send 0
    assert_output ''
    kill -KILL "$runner"
    assert_exits 137 "$runner"
    touch go
    send 0
    assert_file sent '1 2 3'
    mbox-ctl verify
}

@test "an acked send that is a member gets the outcome of its batch" {
    handler </dev/null
    paying_flow
    scope-run -q
    assert_file seen '[1,2]'
    assert_equal "$(sort told | xargs)" 'paid paid refused'
}

@test "acked members wait while their batch is suspended, and fail if it is discarded" {
    handler <<<'exit 1'
    paying_flow
    run -1 scope-run -q
    assert_file told refused
    poison-check -q --discard --all
    scope-run -q
    assert_file told refused refused refused
    mbox-ctl verify
}

@test "a batch survives a pause and a backup, and goes with its port" {
    put_count out 2
    send 0 out --gather --to 'exec:xargs >>seen; exit 75'
    mbox-ctl backup -q copy.tar
    mbox-ctl restore -q --box "$PWD/other" copy.tar
    mbox-send -q --box "$PWD/other" --wait --fast-forward
    assert_file seen '1 2'
    mbox-ctl unpause -q --box "$PWD/other" out
    mbox-send -q --box "$PWD/other" out --to 'exec:xargs >>seen' --wait --fast-forward
    assert_file seen '1 2' '1 2'
    mbox-ctl drop -q --force out
    assert_sent_as 1 'not sent'
    mbox-ctl verify
}

@test "more rows than one commit may change still make one body" {
    mbox-send out --declare --to file:out/ --ordered
    put_count out 9000
    send 0 out --reset --gather --through 'wc -l' --to file:out/
    assert_equal "$(cat out/*)" 9000
    assert_sent_as 9000 sent
    assert_equal "$(mbox-ls --json | jq 'select(.name == "out") | .ready + .delayed')" 0
}

@test "settings that cannot go together are refused" {
    send 64 out --to file:out/ --through cat
    send 64 out --to file:out/ --require true
    send 64 out --to file:out/ --at 17:00
    send 64 out --to file:out/ --batch 2
    send 64 out --to file:out/ --gather --ordered
    send 64 out --to file:out/ --gather --through cat --map .
    send 65 out --to file:out/ --gather --require '.a >'
    send 65 out --to file:out/ --map 'sequence("a")'
    mbox-send out --declare --to file:out/
    send 65 out --map 'sequence("a")'
}

@test "a gather that is under way keeps its port from being dropped, and a stop loses nothing" {
    put_count out 2
    handler <<<'await go; echo "$body"'
    mbox-send out --declare --gather --through ./handler --to 'exec:xargs >>sent'
    background mbox-send -q
    local runner=$!
    eventually has_lines seen 2
    run -75 mbox-ctl drop --force out
    kill -TERM "$runner"
    touch go
    wait "$runner" || true
    mbox-ctl unpause -q out
    send 0
    assert_file sent '1 2'
}

@test "mbox-put --acked waits for the batch of its messages" {
    mbox-send out --declare --gather --to 'exec:xargs >>seen'
    seq 3 | mbox-put -q --split lines --port out --acked
    assert_file seen '1 2 3'
}

@test "a broken port stops at a hundred held batches, and goes on once it is mended" {
    put_count out 102
    send 1 out --gather --batch 1 --map '.[0] / 0' --to 'exec:xargs >>seen'
    assert_equal "$(poison-check --json | wc -l)" 100
    mbox-send out --declare --batch 200 --map 'length(.)'
    poison-check -q --resume --all
    send 0
    assert_file seen 102
}

@test "resend gives a port the members of its batches, and never a batch itself" {
    mbox-send bank -t payment --declare --gather --to 'exec:cat >>got'
    printf '{"n":%d}\n' 1 2 | mbox-put -q -t payment --split lines
    mbox-send -q
    run -1 mbox-ctl resend bank --where '@id == 3'
    assert_output --partial '--where matches only batches'
    assert_equal "$(mbox-ctl resend bank --where true --json | jq -r .ref | xargs)" '1@bank 2@bank'
    mbox-send -q
    assert_equal "$(jq .n got | xargs)" '1 2 1 2'
    poison-check
}

@test "--promote numbers the files with no gap, whether a batch is held or its delivery repeated" {
    put_lines out '{"n":1}' '{"n":"x"}'
    send 1 out --gather --promote 'n=sequence("file")' --promote 'name="P" ++ pad(@n, -3, "0")' \
        --promote 'count=length(.)' --map '[@n, sum(.[].n)]' --to 'file:out/{@name}-{@count}'
    send 0 out --declare --map '[@n, .[0].n]'
    poison-check -q --resume --all
    mv out away
    send 0
    mv away out
    send 0 --wait --fast-forward
    put_lines out '{"n":3}'
    send 0
    assert_equal "$(cd out && grep -r . -- * | xargs)" 'P001-2:[1,1] P002-1:[2,3]'
    mbox-ctl verify
}

@test "a batch whose body is replaced keeps its number" {
    put_lines out '{"n":1}'
    mkdir out && touch out/1
    send 1 out --gather --retry 0 --promote 'n=sequence("file")' --to 'file:out/{@n}'
    rm out/1
    echo mended | poison-check -q --replace - 2@out
    send 0
    assert_file out/1 mended
}

@test "--promote works with --through and in a flow's port, and a fault in it holds the batch" {
    cat >f.flow <<'END'
flow f
port out file:out/{@n}.txt --gather --through 'tr a b' --promote 'n=sequence("file", 7)'
receive m = f
send $m to out
END
    echo a | mbox-put -t f | scope-run -q f.flow
    send 0
    assert_file out/7.txt b
    echo aa | mbox-put -t f | scope-run -q
    send 1 out --promote 'n=sequence("file") / 0'
    assert_stuck '.reason | test("held: --promote n: ")' true
    send 0 out --declare --promote 'n=sequence("file")'
    poison-check -q --resume --all
    send 0
    assert_file out/8.txt bb
    send 64 other --to file:out/ --promote n=1
    send 64 other --to file:out/ --gather --promote 'sequence("file")'
    send 65 other --to file:out/ --gather --promote 'n=('
}

@test "a trace says that a message waits for a cut-off or for hours, or is in a suspended batch" {
    local later
    later=$(date -u -d '+2 hours' +%R)
    put_lines out '{"n":"x"}'
    send 0 out --gather --at "$later UTC" --map 'sum(.[].n)' --to file:out/
    run -0 mbox-trace --sent 1
    assert_output --regexp "waits for the cut-off of out, until [0-9-]+T$later"
    put_lines fax 1
    send 0 fax --window "$later-$(date -u -d '+3 hours' +%R) UTC" --to file:fax/
    run -0 mbox-trace --sent 2
    assert_output --partial 'waits for the hours of fax'
    export SAGABOX_CLOCK=+150m
    run -0 mbox-trace --sent 1
    assert_output --partial 'continues when mbox-send next runs'
    send 1 out
    run -0 mbox-trace --sent 1
    assert_output --partial 'its batch, 3, is suspended'
    run -1 mbox-ctl erase --where '@id == 1'
    assert_output --partial '1@out: is in batch 3'
}

@test "erase does not ask a person to check the message that only stands for a batch" {
    put_lines out '{"n":1}' '{"n":2}'
    send 0 out --gather --map 'csv(.)' --to file:out/
    run -0 mbox-ctl erase --where '.n == 1'
    refute_output --partial 'not checked'
}
