# shellcheck shell=bash disable=SC2016,SC2154,SC2034
# For tests that run against several kinds of database. $db is its URL, and $kind is sqlite or
# postgres, or else mariadb or psqlodbc, which ODBC reaches.

load "${BASH_SOURCE[0]%/*}/delivery"
load "${BASH_SOURCE[0]%/*}/servers"
load "${BASH_SOURCE[0]%/*}/mariadb"

setup_file() {
    start_postgres
}

teardown_file() {
    stop_servers
}

# for_kinds KINDS FUNCTION: runs it for each, with an empty database in a folder and box of its own.
for_kinds() {
    for kind in $1; do
        echo "with $kind:"
        use_database "$kind"
        "${@:2}"
    done
}

for_both() {
    for_kinds 'sqlite postgres' "$@"
}

for_odbc() {
    for_kinds 'mariadb psqlodbc' "$@"
}

use_database() {
    kind=$1
    mkdir "$BATS_TEST_TMPDIR/$kind"
    cd "$BATS_TEST_TMPDIR/$kind" || return
    export SAGABOX=$PWD/box
    [[ -z ${TEST_POSTGRES:-} ]] || postgres_box "$TEST_POSTGRES"
    if [[ $kind == sqlite ]]; then
        db=sqlite:$PWD/user.db
        sql 'PRAGMA journal_mode = WAL' >/dev/null
    elif [[ $kind == mariadb ]]; then
        start_mariadb
        db=$MARIADB
        sql 'DROP DATABASE test; CREATE DATABASE test'
    else
        [[ -f $SERVERS/postgres/data/postmaster.pid ]] || start_postgres
        db=$POSTGRES
        [[ $kind == postgres ]] || { postgres_dsn && db=$POSTGRES_ODBC; }
        sql 'DROP SCHEMA public CASCADE; CREATE SCHEMA public'
    fi
    sql 'CREATE TABLE t (id BIGINT CHECK (id > 0), note TEXT)'
}

# sql TEXT: prints rows as a|b.
sql() {
    if [[ $kind == sqlite ]]; then
        sqlite3 -bail -cmd '.timeout 20000' "${db#sqlite:}" "$1"
    elif [[ $kind == mariadb ]]; then
        mariadb_sql "$1"
    else
        PGOPTIONS=-cclient_min_messages=error "$SERVERS/psql" -XqAt -v ON_ERROR_STOP=1 -c "$1" \
            "${db/#odbc:*/$POSTGRES}"
    fi
}

# assert_sql QUERY ROW...
assert_sql() {
    assert_equal "$(sql "$1")" "$(printf '%s\n' "${@:2}")"
}

assert_ids() {
    assert_sql 'SELECT id FROM t ORDER BY id' "$@"
}

# put_ids TYPE ID...
put_ids() {
    printf '{"id":%s}\n' "${@:2}" | mbox-put -q -t "$1" --split lines
}

# hold_open SQL...: runs it in a transaction, which stays open until let_commit.
hold_open() {
    mkfifo script
    exec 8<>script
    if [[ $kind == sqlite ]]; then
        background sh -c 'exec sqlite3 user.db <script' >said 8>&-
    elif [[ $kind == mariadb ]]; then
        background sh -c 'exec mariadb --no-defaults -nNB -u root -S "$0" test <script' \
            "$SERVERS/mariadb/socket" >said 8>&-
    else
        background "$SERVERS/psql" -XqAt -f script "${db/#odbc:*/$POSTGRES}" >said 8>&-
    fi
    holder=$!
    echo "BEGIN; $* SELECT 1;" >&8
    eventually has_lines said 1
}

# let_commit [SQL]
let_commit() {
    echo "${1:-} COMMIT;" >&8
    exec 8>&-
    assert_exits 0 "$holder"
}

take_down() {
    if [[ $kind == sqlite ]]; then mv user.db away.db; else "stop_${kind/psqlodbc/postgres}"; fi
}

bring_up() {
    if [[ $kind == sqlite ]]; then mv away.db user.db; else "start_${kind/psqlodbc/postgres}"; fi
}

# at_every_kill CALLS RESET CHECK COMMAND...: for each of the system calls and each N, runs RESET,
# then COMMAND with every process killed at its Nth such call, then CHECK.
at_every_kill() {
    local call n kills=0
    save_box
    for call in $1; do
        for ((n = 1; ; n++, kills++)); do
            rewind_box
            "$2"
            { traced -o trace -f -e "trace=$call" -e "inject=$call:signal=KILL:when=$n" "${@:4}"; } \
                >/dev/null 2>log || true
            "$3" || fail "killed at $call $n: $(cat log)"
            grep -q 'killed by SIGKILL' trace || break
        done
    done
    assert [ "$kills" -gt 5 ]
}

# The calls after which each kind of database may have changed, or the box. A kill between two of
# them is a kill at the second.
telling_calls() {
    [[ -z ${TEST_POSTGRES:-} ]] || local KILL_AT=${KILL_AT:-sendto}
    echo "${KILL_AT:-$(sqlite_sync) write $([[ $kind == sqlite ]] || echo sendto recvfrom)}"
}

# cut_commit before|after [refuse]: sets $relayed to the URL of a relay to the server, which cuts
# the connection as the first COMMIT goes by, and may then refuse others until `mended` exists.
cut_commit() {
    local server=$SERVERS/postgres/.s.PGSQL.5432 socket=$PWD/relay/.s.PGSQL.5432
    [[ $kind != mariadb ]] || server=$SERVERS/mariadb/socket
    mkdir relay
    background node -e 'const net = require("net"), [to, at, when, more] = process.argv.slice(1);
        let cut = false, written = false;
        net.createServer((near) => {
            const far = net.connect(to);
            let last = false;
            near.on("error", () => {}).on("close", () => far.end());
            if (cut && more && !require("fs").existsSync("mended")) near.destroy();
            far.on("data", (bytes) => (last ? near.destroy() : near.write(bytes)));
            near.on("data", (bytes) => {
                written ||= bytes.includes("INSERT INTO t");
                if (!cut && written && bytes.includes("COMMIT")) cut = last = true;
                last && when === "before" ? near.destroy() : far.write(bytes);
            });
        }).listen(at)' "$server" relay/.s.PGSQL.5432 "$@"
    eventually test -S relay/.s.PGSQL.5432
    case $kind in
    mariadb) relayed="$db;SOCKET=$socket;SERVER=localhost" ;;
    psqlodbc) relayed="$db;Servername=$PWD/relay" ;;
    *) relayed="postgres://tester@/postgres?host=$PWD/relay" ;;
    esac
}
