# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Jobs worked off in order within each of 10 keys.
. "$bench/jobs.bash"
size=10000 keys=10
peers=("jobs graphile work-few $size")

prepare() {
    prepare_added_jobs
}

work() {
    work_jobs
}

verify() {
    verify_worked
}
