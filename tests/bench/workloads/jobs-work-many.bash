# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Jobs worked off by a convoy with a key for each.
. "$bench/jobs.bash"
size=50000 keys=$size
peers=("jobs graphile work-many $size")

prepare() {
    prepare_added_jobs
}

work() {
    work_jobs
}

verify() {
    verify_worked
}
