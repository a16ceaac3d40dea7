# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads that need the tests' servers, or a database.
# shellcheck source=../lib/servers.bash
. "$bench/../lib/servers.bash"
# shellcheck source=../lib/mariadb.bash
. "$bench/../lib/mariadb.bash"
servers_folder
trap stop_servers EXIT

# use_database KIND: sets $db. Each kind syncs as it would in earnest.
use_database() {
    case $1 in
    sqlite) db=sqlite:user.db ;;
    postgres) POSTGRES_FSYNC=on start_postgres >&2 && db=$POSTGRES ;;
    mariadb) start_mariadb --innodb-log-file-size=96M >&2 && db=$MARIADB ;;
    esac
}

sql() {
    case $db in
    sqlite:*) sqlite3 user.db "$1" ;;
    odbc:*) mariadb_sql "SET max_recursive_iterations = 1e9 DIV 1; $1" ;;
    *) PGOPTIONS=-cclient_min_messages=error "$SERVERS/psql" -XqAt -c "$1" "$db" ;;
    esac
}

empty_table() {
    [[ $db != sqlite:* ]] || sql 'PRAGMA journal_mode = WAL' >/dev/null
    sql 'DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS sagabox_keys;
        CREATE TABLE t (id BIGINT PRIMARY KEY, payload TEXT)'
}
