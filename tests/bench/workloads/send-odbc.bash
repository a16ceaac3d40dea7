# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A row for each message, in MariaDB, beside a bare ODBC client.
. "$bench/inserts.bash"
. "$bench/odbc.bash"

yardstick() {
    bare_odbc insert "$n"
}
