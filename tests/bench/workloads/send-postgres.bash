# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A row for each message, in PostgreSQL. Linear is a ratio of 1.
. "$bench/ports.bash"
. "$bench/servers.bash"
use_database postgres
size=100000 baseline=10000

declare_port() {
    empty_table
    mbox-send "$@" --to "$db" --sql 'INSERT INTO t VALUES (:id, :payload)'
}

count_delivered() {
    sql 'SELECT count(*) FROM t'
}
