# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# The longest that a lone put takes while waiting instances move to a new version.
. "$bench/under-way.bash"
. "$bench/migration.bash"

large_work() {
    measured mbox-ctl migrate -q order
}
