#!/usr/bin/env bats
# The tools under a service manager.
# shellcheck disable=SC2016

load ../lib/helper

# manage SOCKET: listens there as systemd would, and writes what it hears to the file `heard`.
manage() {
    background perl -MSocket -e '
        socket(my $socket, AF_UNIX, SOCK_DGRAM, 0) or die $!;
        bind($socket, pack_sockaddr_un($ARGV[0] =~ s/^@/\0/r)) or die $!;
        open(STDOUT, ">", "heard"); $| = 1;
        print "$_\n" while defined recv($socket, $_, 100, 0)' "$1"
    eventually test -e heard
    export NOTIFY_SOCKET=$1
}

@test "each unit's command says that it is ready, in a new box too, and ends well on SIGTERM" {
    local unit command pid count=0
    mkdir -p spool/order sagabox
    script sagabox/order <<<'true'
    manage "$PWD/manager"
    for unit in "$ROOT"/share/systemd/*.service; do
        read -ra command < <(sed -n 's/%i/order/g; s/%[hE]/./g; s/^ExecStart=//p' "$unit")
        [[ ! -e ${unit%.*}.socket ]] || command+=(unix:socket)
        TOKEN=token SAGABOX=$PWD/box$count background "${command[@]}"
        pid=$!
        eventually has_lines heard $((++count))
        kill -TERM "$pid"
        wait "$pid"
    done
    assert_file heard READY=1 READY=1 READY=1 READY=1 READY=1
}

@test "a subscription is declared by the time it is ready, and its command has no socket" {
    manage "@$PWD"
    background mbox-sub job -f -- sh -c 'echo "${NOTIFY_SOCKET-none}" >seen'
    eventually has_lines heard 1
    assert_pending job
    echo 1 | mbox-put -q -t job
    eventually has_lines seen 1
    assert_file seen none
    run -0 scope-run job2 -- sh -c 'echo "${NOTIFY_SOCKET-none}"'
    assert_output none
}

@test "only a run that follows speaks, and a manager that has gone does not stop it" {
    export NOTIFY_SOCKET=$PWD/gone
    run -0 mbox-sub job -- true
    assert_output ''
    run -0 mbox-sub job -f --for 1ms -- true
    assert_output 'mbox-sub: NOTIFY_SOCKET: No such file or directory'
}
