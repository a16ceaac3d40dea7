#!/usr/bin/env bats
# mbox-put --from sftp://.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/sftp

# take STATUS ARG...
take() {
    run "-$1" --separate-stderr mbox-put -t in --from "$url" "${@:2}"
}

# assert_taken PATH=BODY...
assert_taken() {
    assert_equal "$(mbox-sub in --ack | jq -r '"\(.props.path)=\(.body)"')" "$(printf '%s\n' "$@")"
}

@test "files are taken oldest first, but not hidden or partial ones, links or folders" {
    mkdir remote/folder
    for name in 'q" \ %41 -> é' old .hidden a.tmp folder/deep; do printf x >"remote/$name"; done
    touch -d 2020-01-01 remote/old
    ln -s "$PWD/remote/a.tmp" remote/link
    take 1
    assert_stderr 'old: cannot tell whether it is still being written'
    take 0 --settle 10ms
    assert_taken old=x 'q" \ %41 -> é=x'
    assert_remote .hidden a.tmp folder/deep link
    take 0 --settle 0s --recursive --glob 'd*' --done folder/done
    printf y >remote/folder/deep
    take 0 --settle 0s --recursive --done folder/done
    assert_taken folder/deep=x folder/deep=y
    assert_equal "$(cat remote/folder/done/folder/deep*)" xy
}

@test "F1: half a file with an old mtime is not taken while it grows, or lacks its marker" {
    printf half >remote/a
    touch -d 2020-01-01 remote/a
    take 0 --marker ready
    take 0 --settle 1h --for 100ms
    assert_taken
    printf ' and half' >>remote/a
    touch remote/a.ready
    take 0 --marker ready
    assert_taken 'a=half and half'
    assert_remote
}

@test "F2: a file that fails intake, and another of its name, are both accounted for" {
    printf 'id\n"open' >remote/orders.csv
    take 1 --settle 0s --split csv
    printf 'id\n1\n' >remote/orders.csv
    take 0 --settle 0s --split csv
    assert_taken 'orders.csv={"id":"1"}'
    assert_stuck '.reason | test("^orders.csv")' true
    assert_remote
}

@test "F3: killed before or after any commit, it takes each record exactly once" {
    mbox-sub in --declare
    save_box
    for ((n = 1, died = 137; died == 137; n++)); do
        rewind_box
        seq 1000 >remote/a
        touch remote/a.ready
        died=0
        { traced -o trace -e "inject=${KILL_AT:-$(commit_call flock)}:signal=KILL:when=$n" \
            mbox-put -q -t in --from "$url" --marker ready --split lines; } 2>log || died=$?
        take 0 -q --marker ready --split lines
        assert_equal "$(mbox-sub in --ack --body | cksum)" "$(seq 1000 | cksum)"
        assert_remote
    done
    assert [ "$n" -gt 6 ]
}

@test "F4: if a file cannot be removed there is one message, and later runs retry only that" {
    printf x >remote/a
    touch remote/.done
    for _ in 1 2 3; do
        take 74 --settle 0s --done .done/here
        assert_stderr 'a: is in the box, but cannot be removed'
    done
    rm remote/.done
    take 0 --settle 0s --done .done/here
    assert_taken a=x
    assert_remote .done/here/a
}

@test "runs that overlap take each file once" {
    for i in {10..29}; do printf x >"remote/$i"; done
    mbox-sub in --declare
    background mbox-put -q -t in --from "$url" --settle 0s
    take 0 --settle 0s
    assert_exits 0 $!
    assert_equal "$(mbox-sub in --ack | jq -r .props.file | sort | xargs)" "$(echo {10..29})"
    assert_remote
}

@test "--keep leaves a file, and takes it again only when it has changed; -f goes on looking" {
    printf x >remote/a
    take 0 --settle 0s --keep
    background mbox-put -t in --from "$url" --settle 10ms --keep -f --poll 20ms >news
    printf yy >remote/b.tmp
    mv remote/b.tmp remote/a
    eventually has_lines news 1
    kill $!
    assert_exits 0 $!
    take 0 --settle 0s --keep
    assert_taken a=x a=yy
    assert_remote a
}

@test "a server that is down or is not the known one, or a missing directory, is status 75" {
    printf x >remote/a
    HOME=$PWD take 75 --settle 0s
    assert_stderr 'host key'
    url=${url}missing/ take 75 --settle 0s
    stop_server sshd
    take 75 --settle 0s
    assert_remote a
}

@test "F9: a large file beside a small one goes through in little memory" {
    skip_if_sanitized
    truncate -s 70M remote/large
    printf x >remote/small
    capped mbox-put -q -t in --from "$url" --settle 0s
    assert_equal "$(mbox-ls body 1 | wc -c) $(mbox-ls body 2)" "$((70 << 20)) x"
}

@test "a file that crashes the run is set aside, and the others go on" {
    ulimit -c 0
    printf bad >remote/1
    printf good >remote/2
    for status in 134 134 134 1; do
        take "$status" --settle 0s --through 'grep good || { kill -ABRT $PPID; exit 75; }'
    done
    assert_taken $'2=good\n'
    run -1 poison-check --json
    assert_output --partial 'set aside'
    assert_equal "$(ls remote)" ''
}

@test "what --member leaves out is kept in the box when the remote archive is deleted" {
    printf 1 >a.csv
    printf notes >b.txt
    zip -q remote/x.zip a.csv b.txt
    take 0 --settle 0s --unpack --member '*.csv'
    assert_remote
    assert_taken a.csv=1
    assert_equal "$(mbox-ls body 2)" notes
}
