#!/usr/bin/env bats
# A box on a PostgreSQL server: getting at it, and losing the connection to it.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/postgres

setup_file() {
    start_postgres
}

setup() {
    start_postgres
    own_box
}

teardown() {
    touch go
    [[ ! -e frozen ]] || signal_server CONT
    stop_background
}

# as_role ROLE: a URL for it, with the password hunter2.
as_role() {
    sql "DROP ROLE IF EXISTS $1" "CREATE ROLE $1 LOGIN PASSWORD 'hunter2'" 2>/dev/null
    echo "${OWN_BOX/tester/$1:hunter2}"
}

# refused STATUS TEXT COMMAND...
refused() {
    run "-$1" --separate-stderr "${@:3}"
    assert_stderr "$2"
    [[ $stderr != *hunter* && ${#stderr_lines[@]} == 1 ]] || fail "it said: $stderr"
}

# gate WHEN: a commit that stores messages waits there, until open_gate.
gate() {
    sql 'CREATE TABLE opened ()' 'CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            WHILE NOT EXISTS (SELECT FROM public.opened) LOOP PERFORM pg_sleep(0.01); END LOOP;
            RETURN NULL;
        END $$' "CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON sagabox.chunk INITIALLY $1
                 FOR EACH ROW EXECUTE FUNCTION gate()"
}

open_gate() {
    sql 'INSERT INTO opened DEFAULT VALUES'
}

@test "looking does not make a box, and racing puts make just one" {
    run -0 mbox-ls messages --json
    assert_output ''
    assert_equal "$(sql "SELECT count(*) FROM pg_namespace WHERE nspname = 'sagabox'")" 0
    seq 6 | xargs -P 6 -I {} sh -c 'echo {} | mbox-put -q -t order'
    assert_equal "$(mbox-sub order --ack --body | sort | xargs)" '1 2 3 4 5 6'
}

@test "the password is in no news, envelope or listing, and commands get it" {
    local url
    for url in "$(as_role ann)" "${OWN_BOX/tester/ann}?password=hunter2"; do
        sql "GRANT CREATE ON DATABASE ${OWN_BOX##*/} TO ann"
        echo a | mbox-put -b "$url" -t order
        mbox-sub -b "$url" order --peek
        mbox-sub -b "$url" order -- mbox-put -t copy
        mbox-ls -b "$url"
    done >shown
    run -137 scope-run --box="$url" job -- sh -c 'kill -KILL $PPID'
    poison-check -b "$url" >>shown || mbox-trace job >>shown
    grep -q 'scope-run .*--box=postgres://ann@' shown
    assert_equal "$(head -n 1 shown | jq -r .box)" "${OWN_BOX/tester/ann}"
    run -1 grep hunter shown
    assert_equal "$(mbox-sub copy --ack --body | xargs)" 'a a'
}

@test "a wrong password, missing rights, a bad URL, no libpq and a stopped server are each told apart" {
    local url
    url=$(as_role bob)
    refused 74 'password authentication failed' mbox-ls -b "${url/hunter2/hunter3}"
    refused 74 'permission denied for database' mbox-sub -b "$url" order --declare
    mbox-sub order --declare
    refused 74 'permission denied for schema sagabox; connect as' mbox-ls -b "$url"
    refused 74 'does not exist' mbox-ls -b "${url}_missing"
    refused 64 'write @ as %40' mbox-ls -b "${url/hunter2/a@hunter}"
    refused 64 'write @ as %40' mbox-ls -b "${url/hunter2/hunter/2}"
    refused 64 'write @ as %40' mbox-ls -b "postgres://?password=hunter@$POSTGRES_HOST"
    refused 64 'not a URL that libpq can read' mbox-ls -b "${url/hunter2/hunter%zz}"
    SAGABOX_TIMEOUT=1s refused 64 SAGABOX_TIMEOUT mbox-ls
    touch libpq.so.5
    LD_LIBRARY_PATH=$PWD refused 74 'install the package libpq5' mbox-ls
    stop_postgres
    refused 75 'Is the server running' mbox-sub -b "$url" order --follow
    refused 75 'Is the server running' mbox-ls -b "postgres:///authentication?host=$PWD/certificates"
}

@test "a pooler is refused in transaction mode, and serves in session mode" {
    local pooler=$SERVERS/postgres url user=()
    ((EUID != 0)) || user=(-u nobody)
    cat >"$pooler/pgbouncer.ini" <<END
[databases]
transaction = host=$pooler dbname=${OWN_BOX##*/} user=tester pool_mode=transaction
session = host=$pooler dbname=${OWN_BOX##*/} user=tester pool_mode=session
[pgbouncer]
unix_socket_dir = $pooler
listen_port = 6432
auth_type = any
END
    background /usr/sbin/pgbouncer -q "${user[@]}" "$pooler/pgbouncer.ini"
    eventually test -S "$pooler/.s.PGSQL.6432"
    url=postgres://tester:hunter2@$POSTGRES_HOST:6432
    refused 74 'pooler in transaction mode' mbox-sub -b "$url/transaction" order --declare
    echo a | mbox-put -q -b "$url/session" -t order
    assert_equal "$(mbox-sub -b "$url/session" order -- cat)" a
}

@test "no command is run from a box that another role can write, unless --trust says so" {
    as_role eve >/dev/null
    mbox-send out --to 'exec:cat >>sent' --declare
    put_lines out a
    sql 'GRANT SELECT ON ALL TABLES IN SCHEMA sagabox TO eve'
    send 0
    sql 'GRANT UPDATE (bound) ON sagabox.queue TO eve'
    put_lines out b
    refused 1 'can be written by the role eve' mbox-send
    assert_file sent a
    send 0 --trust
    assert_file sent a b
}

@test "a scratch folder that others can write is refused" {
    mkdir -m 777 scratch
    refused 74 'set SAGABOX_SCRATCH' mbox-sub order --declare
}

@test "time is the server's, but a file settles by its own host's" {
    sql 'ALTER FUNCTION clock_timestamp RENAME TO true_time' \
        "CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz
         RETURN true_time() + interval '400 days'"
    mbox-sub order --declare
    put_lines order a
    (($(date +%s -d "$(mbox-trace 1 --json | jq -rs '.[0].at')") > $(date +%s -d '+399 days')))
    mkdir in
    echo young >in/file
    mbox-put -t order --spool in --settle 1h -f --for 100ms
    assert_pending order a
}

@test "keys of any length and bytes are told apart" {
    local long
    long=$(head -c 9000 /dev/urandom | base64 -w 0)$'\xff'
    mbox-sub order --order-by .k --declare
    for key in 1 2 1; do
        printf '{"k":"%s"}' "${long%?}$key" | mbox-put -t order -k "$long$key" >>news
    done
    assert_equal "$(jq -r '"\(.id):\(.duplicate)"' news | xargs)" '1:null 2:null 1:true'
    printf '{"k":"%s"}' "${long%?}1" | mbox-put -q -t order
    assert_equal "$(mbox-sub order | jq .id | xargs)" '1 2'
}

@test "a large body goes through in parts, and those of a killed put are swept" {
    head -c 5000000 /dev/urandom >big
    mbox-sub order --declare
    gate IMMEDIATE
    background mbox-put -q -t order big
    eventually has_backend "wait_event = 'PgSleep'"
    kill -KILL $!
    cut_connections
    open_gate
    mbox-put -q -t order big
    on elsewhere mbox-sub order -- cmp big
    assert_equal "$(sql 'SELECT sum(length(data)) FROM sagabox.part')" 5000000
    assert_equal "$(sql 'SELECT count(*) FROM sagabox.token')$(find scratch -type f)" 0
    sql 'DELETE FROM sagabox.part WHERE seq = 3'
    run -1 mbox-ctl verify
    assert_output --partial 'parts of the blob'

    mbox-put -q -t order big
    sql 'DELETE FROM sagabox.part'
    sub 1 order --ack
    assert_stderr 'parts of a body are missing'
    assert_needs_attention 2@order
}

@test "the parts that were sent for an input which turns out damaged are replaced or removed" {
    mbox-sub big --declare
    yes "$(printf %0999d 0)" | head -n 3000 | gzip | head -c -9 >cut.gz
    seq -f %0999.0f 600 >whole
    run -1 mbox-put -q -t big --unpack --split lines cut.gz whole
    mbox-sub big --ack --body | cmp - whole
    assert_equal "$(sql 'SELECT sum(length(data)) FROM sagabox.part')" \
        $((600 * 999 + $(wc -c <cut.gz)))
    mbox-ctl verify
}

@test "a box moves from SQLite to PostgreSQL and back, with its waiting instances" {
    printf '%s\n' 'flow f' 'receive m = f' "shell 'true'" "undo shell 'true'" \
        'receive r = reply by .to = $m.id' 'publish done $m.id' >f.flow
    head -c 3000000 /dev/urandom >big
    export SAGABOX=first
    scope-run --declare f.flow
    mbox-sub 'done' --declare
    mbox-put -q -t large big
    put_lines f '{"id":1}' '{"id":2}' '{"id":3}'
    scope-run
    local id=0 box
    for box in "$OWN_BOX" last; do
        mbox-ctl backup "$((++id)).tar"
        SAGABOX=$box
        mbox-ctl restore "$id.tar"
        mbox-ctl unpause --all
        put_lines reply "{\"to\":$id}"
        scope-run -q
        run -0 mbox-ctl verify
    done
    assert_state completed completed waiting
    assert_pending 'done' 1 2
    mbox-sub large -- cmp big
    assert_equal "$(mbox-ls subs --json | jq 'select(.name == "large") | .ready + .retrying')" 0
}

@test "a put whose answer is lost finds out that it was committed" {
    mbox-sub order --declare
    # With a standby that never answers, a commit is made and then waits.
    sql "ALTER SYSTEM SET synchronous_standby_names = 'absent'"
    stop_postgres
    start_postgres
    background mbox-put -t order <<<a >news
    eventually has_backend "wait_event = 'SyncRep'"
    cut_connections
    sql 'ALTER SYSTEM RESET synchronous_standby_names' 'SELECT pg_reload_conf()'
    assert_exits 0 $!
    assert_equal "$(jq .id news)" 1
    assert_pending order a
}

@test "or that it was not, even after a crash; and says so if it cannot ask" {
    mbox-sub order --declare
    gate DEFERRED
    background mbox-put -t order <<<a >news 2>log
    eventually has_backend "wait_event = 'PgSleep'"
    kill -STOP $!
    crash_postgres
    start_postgres
    # These take the id that the lost transaction had, and commit.
    sql 'SELECT pg_current_xact_id()'{,,,}
    kill -CONT $!
    assert_exits 75 $!
    grep -q 'the connection was lost: ' log

    SAGABOX_TIMEOUT=3s background mbox-put -t order <<<b >>news 2>log
    eventually has_backend "wait_event = 'PgSleep'"
    crash_postgres
    assert_exits 75 $!
    grep -q 'cannot say whether that happened' log
    start_postgres
    assert_file news
    assert_pending order
}

@test "a process that stalls with the write lock loses it, and commits nothing" {
    export SAGABOX_TIMEOUT=3s
    mbox-sub order --declare
    gate IMMEDIATE
    background mbox-put -t order <<<stalled
    eventually has_backend "wait_event = 'PgSleep'"
    kill -STOP $!
    open_gate
    put_lines order other
    kill -CONT $!
    assert_exits 75 $!
    assert_pending order other
}

@test "so does one that the server would wait for without end" {
    mbox-sub order --declare
    mkfifo statements
    background psql -qX "$OWN_BOX" -f statements
    exec 5>statements
    echo 'BEGIN; SELECT pg_advisory_xact_lock(1398892385, 0);' >&5
    is_locked() { [[ $(sql "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'") ]]; }
    eventually is_locked
    SAGABOX_TIMEOUT=3s put_lines order a
    exec 5>&-
    assert_pending order a
}

@test "a run that loses its connection stops its command and exits 75; the repeat has its key" {
    hanging_handler
    put_lines order a
    background mbox-sub order -- ./handler
    eventually test -s keys
    cut_connections
    assert_exits 75 $!
    is_gone "$(<pids)"
    touch go
    on elsewhere mbox-sub order -- ./handler
    has_lines keys 2
    assert_equal "$(uniq keys | wc -l)" 1
    assert_pending order
}

@test "so does a script, and under --once another host leaves the work in doubt" {
    hanging_handler
    background scope-run job -- ./handler
    local script=$!
    mbox-send out --to exec:./handler --once --declare
    put_lines out a
    background mbox-send
    eventually has_lines keys 2
    cut_connections
    assert_exits 75 $script
    assert_exits 75 $!
    is_gone "$(head -n 1 pids)" && is_gone "$(tail -n 1 pids)"
    run -1 on elsewhere mbox-send out --to exec:./handler
    has_lines keys 2
    assert_stuck 'select(.in == "out") | .reason[:8]' 'in doubt'
}

@test "under --follow the tools outlast a crash of the server" {
    hanging_handler
    printf '%s\n' 'flow f' 'receive m = f' 'run ./handler' 'publish order $m' >f.flow
    mkdir in
    mbox-sub order --declare
    mbox-send out --to file:out/ --declare
    background mbox-put -q -f -t f --spool in --settle 0
    background scope-run -q -f f.flow
    background mbox-send -q -f
    background mbox-sub order -f --max 2 -- mbox-put -t out
    echo 1 >in/.1 && mv in/.1 in/1
    eventually test -s keys
    all_have_started() { [[ $(sql 'SELECT count(*) FROM sagabox.token') == 3 ]]; }
    eventually all_have_started
    crash_postgres
    eventually is_gone "$(head -n 1 pids)"
    start_postgres
    touch go
    echo 2 >in/.2 && mv in/.2 in/2
    assert_exits 0 $!
    has_both() { [[ $(cat out/* | sort | xargs) == '1 2' ]]; }
    eventually has_both
    run -0 poison-check
    run -0 mbox-ctl verify
}

# signal_server SIGNAL: to the server and all its processes.
signal_server() {
    local server
    touch frozen
    read -r server <"$SERVERS/postgres/data/postmaster.pid"
    kill "-$1" "$server"
    # shellcheck disable=SC2046
    kill "-$1" $(<"/proc/$server/task/$server/children") 2>/dev/null || true
}

@test "a run gives up on a frozen server, and stops its commands" {
    put_lines order quick slow
    handler <<<'echo $$ >>"pid-$body"; await "go-$body"'
    SAGABOX_TIMEOUT=3s background mbox-sub order -j 2 -- ./handler 2>log
    eventually test -s pid-quick -a -s pid-slow
    signal_server STOP
    touch go-quick
    assert_exits 75 $!
    grep -q 'the server has not answered' log
    is_gone "$(<pid-slow)"
}

@test "while it waits for a frozen server it says so, keeps its time-outs, and obeys signals" {
    put_lines order quick slow
    handler <<<'echo $$ >>"pid-$body"; await "go-$body"'
    SAGABOX_TIMEOUT=10m background mbox-sub order -j 2 --timeout 2s -- ./handler 2>log
    eventually test -s pid-quick -a -s pid-slow
    signal_server STOP
    touch go-quick
    eventually is_gone "$(<pid-slow)"
    eventually grep -q 'waiting for the server' log
    kill -TERM $!
    kill -HUP $!
    assert_exits 75 $!
}

@test "a put waits for a server that is only slow, and gives up once that freezes" {
    mbox-sub order --declare
    gate IMMEDIATE
    SAGABOX_TIMEOUT=3s background mbox-put -t order <<<a 2>log
    eventually grep -q 'waiting for the server to answer' log
    signal_server STOP
    assert_exits 75 $!
    grep -q 'the server has not answered' log
}
