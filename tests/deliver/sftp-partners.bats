#!/usr/bin/env bats
# SFTP servers as partners run them, and --in-place.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/sftp

setup_file() {
    servers_folder
    export SSHD_SETTINGS="ForceCommand sh $SERVERS/partner"
    start_sshd
}

# partner OPTION...: the server is OpenSSH's, with these options. It logs to ./served.
partner() {
    echo "exec /usr/lib/openssh/sftp-server -e -l VERBOSE $* 2>>'$PWD/served'" >"$SERVERS/partner"
}

# quirk NAME OPTION...: see sftp-partner.js.
quirk() {
    echo "exec '$(command -v node)' '$ROOT/tests/lib/sftp-partner.js' '$PWD' $*" >"$SERVERS/partner"
}

# restart_sshd SETTING...: with these settings too, until the test ends.
restart_sshd() {
    stop_server sshd
    touch restarted
    SSHD_SETTINGS=$(printf '%s\n' "$@" "$SSHD_SETTINGS") start_sshd
    cp -r "$SSH_HOME" home
    export HOME=$PWD/home
    partner
}

teardown() {
    stop_background
    [[ ! -e restarted ]] || stop_server sshd
}

# assert_served LINE...: the syncs, renames and removals, with the drafts' keys left out.
assert_served() {
    assert_equal "$(tr -d '"\r' <served | grep -E '^(fsync|rename|posix-rename|remove) ' |
        sed "s,$PWD/,,g; s/\.sagabox-[0-9a-f-]*\.tmp/DRAFT/")" "$(printf '%s\n' "$@")"
}

@test "drafts and folders are synced, and --overwrite takes one step" {
    partner
    echo old >remote/1
    put_lines out a b
    send 0 out --to "$url{@id}" --overwrite
    assert_served 'fsync remote/DRAFT' 'fsync remote/DRAFT' 'fsync remote' \
        'posix-rename old remote/DRAFT new remote/1' 'posix-rename old remote/DRAFT new remote/2' \
        'fsync remote'
    assert_file remote/1 a
}

@test "without OpenSSH's extensions, --overwrite still replaces a file" {
    partner -P fsync,posix-rename
    echo old >remote/1
    put_lines out a
    send 0 out --to "$url{@id}" --overwrite
    assert_outcomes 1:ack
    assert_file remote/1 a
    assert_remote 1
}

@test "two messages with one name do not replace each other, unless --overwrite" {
    partner
    put_lines out a b
    send 0 out --to "${url}name"
    assert_outcomes 1:ack 2:retry
    assert_file remote/name a
}

@test "a server that forbids stat, or listing too, is sent to, and replaces nothing" {
    echo mine >remote/2
    echo mine >remote/4
    partner -P stat,lstat,fstat
    put_lines out a b
    send 1 out --to "$url{@id}" --retry 0
    assert_outcomes 2:nack 1:ack
    partner -P stat,lstat,fstat,opendir,read
    put_lines out c d
    send 1
    assert_outcomes 3:ack 4:nack
    assert_remote 1 2 3 4
    assert_equal "$(cat remote/*)" $'amine\ncmine'
}

@test "a server that forbids stat and mkdir is emptied, and a folder it refuses is named" {
    partner -P stat,lstat,fstat,mkdir
    printf x >remote/a
    touch remote/a.ready
    mbox-put -q -t in --from "$url" --marker ready
    assert_equal "$(mbox-sub in --ack --body)" x
    assert_equal "$(ls -A remote)" ''
    put_lines out a
    send 0 out --to "$url{@id}/x"
    assert_outcomes 2:retry
    assert_stderr "cannot make the folder $PWD/remote/2: Permission denied"
}

@test "a server that forbids rename is left as it was, and the error names --in-place" {
    partner -P rename,posix-rename
    echo old >remote/1
    put_lines out a
    send 0 out --to "$url{@id}" --overwrite
    assert_outcomes 1:retry
    assert_stderr 'give --in-place'
    assert_remote 1
    assert_file remote/1 old
    SAGABOX_CLOCK=+1m send 0 out --in-place
    assert_outcomes 1:ack
    assert_remote 1
    assert_file remote/1 a
}

@test "--in-place makes folders, streams a large body, and replaces nothing" {
    partner -P rename,posix-rename,stat,lstat,fstat
    head -c 3M /dev/urandom >large
    mbox-put -q -t out large large
    send 0 out --to "$url"'{@type}/{@file}' --in-place
    assert_outcomes 1:ack 2:retry
    assert_stderr 'exists; take it away'
    cmp large remote/out/large
}

@test "a draft that the server takes is in doubt, and is not sent again" {
    local n=0
    for when in takes takes-later; do
        quirk "$when"
        put_lines out "$when"
        send 1 out --to "$url{@id}" --wait --fast-forward
        assert_outcomes $((++n)):nack
    done
    assert_equal "$(cut -d ' ' -f 2 taken | xargs)" 'takes takes-later'
    assert_stuck '.reason | test("^in doubt: .*give --in-place")' true true
}

