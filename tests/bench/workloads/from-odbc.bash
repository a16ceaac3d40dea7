# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# An outbox table in MariaDB, beside a bare ODBC client.
. "$bench/rows.bash"
. "$bench/odbc.bash"
for ((i = 1; i <= runs; i++)); do fill_table "bare$i" "$(scaled "$size")"; done

yardstick() {
    bare_odbc take taken
}
