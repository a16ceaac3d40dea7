# shellcheck shell=bash
# For the tests of what only a PostgreSQL box does. They stop their server, so each file has its own.

load "${BASH_SOURCE[0]%/*}/helper"
load "${BASH_SOURCE[0]%/*}/delivery"
load "${BASH_SOURCE[0]%/*}/servers"

# teardown_file cannot see a folder that a test makes, and would leave that test's server running.
setup_file() {
    servers_folder
}

teardown_file() {
    stop_servers
}

# sql STATEMENT...: as the superuser, in the box's database.
sql() {
    psql -qAtX -v ON_ERROR_STOP=1 "$OWN_BOX" "${@/#/--command=}"
}

own_box() {
    directory_scratch_box
    postgres_box "${POSTGRES%/*}"
    OWN_BOX=$SAGABOX
}

# has_backend CONDITION: of a tool's connection, in pg_stat_activity.
has_backend() {
    [[ $(sql "SELECT 1 FROM pg_stat_activity WHERE application_name = 'sagabox' AND $1") ]]
}

cut_connections() {
    sql "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity
         WHERE application_name = 'sagabox'" >/dev/null
}

crash_postgres() {
    postgres_tool pg_ctl -s -D "$SERVERS/postgres/data" -m immediate stop
}

# as_host HOST COMMAND...: with that name and scratch folder, in place of this shell.
as_host() {
    SAGABOX_HOST=$1 SAGABOX_SCRATCH=$BATS_TEST_TMPDIR/scratch-$1 exec "${@:2}"
}

on() {
    (as_host "$@")
}

# hanging_handler: a ./handler that notes its key and process id, and waits for the file `go`.
# shellcheck disable=SC2016
hanging_handler() {
    handler <<<'echo $$ >>pids; echo "$SAGABOX_KEY" >>keys; await go'
}