@test "--in-place serves a server that takes each upload, and a lost answer is in doubt" {
    quirk takes
    put_lines out a b
    send 0 out --to "$url{@id}" --in-place
    assert_outcomes 1:ack 2:ack
    quirk takes-and-hangs-up
    put_lines out c
    send 1 --wait --fast-forward
    assert_stuck '.reason | test("^in doubt: ")' true
    assert_file taken '1 a' '2 b' '3 c'
}

@test "--in-place waits for a server that is down or full, but not once a part may be taken" {
    put_lines out a
    echo exit >"$SERVERS/partner"
    send 0 out --to "$url{@id}" --in-place
    assert_outcomes 1:retry
    quirk full
    SAGABOX_CLOCK=+1h send 0
    assert_outcomes 1:retry
    assert_remote
    quirk full-no-remove
    SAGABOX_CLOCK=+2h send 1
    assert_stuck '.reason | test("^in doubt: .*cannot write")' true
}

@test "a rename whose answer is lost is found to have been done" {
    quirk renames-and-hangs-up
    put_lines out a b
    send 0 out --to "$url{@id}"
    assert_outcomes 1:retry 2:retry
    rm remote/1
    partner
    SAGABOX_CLOCK=+1m send 0
    assert_outcomes 1:ack 2:ack
    assert_remote 2
}

@test "a server may allow one open file, or give less than each read asks for" {
    quirk one-handle
    put_lines out a b c
    send 0 out --to "$url{@id}"
    assert_outcomes 1:ack 2:ack 3:ack
    rm remote/*
    quirk short-reads
    head -c 100500 /dev/urandom | tee expected >remote/a
    mbox-put -q -t in --from "$url" --settle 0s
    mbox-ls body 4 | cmp - expected
}

@test "small, empty and large bodies that are due together all arrive whole" {
    partner
    mkdir in
    for size in 1 0 65536 65537 7 3000000; do head -c "$size" /dev/urandom >"in/$size"; done
    mbox-put -q -t out in/*
    send 0 out --to "$url{@file}"
    diff -r in remote
}

@test "an account that prints something at login is named as the cause" {
    echo 'echo Welcome; exec /usr/lib/openssh/sftp-server' >"$SERVERS/partner"
    put_lines out a
    send 0 out --to "$url"
    assert_stderr 'its account may print something at login'
}

@test "RSA keys serve for the host and the user, and ~/.ssh/config is read" {
    ssh-keygen -q -t rsa -b 2048 -N '' -f 'r%a key'
    cp 'r%a key' rsa
    restart_sshd "HostKey $PWD/rsa" 'HostKeyAlgorithms rsa-sha2-512'
    cat 'r%a key.pub' >>"$SSH_HOME/.ssh/id_ed25519.pub"
    echo "[127.0.0.1]:${SFTP##*:} $(<'r%a key.pub')" >home/.ssh/known_hosts
    printf '%s\n' 'Host bank' 'HostName 127.0.0.1' "Port ${SFTP##*:}" >home/.ssh/config
    put_lines out a
    SAGABOX_SSH_KEY='r%a key' send 0 out --to "sftp://bank$PWD/remote/{@id}"
    assert_remote 1
}

@test "curl's proxy variables apply" {
    partner
    background node "$ROOT/tests/lib/proxy.js"
    eventually test -s proxy.port
    head -c 3M /dev/urandom >large
    mbox-put -q -t out large
    all_proxy=http://127.0.0.1:$(<proxy.port) no_proxy='' NO_PROXY='' send 0 out --to "$url{@id}"
    cmp large remote/1
    put_lines out a
    all_proxy=http://127.0.0.1:$(<proxy.port) no_proxy=127.0.0.1 send 0
    assert_remote 1 2
    assert_file proxy.log "127.0.0.1:${SFTP##*:}"
}

@test "user names with @ or \\, and passwords from the environment or ~/.netrc" {
    ((EUID == 0)) && unshare -m true || skip 'the server cannot be given accounts of its own here'
    local n=0 place=127.0.0.1:${SFTP##*:}$PWD/remote/
    export WORD='p@ss: "w/%41'
    grep '^sshd:' /etc/passwd >accounts
    for name in root ann@example.com 'CORP\ann'; do
        echo "$name:$(openssl passwd -5 "$WORD"):0:0::/:/bin/sh" >>accounts
    done
    script wrapper <<<"mount --bind '$PWD/accounts' /etc/passwd && exec \"\$@\""
    SSHD_WRAPPER="unshare -m $PWD/wrapper" restart_sshd 'AuthenticationMethods password' \
        'PermitRootLogin yes' 'AllowUsers *'
    for login in 'ann@example.com' 'ann%40example.com' 'CORP\ann'; do
        put_lines out a
        send 0 out --to "sftp://$login:{env(\"WORD\")}@$place{@id}"
        assert_outcomes $((++n)):ack
    done
    printf '%s\n' 'machine other login x password y' \
        'machine 127.0.0.1 login ann@example.com password "p@ss: \"w/%41"' >home/.netrc
    put_lines out a
    send 0 out --to "sftp://$place{@id}"
    assert_outcomes 4:ack
    put_lines out a
    WORD=wrong send 0 out --to "sftp://root:{env(\"WORD\")}@$place{@id}"
    assert_outcomes 5:retry
    assert_stderr 'Permission denied'
}
