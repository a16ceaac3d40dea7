#!/usr/bin/env bats
# Work that depends on one host's files. Here a host is only a name and a scratch folder.
# shellcheck disable=SC2016,SC2154

load ../lib/postgres

setup_file() {
    start_postgres
}

setup() {
    own_box
}

teardown() {
    touch go
    stop_background
}

@test "files are written only by the host that first declared their port" {
    on a mbox-send out --to file:out/ --declare
    put_lines out 1
    run -0 on b mbox-send
    assert_output ''
    run -0 --separate-stderr on b mbox-send out --to file:out/
    assert_stderr 'out: runs only on a, where its files are, and not on b'
    assert_equal "$(ls -A out)" ''
    on a mbox-send -q
    assert_equal "$(cat out/*)" 1

    put_lines out 2
    on b mbox-send -q out --to file:other/
    assert_equal "$(cat other/*)" 2
}

@test "a command runs on each host that has declared it" {
    local to='exec:echo $SAGABOX_HOST >>hosts'
    on a mbox-send out --to "$to" --declare
    put_lines out 1
    on b mbox-send -q
    [[ ! -e hosts ]]
    on b mbox-send -q out --to "$to"
    put_lines out 2
    on a mbox-send -q
    assert_file hosts b a
}

@test "a flow runs on each host that has deployed it, and waits for a port that another serves" {
    printf '%s\n' 'flow f' 'port out file:out/' 'receive m = f' \
        "shell 'echo \$SAGABOX_HOST >>hosts'" 'send $m to out acked' >f.flow
    on a scope-run --declare f.flow
    put_lines f 1
    run -0 --separate-stderr on b scope-run f
    assert_stderr 'f: runs only on a'
    [[ ! -e hosts ]]
    on b scope-run -q f.flow
    assert_state waiting
    put_lines f 2
    on a scope-run -q f
    assert_state completed completed
    assert_file hosts b a
    assert_equal "$(cat out/*)" 12
    assert_equal "$(mbox-ls instances --json | jq .version | xargs)" '1 1'
}

@test "an instance that runs on one host is terminated from another" {
    printf '%s\n' 'flow f' 'receive m = f' "shell 'touch began; exec sleep 60'" 'run touch next' >f.flow
    put_lines f 1
    background as_host a scope-run -q f.flow
    eventually test -e began
    on b mbox-ctl -q terminate f/1
    wait $!
    assert_state terminated
    [[ ! -e next ]]
}

@test "a script is compensated only on the host that ran it" {
    on a scope-run job --undo 'echo $SAGABOX_HOST >>undone' -- true
    run -75 --separate-stderr on b compensate job
    assert_stderr 'job: runs only on a'
    on a compensate job
    assert_file undone a
    on b scope-run job --undo 'echo $SAGABOX_HOST >>undone' -- true
    on b compensate job
    assert_file undone a b
}

@test "a kept file is taken once, whether hosts share its directory or each has its own" {
    take() { on "$1" mbox-put -q -t order --spool in --keep --settle 0; }
    mkdir in
    echo 1 >in/x
    take a && take b
    mv in first && mkdir in
    echo 2 >in/x
    take b
    rm -r in && mv first in
    take a
    assert_equal "$(mbox-sub order --ack --body | xargs)" '1 2'
}

@test "a killed runner's work goes to another host, and its command is stopped by its own" {
    hanging_handler
    put_lines order 1
    background as_host a mbox-sub order -- ./handler
    eventually test -s keys
    on b mbox-sub order -- false
    kill -KILL $!
    cut_connections
    assert_equal "$(on b mbox-sub order -- sh -c 'echo $SAGABOX_ATTEMPT $SAGABOX_KEY')" "2 $(<keys)"
    run -1 is_gone "$(<pids)"
    on a mbox-sub order -- false
    eventually is_gone "$(<pids)"
}
