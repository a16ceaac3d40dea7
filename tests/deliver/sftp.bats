#!/usr/bin/env bats
# Ports whose destination is sftp://.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/sftp

@test "F6: a name from a message is only ever a name, under the directory" {
    put_lines out '{"n":"../x"}' '{"n":"a/b.pdf"}' '{"n":"q\" \\ %41?#;é"}' "{\"n\":\"$PWD/x\"}"
    send 1 out --to "$url{.n}"
    assert_outcomes 1:nack 4:nack 2:ack 3:ack
    assert_remote a/b.pdf 'q" \ %41?#;é'
    assert_file remote/a/b.pdf '{"n":"a/b.pdf"}'
    assert [ ! -e x ]
}

@test "a name that exists is a failure, unless --overwrite; /~/ is the home" {
    echo mine >"$SERVERS/remote/name"
    put_lines out new
    send 0 out --to "$SFTP/~/name"
    assert_stderr 'exists; take it away, or give --overwrite'
    assert_file "$SERVERS/remote/name" mine
    SAGABOX_CLOCK=+1m send 0 out --overwrite
    assert_file "$SERVERS/remote/name" new
    assert_equal "$(ls -A "$SERVERS/remote")" name
}

@test "a host key that is wrong or unknown is refused" {
    put_lines out a
    cp -r "$SSH_HOME" home
    export HOME=$PWD/home
    echo "[127.0.0.1]:${SFTP##*:} $(<home/.ssh/id_ed25519.pub)" >home/.ssh/known_hosts
    send 0 out --to "$url"
    assert_stderr 'its host key is not the one in'
    rm home/.ssh/known_hosts
    SAGABOX_CLOCK=+1h send 0
    assert_stderr 'its host key is not the one in'
    assert_remote
}

@test "a password, or a host that a message would choose, is refused" {
    for bad in me:hunter2@127.0.0.1/ me:hunter2/x@127.0.0.1/ '{.host}/' 127.0.0.1; do
        send 64 out --to "sftp://$bad" --declare
        [[ $stderr != *hunter2* ]]
    done
}

@test "an outage in mid-backlog, of the server or its directory, suspends and loses nothing" {
    put_count out 4
    send 0 out --to "$url{@id}" --retry 0 --once --rate 2/1h
    stop_server sshd
    SAGABOX_CLOCK=+2h send 0
    assert_outcomes 3:retry 4:retry
    start_sshd
    mv remote away
    SAGABOX_CLOCK=+4h send 0
    assert_outcomes 3:retry
    mv away remote
    SAGABOX_CLOCK=+9h send 0 --wait --fast-forward
    assert_remote 1 2 3 4
}

@test "F10: A2 waits for A1, B1 goes, and nothing is sent twice" {
    touch remote/1
    put_lines out '{"k":"A"}' '{"k":"A"}' '{"k":"B"}'
    send 0 out --to "$url{@id}" --order-by .k
    assert_outcomes 1:retry 3:ack
    rm remote/*
    SAGABOX_CLOCK=+1m send 0
    assert_outcomes 1:ack 2:ack
    assert_remote 1 2
}

@test "F11: a server that stops answering is given up on, and the file still arrives once" {
    put_lines out a
    kill -STOP "$(<"$SERVERS/sshd.pid")"
    run --separate-stderr mbox-send out --to "$url{@id}" --timeout 200ms --once
    kill -CONT "$(<"$SERVERS/sshd.pid")"
    assert_outcomes 1:retry
    SAGABOX_CLOCK=+1m send 0 out --timeout 1m
    assert_remote 1
}

@test "killed before or after any commit, it gives the file exactly once to a reader that takes it" {
    take_away() { find remote -name 1 -exec cat {} \; -delete >>taken; }
    mbox-send out --to "$url{@id}" --declare
    put_lines out a
    save_box
    for ((n = 1, died = 137; died == 137; n++)); do
        rm -rf taken
        rewind_box
        died=0
        { traced -o trace -e "inject=${KILL_AT:-$(commit_call flock)}:signal=KILL:when=$n" mbox-send -q; } 2>log ||
            died=$?
        take_away
        mbox-send -q
        take_away
        assert_file taken a
        assert_remote
    done
    assert [ "$n" -gt 4 ]
}

@test "F9: a large body is streamed, in little memory" {
    skip_if_sanitized
    head -c 70M /dev/urandom >large
    mbox-put -q -t out large
    capped mbox-send -q out --to "$url{@file}"
    cmp large remote/large
}

# own_home LINE...: a home whose known_hosts has these lines.
own_home() {
    [[ -d home ]] || cp -r "$SSH_HOME" home
    export HOME=$PWD/home
    printf '%s\n' "$@" >home/.ssh/known_hosts
}

@test "known_hosts may be hashed, and have other hosts, kinds of key and lines first" {
    local ours first n=0
    ours=$(<"$SSH_HOME/.ssh/known_hosts")
    ssh-keygen -q -t ecdsa -N '' -f ecdsa
    ssh-keygen -q -t rsa -b 1024 -N '' -f rsa
    mbox-send out --to "$url{@id}" --declare
    for first in "other $(<ecdsa.pub)" "${ours%% *} $(<rsa.pub)" "other,${ours%% *} $(<rsa.pub)"; do
        for hash in : ssh-keygen; do
            own_home "$first" "$ours"
            "$hash" -q -H -f home/.ssh/known_hosts &>/dev/null
            put_lines out a
            send 0
            assert_outcomes $((++n)):ack
        done
    done
    own_home 'half a-line' "@cert-authority * $(<ecdsa.pub)" "${ours/ /,other$'\t'}"
    put_lines out a
    send 0
    assert_outcomes 7:ack
}

@test "a host key that is revoked, or is known only as another host's, is refused" {
    local key
    key=$(<"$SERVERS/host_key.pub")
    put_lines out a
    own_home "$(<"$SSH_HOME/.ssh/known_hosts")" "@revoked * $key"
    send 0 out --to "$url"
    assert_stderr 'its host key is not the one in'
    own_home "[127.0.0.1]:1 $key" "[127.0.0.2]:${SFTP##*:} $key"
    ssh-keygen -q -H -f home/.ssh/known_hosts &>/dev/null
    SAGABOX_CLOCK=+1h send 0
    assert_stderr 'its host key is not the one in'
    assert_remote
}

@test "it is the server that says where .. leads" {
    mkdir -p remote/deep/{a,b}
    ln -s remote/deep/a link
    put_lines out a
    send 0 out --to "$SFTP$PWD/link/../b/{@id}"
    assert_remote deep/b/1
}

@test "an upload that the server takes but does not keep is a failure" {
    mbox-send out --to "$url{@id}" --declare
    put_lines out a
    save_box
    send 0 out --to 'exec:echo "$SAGABOX_KEY" >key'
    rewind_box
    ln -s /dev/null "remote/.sagabox-$(<key).tmp"
    send 0
    assert_outcomes 1:retry
    assert_stderr 'the server has not kept'
    assert [ ! -L remote/1 ]
}

@test "a directory that may not be entered is unavailability, and no name that exists" {
    stop_server sshd
    SFTP_DENIES=open,stat start_sshd
    put_lines out a
    run --separate-stderr mbox-send out --to "$url{@id}" --retry 0
    stop_server sshd
    assert_outcomes 1:retry
    assert_stderr 'Permission denied'
}
