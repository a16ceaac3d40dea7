#!/usr/bin/env bats
# Boxes, ports and spools on mounted shares. Each test has its mounts in a namespace of its own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper
load ../lib/delivery

setup() {
    scratch_box
    mkdir real mnt
    unshare -m mount -t tmpfs tmpfs mnt || skip 'no file system can be mounted here'
    background unshare -m sh -c 'touch ready; exec sleep 600'
    holder=$!
    eventually test -e ready
}

teardown() {
    [[ -z ${holder:-} ]] || inside umount -l mnt 2>/dev/null || true
    stop_background
}

inside() {
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 nsenter -m -t "$holder" env -C "$PWD" "$@" 3>&-
}

# share [OPTION]: mounts `real` on `mnt` by sshfs, which lacks RENAME_NOREPLACE.
share() {
    script ssh <<<'exec /usr/lib/openssh/sftp-server'
    inside sshfs -o "ssh_command=$PWD/ssh${1:+,$1}" "server:$PWD/real" mnt ||
        skip 'FUSE is not permitted here'
}

@test "a box on sshfs is refused" {
    share
    run -74 inside env SAGABOX=mnt/box mbox-put <<<a
    assert_output --partial 'is on a network file system'
}

@test "nothing is delivered underneath a lost mount, however the port is declared again" {
    inside mount --bind real mnt
    mkdir real/bare
    declare_all() {
        inside mbox-send top -t p --to file:mnt/ --declare
        inside mbox-send deep -t p --to file:mnt/out/ --declare
        inside mbox-send bare -t p --to file:mnt/bare --declare
        inside mbox-send zip -t p --to archive:mnt/ --declare
    }
    declare_all
    inside umount mnt
    put_lines p a
    declare_all
    run -0 --separate-stderr inside mbox-send
    assert_outcomes 1:retry 1:retry 1:retry 1:retry
    assert_stderr "nothing is mounted on $PWD/mnt now"
    assert_equal "$(ls -A mnt)" ''
    inside mount --bind real mnt
    SAGABOX_CLOCK=+1h inside mbox-send -q
    assert_equal "$(find real -type f -printf '%h\n' | sort | xargs)" 'real real real/bare real/out'
}

@test "a flow's port waits for its mount too, and --reset gives the mount up" {
    inside mount --bind real mnt
    printf '%s\n' 'flow f' 'port out file:mnt/out/' 'receive m = go' 'send $m to out' >f.flow
    inside scope-run -q f.flow
    inside umount mnt
    put_lines go a
    inside scope-run -q f.flow
    inside mbox-send -q
    assert_equal "$(ls -A mnt)" ''
    SAGABOX_CLOCK=+1h inside mbox-send -q out --reset --to file:mnt/out/
    assert_equal "$(cat mnt/out/*)" a
}

@test "a mount point that has gone is not made again, and a link may lead off a mount" {
    inside mount --bind real mnt
    inside mbox-send p --to file:mnt/out/ --declare
    inside mbox-send linked -t p --to file:mnt/ --declare
    mkdir elsewhere
    ln -s "$PWD/elsewhere" real/link
    inside mbox-send linked --to file:mnt/link/ --declare
    put_lines p a
    inside mbox-send -q linked
    assert_equal "$(cat elsewhere/*)" a
    inside umount mnt
    rmdir mnt
    run -0 --separate-stderr inside mbox-send p --to file:mnt/out/
    assert_outcomes 1:retry
    assert [ ! -e mnt ]
}

@test "with neither a rename that refuses nor links, files are moved, and none is replaced" {
    share disable_hardlink
    echo mine >real/2
    put_lines p a b
    run -0 --separate-stderr inside mbox-send p --to 'file:mnt/{@id}'
    assert_outcomes 1:ack 2:retry
    assert_equal "$(cat real/1 real/2)" amine
    mkdir real/in real/done
    printf new >real/in/a
    printf old >real/done/a
    inside mbox-put -q -t p --spool mnt/in --settle 0 --done mnt/done
    assert_equal "$(cat real/done/a*)" oldnew
    inside mbox-ctl -q backup mnt/backup.tar.gz
    tar tzf real/backup.tar.gz
}

@test "a growing file on a share is not taken, though the server's clock makes it look old" {
    share
    mkdir real/in
    printf half >real/in/a
    skewed() { NO_FAKE_STAT=1 inside faketime -f +2h mbox-put -q -t in --spool mnt/in "$@"; }
    skip_if_sanitized
    skewed --settle 1h --for 100ms
    assert_file real/in/a half
    skewed --settle 50ms
    assert_equal "$(ls real/in)" ''
}

@test "a spool waits for a lost mount of its own or of --done, until it is back or is --reset" {
    mkdir in real/in
    take() { inside mbox-put -q --settle 0s "$@"; }
    inside mount --bind real mnt
    take --spool in --done mnt/done
    take --spool in --done mnt
    take --spool mnt
    inside umount mnt
    echo a >in/a
    for options in 'in --done mnt/done/' 'in --done mnt' mnt; do
        # shellcheck disable=SC2086
        run -75 --separate-stderr take --spool $options
        assert_stderr "nothing is mounted on $PWD/mnt now"
    done
    assert_equal "$(find in mnt -mindepth 1)" in/a
    inside mount --bind real mnt
    take --spool in --done mnt/done
    assert_equal "$(cat real/done/a)" a
    inside umount mnt
    echo b >in/b
    take --spool in --done mnt/done --reset
    echo c >in/c
    take --spool in --done mnt/done
    assert_equal "$(cat mnt/done/*)" $'b\nc'
}

@test "a follower sits out a mount that is lost while it reads a file, and takes the file once" {
    mkdir in
    inside mount --bind real mnt
    echo a >in/a
    background nsenter -m -t "$holder" env -C "$PWD" ASAN_OPTIONS=detect_leaks=0 mbox-put -f \
        --spool in --settle 0s --done mnt/done --through 'umount mnt; cat' >news 2>log
    eventually grep -q 'nothing is mounted' log
    assert_equal "$(ls -A mnt)" ''
    inside mount --bind real mnt
    eventually test -e real/done/a
    assert_equal "$(wc -l <news)" 1
}

@test "a port of release 0.1.0 learns its mount point when the box is upgraded" {
    [[ -z ${TEST_POSTGRES:-} ]] || skip 'this fixture is a directory'
    [[ $PWD != /var/tmp/* ]] || skip 'the test would hide its own files'
    load ../lib/fixture
    unpack_fixture directory
    inside mount -t tmpfs tmpfs /var/tmp
    inside mkdir -p "$FIXTURE_SITE/out/wrapped"
    inside mount --bind real "$FIXTURE_SITE/out"
    inside mbox-ctl upgrade
    inside umount "$FIXTURE_SITE/out"
    mbox-put -q --port wrapped <<<'{"id":"new"}'
    run -0 --separate-stderr inside mbox-send wrapped
    assert_stderr "nothing is mounted on $FIXTURE_SITE/out now"
    assert_equal "$(inside find "$FIXTURE_SITE" -type f)" ''
}
