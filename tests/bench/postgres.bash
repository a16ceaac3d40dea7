# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads whose box is in PostgreSQL. The server's syncs are not among those counted.
# shellcheck source=servers.bash
. "$bench/servers.bash"
use_database postgres

empty_postgres_box() {
    sql 'DROP SCHEMA IF EXISTS sagabox CASCADE; CHECKPOINT'
    export SAGABOX=$db SAGABOX_SCRATCH=$PWD/scratch
}
