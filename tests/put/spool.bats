#!/usr/bin/env bats
# mbox-put --spool: which files are taken, and that each is taken exactly once.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/intake

# drop NAME...: makes files in the spool, each holding its own name.
drop() {
    for name; do
        mkdir -p "$(dirname "in/$name")"
        printf '%s' "$name" >"in/$name"
    done
}

# poll STATUS ARG...
poll() {
    put "$1" --spool in --settle 0s "${@:2}"
}

# assert_left NAME...: these are all the files under the spool, claimed ones included.
assert_left() {
    assert_equal "$(find in ! -type d -printf '%P\n' | LC_ALL=C sort)" "$(printf '%s\n' "$@")"
}

# kill_at CALL N ARG...: polls, and is killed at the Nth such call. Fails if there are fewer.
kill_at() {
    traced -e "trace=$1" -e "inject=$1:signal=KILL:when=$2" \
        mbox-put -q --spool in --settle 0s "${@:3}" 2>/dev/null
    (($? == 137))
}

# is_idle PID: it sleeps, as it does only once no event is left.
is_idle() {
    [[ $(cut -d ' ' -f 3 "/proc/$1/stat") == S ]]
}

@test "files are taken oldest first, and removed" {
    drop a b c
    touch -d '2 hours ago' in/c
    touch -d '1 hour ago' in/a
    poll 0
    assert_messages '[.body, .props.path]' '["c","c"]' '["a","a"]' '["b","b"]'
    assert_equal "$(find in -mindepth 1)" in/.sagabox
    poll 0
    assert_output ''
}

@test "dot-files, unfinished files, links and folders are passed over" {
    drop .hidden a.tmp b.part c.filepart d/e taken
    ln -s ../elsewhere in/link
    mkfifo in/pipe
    echo x >elsewhere
    poll 0
    assert_messages .body taken
    assert_left .hidden a.tmp b.part c.filepart d/e link pipe
}

@test "locks, thumbnails and partial downloads are left alone" {
    local names=('#a.csv#' Thumbs.db a.csv.crdownload a.csv.lock a.csv~ b.partial "~\$a.xlsx")
    drop "${names[@]}" '#1' '~a'
    poll 0
    assert_equal "$(messages .body | sort | xargs)" '#1 ~a'
    for name in "${names[@]}"; do assert [ -e "in/$name" ]; done
}

@test "--glob and --recursive choose files, but never from the box or --done" {
    drop a.csv a.txt d/b.csv .d/c.csv
    poll 0 --recursive --glob '*.csv' --done in/old
    poll 0 --recursive --glob '*.csv' --done in/old
    assert_messages '.props | [.file, .path]' '["a.csv","a.csv"]' '["b.csv","d/b.csv"]'
    assert_left .d/c.csv a.txt old/a.csv old/d/b.csv
    poll 0 --recursive -b in/box
    assert_equal "${#lines[@]}" 3
}

@test "a spool that is missing, or is the box or --done, is refused" {
    skip_if_postgres
    poll 66
    put 64 --spool box
    mkdir in
    poll 64 --done in/.
}

@test "a run waits once for a new file to settle" {
    drop new
    put 0 --spool in --settle 300ms --for 1ms
    assert_no_messages
    put 0 --spool in --settle 300ms
    assert_messages .body new
}

@test "S1: killed at any point, the next run leaves exactly one message for each file" {
    round=0
    for call in mkdirat flock renameat fsync "$(commit_call "$(sqlite_sync)")" unlink rmdir; do
        for ((n = 1; ; n++)); do
            drop "$((++round))" "d/$((++round))"
            kill_at "$call" $n --recursive || break
            mbox-put -q --spool in --settle 0s --recursive 2>/dev/null
        done
        assert [ $n -gt 1 ]
    done
    assert_equal "$(messages .props.file | sort -n)" "$(seq $round)"
    assert_equal "$(find in/.sagabox -mindepth 1)" ''
}

@test "S1: the same holds with --marker and --done" {
    round=0
    for call in renameat renameat2 "$(commit_call "$(sqlite_sync)")"; do
        for ((n = 1; ; n++)); do
            drop "$((++round))" "$round.ok"
            kill_at "$call" $n --marker ok --done old || break
            mbox-put -q --spool in --marker ok --done old 2>/dev/null
            assert_left
        done
    done
    assert_equal "$(messages .body)" "$(seq $round)"
    assert_equal "$(find old -type f | wc -l)" $((2 * round))
}

@test "the claim is durable before the commit, and the removal before it is forgotten" {
    skip_if_postgres
    put 0 <<<first
    drop a
    traced -y -e trace=renameat,fsync,fdatasync,unlink mbox-put -q --spool in --settle 0s
    run sed -E -n -e 's/^renameat.*/claim/p' -e 's/^fsync.*sagabox\/.*/sync/p' \
        -e 's/^f(data)?sync.*-wal.*/commit/p' -e 's/^unlink.*\/a".*/remove/p' trace
    assert_equal "$(uniq <<<"$output" | paste -s -d ' ')" 'claim sync commit remove sync commit'
}

