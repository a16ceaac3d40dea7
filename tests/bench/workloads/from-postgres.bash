# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# An outbox table in PostgreSQL. Linear is a ratio of 1.
. "$bench/rows.bash"
use_database postgres
