# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Waiting instances move to a new version. Linear is a ratio of 1.
. "$bench/migration.bash"
baseline=100000

work() {
    measured mbox-ctl migrate -q order
}