@test "a dead run's claim is left to a run that would have chosen the file" {
    drop a.csv
    call=fdatasync
    [[ -z ${TEST_POSTGRES:-} && $(sqlite_sync) == fdatasync ]] || call='unlink'
    kill_at $call 1 --glob '*.csv' -t table || fail 'it was not killed'
    poll 0 --glob '*.xml' -t document
    poll 0 --glob '*.csv' -t table
    assert_messages .type table
    assert_left
}

@test "a live run keeps its claims, however slow it is" {
    drop slow
    mkfifo gate
    background mbox-put -q --spool in --settle 0s --through 'touch started; cat gate -'
    eventually test -e started
    drop quick
    poll 0
    assert_messages .body quick
    : >gate
    wait $!
    assert_messages .body quick slow
}

@test "overlapping runs share a spool, and many files share a commit" {
    mkdir in
    for n in $(seq 1000); do echo "$n" >"in/$n"; done
    pids=()
    for n in 1 2 3; do
        background mbox-put -q --spool in --settle 0s
        pids+=($!)
    done
    traced -e trace=fsync,fdatasync mbox-put -q --spool in --settle 0s
    for pid in "${pids[@]}"; do wait "$pid"; done
    assert_equal "$(messages .props.file | sort -n)" "$(seq 1000)"
    assert [ "$(wc -l <trace)" -lt 100 ]
    assert_left
}

@test "F1: a file that is open for writing waits, however old it looks" {
    mkdir in
    exec 7>in/a
    printf half >&7
    touch -d 'last year' in/a
    poll 0 7>&-
    assert_no_messages
    printf ' and half' >&7
    exec 7>&-
    poll 0
    assert_messages .body 'half and half'
}

@test "where it cannot see whether a file is open, it needs --settle or --marker" {
    drop b
    blind=(-e trace=fcntl -e "inject=fcntl:error=EACCES" -P "$(realpath in)/b")
    run -1 traced "${blind[@]}" mbox-put --spool in
    assert_output --partial 'b: cannot tell whether it is still being written'
    assert_left b
    traced "${blind[@]}" mbox-put -q --spool in --settle 0s
    assert_messages .body b
}

@test "a FUSE mount cannot show who has a file open on its other side" {
    drop a
    run -1 traced -e inject=fstatfs:poke_exit=@arg2=46557365 -P "$(realpath in)/a" \
        mbox-put --spool in
    assert_output --partial 'a: cannot tell whether it is still being written'
    assert_left a
}

@test "a file on which a file server holds a write lease waits, with no complaint" {
    drop a
    background perl -e '$SIG{IO} = "IGNORE"; open F, "+<in/a"; fcntl F, 1024, 1 or die;
        open G, ">leased"; sleep'
    eventually test -e leased
    poll 0
    assert_left a
}

# As on NFS, which has no RENAME_NOREPLACE, so that a move is a link and then an unlink.
@test "where a rename cannot refuse to overwrite, a kill still gives one message for each file" {
    drop taken refused
    for n in 1 2; do
        traced -e inject=renameat2:error=EINVAL -e inject=unlinkat:signal=KILL:when=1 \
            mbox-put -q --spool in --settle 0s --glob "$([ $n = 1 ] && echo taken || echo refused)" \
            --through '[ "$SAGABOX_PROP_file" = taken ] || exit 75; cat' || true
    done
    poll 0
    assert_messages .body taken refused
    assert_left
}

# NFS shares no other flock between hosts.
@test "a claim's lock is on a regular file that is open for writing" {
    drop a
    mkfifo gate
    background mbox-put -q --spool in --settle 0s --through 'touch started; cat gate -'
    eventually test -e started
    run -0 find "/proc/$!/fd" -lname '*/.sagabox/*' -xtype f -perm -u+w -printf '%l\n'
    run -1 flock -n "$output" true
    : >gate
    wait $!
}

@test "a claim folder that cannot be listed is not taken for an empty one" {
    mkdir old
    echo 'in the way' >old/d
    for n in $(seq 16); do
        drop "d/$n"
        traced -e "inject=getdents64:error=EIO:when=$n" \
            mbox-put -q --spool in --settle 0s --recursive --done old --glob "$n" 2>/dev/null || true
        mv old/d aside
        poll 0 --recursive
        mv aside old/d
    done
    assert_equal "$(messages .props.file)" "$(seq 16)"
}

@test "F2: a file that failed and a new one of the same name are both accounted for" {
    mkdir in
    printf 'id\n"1\n' >in/orders.csv
    poll 1 --split csv
    printf 'id\n2\n' >in/orders.csv
    poll 0 --split csv
    assert_messages .body.id 2
    assert_equal "$(refused_body)" $'id\n"1'
    assert_left
}

@test "F4: a file that cannot be removed gives one message, and later runs retry the removal" {
    drop d/a
    mkdir old
    echo 'in the way' >old/d
    for _ in 1 2 3; do
        poll 74 --recursive --done old
        assert_stderr 'd/a: is in the box, but cannot be moved to old'
    done
    rm old/d
    poll 0 --recursive --done old
    assert_messages .body d/a
    assert_file old/d/a d/a
    assert_left
}

