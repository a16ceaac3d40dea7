# shellcheck shell=bash
# A real MariaDB on loopback, and a private odbc.ini. Load servers.bash too: stop_servers stops it.

# add_dsn NAME SETTING...: adds a data source to the private odbc.ini, unless it is there.
add_dsn() {
    export ODBCINI=$SERVERS/odbc.ini
    grep -qsxF "[$1]" "$ODBCINI" || printf '%s\n' "[$1]" "${@:2}" >>"$ODBCINI"
}

# start_mariadb [OPTION...]: sets $MARIADB to an odbc: address for the database `test`, and
# $MARIADB_PORT. The user `root` needs no password. Its process id is in $SERVERS/mariadb.pid.
start_mariadb() {
    servers_folder
    local home=$SERVERS/mariadb
    local options=(--no-defaults --datadir="$home/data" --tmpdir="$home" --user="$(id -un)"
        --innodb-log-file-size=16M --innodb-use-native-aio=0 --skip-name-resolve
        --character-set-server=utf8mb4)
    if [[ ! -d $home ]]; then
        mkdir "$home"
        mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --force \
            --debug-no-sync >"$home/log" 2>&1 || { cat "$home/log" >&2 && return 1; }
        node -e 'const server = require("net").createServer().listen(0, "127.0.0.1", () => {
            console.log(String(server.address().port)); server.close() })' >"$home/port"
    fi
    MARIADB_PORT=$(<"$home/port")
    export MARIADB=odbc:mariadb MARIADB_PORT
    add_dsn mariadb 'Driver = MariaDB Unicode' 'Server = 127.0.0.1' "Port = $MARIADB_PORT" \
        'User = root' 'Database = test'
    [[ ! -f $SERVERS/mariadb.pid ]] || return 0
    /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$MARIADB_PORT" \
        --socket="$home/socket" --pid-file="$home/pid" "$@" \
        </dev/null >>"$home/log" 2>&1 3>&- &
    echo $! >"$SERVERS/mariadb.pid"
    until mariadb_sql 'SELECT 1' >/dev/null 2>&1; do
        kill -0 "$(<"$SERVERS/mariadb.pid")" || { cat "$home/log" >&2 && return 1; }
        sleep 0.05
    done
}

stop_mariadb() {
    stop_server mariadb
}

# crash_mariadb: kills it. start_mariadb then recovers its data.
crash_mariadb() {
    local pid
    pid=$(<"$SERVERS/mariadb.pid")
    rm "$SERVERS/mariadb.pid"
    kill -KILL "$pid"
    while grep -qs '^State:.[^Z]' "/proc/$pid"/task/*/status; do sleep 0.01; done
}

# mariadb_sql TEXT [DATABASE]: prints rows as a|b.
mariadb_sql() {
    local rows
    rows=$(mariadb --no-defaults --socket="$SERVERS/mariadb/socket" --user=root --batch --raw \
        --skip-column-names --default-character-set=utf8mb4 -e "$1" "${2:-test}") || return
    [[ -z $rows ]] || printf '%s\n' "${rows//$'\t'/|}"
}

# After start_postgres, this sets $POSTGRES_ODBC to an odbc: address for that server.
postgres_dsn() {
    add_dsn postgres 'Driver = PostgreSQL Unicode' "Servername = $SERVERS/postgres" \
        'Username = tester' 'Database = postgres' 'CommLog = 0'
    export POSTGRES_ODBC=odbc:postgres
}