@test "a file past a limit is left where it was" {
    drop long-name ok
    poll 1 --limit body=5
    assert_stderr "long-name: past the limit 'body'"
    drop long-name.go
    poll 1 --limit parsed=5 --split lines --marker go
    assert_messages .body ok
    assert_left long-name long-name.go
}

@test "a file that cannot go back, since its name is taken, is not lost" {
    drop a
    poll 75 --through 'printf newer >in/a; exit 75'
    poll 0
    assert_messages .body a newer
    assert_left
}

@test "--marker waits for the marker, which goes with its file" {
    drop a b b.ready c.ready
    put 0 --spool in --marker .ready
    assert_messages .body b
    assert_left a c.ready
}

@test "--done never overwrites" {
    for text in first second; do
        mkdir -p in
        echo $text >in/a
        poll 0 --done old/2027
    done
    assert_file old/2027/a first
    assert_file old/2027/a.* second
}

@test "--done copies to another file system" {
    drop a
    traced -e trace=renameat2 -e inject=renameat2:error=EXDEV:when=1 \
        mbox-put -q --spool in --settle 0s --done old
    assert_equal "$(ls -A old)" a
    assert_file old/a a
    assert_left
}

@test "--keep leaves a file, and takes it again only if it changes" {
    drop a
    poll 0 --keep
    chmod 600 in/a
    poll 0 --keep
    assert_messages .body a
    touch -r in/a stamp
    printf b >in/a
    touch -r stamp in/a
    poll 0 --keep
    poll 0 --keep
    assert_messages .body a b
    assert_left a
}

@test "--keep: runs that overlap take each file once, and neither waits for the other" {
    drop a b
    mkfifo gate
    background mbox-put -q --spool in --settle 0s --keep \
        --through '[ -e started ] || { touch started; cat gate; }; cat'
    eventually test -e started
    run timeout 20 mbox-put -q --spool in --settle 0s --keep --glob a
    : >gate
    wait $!
    assert_success
    assert_messages .body a b
}

@test "-f: a burst of arrivals costs one look, however many events it made" {
    drop first
    background traced -e trace=inotify_add_watch sh -c \
        'echo $$ >pid; exec mbox-put -q --spool in -f --settle 0s'
    eventually has_messages 1
    kill -STOP "$(<pid)"
    touch in/an-upload-under-way-{1..2000}.part
    drop last
    kill -CONT "$(<pid)"
    eventually has_messages 2
    drop very-last
    eventually has_messages 3
    eventually is_idle "$(<pid)"
    kill "$(<pid)"
    assert [ "$(grep -c inotify_add_watch trace)" -lt 30 ]
}

@test "-f takes files as they come, complains once, and ends cleanly on SIGTERM" {
    drop long-name
    background mbox-put -q --spool in -f --recursive --settle 50ms --limit parsed=5 \
        --split lines 2>said
    eventually test -s said
    drop a
    eventually has_messages 1
    drop d/b
    eventually has_messages 2
    kill -TERM $!
    wait $! || ended=$?
    assert_equal "$ended" 1
    assert has_lines said 1
    assert_left long-name
}

@test "--for bounds -f" {
    drop a
    poll 0 -f --for 200ms
    assert_messages .body a
}

@test "under --acked, a signal ends a follower once the delivery at hand is over" {
    mkdir in && echo one >in/1
    mbox-send slow --declare --to 'exec:touch begun; until [ -e go ]; do sleep 0.02; done; cat >>got'
    background mbox-put -q --spool in --settle 0s -f --port slow --acked
    local put=$!
    eventually test -e begun
    kill "$put"
    echo two >in/2 && touch go
    wait "$put"
    assert_file got one
    assert_file in/2 two
}

@test "under --acked, a NACK is suspended where the source no longer has the message" {
    mkdir in && echo filed >in/1
    mbox-send out --declare --retry 0 --to 'exec:test -e go && cat >>got'
    run -1 mbox-put -q --spool in --settle 0s --port out --acked
    assert_output --partial 'not acknowledged'
    mbox-sub raw --declare
    echo relayed | mbox-put -q -t raw
    run -1 sh -c 'mbox-sub raw | mbox-put -q --envelopes --port out --acked'
    touch go
    poison-check -q --resume --in out
    mbox-send -q
    assert_file got $'filed\nrelayed'
}

@test "under --acked, each line of a pipe is delivered as it comes, and a signal ends the wait for more" {
    mkfifo lines
    mbox-send out --declare --to 'exec:cat >>got'
    background mbox-put -q --split lines --port out --acked lines
    local put=$! status=0 writer
    exec {writer}>lines
    echo one >&"$writer"
    eventually grep -q one got
    echo two >&"$writer"
    eventually grep -q two got
    kill "$put"
    wait "$put" || status=$?
    assert_equal "$status" 143
}
