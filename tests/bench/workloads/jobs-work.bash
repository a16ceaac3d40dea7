# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Jobs worked off in any order. The peak memory leaves the worker out.
. "$bench/jobs.bash"
size=200000
peers=("jobs graphile work $size")

prepare() {
    prepare_added_jobs
}

work() {
    work_jobs
}

verify() {
    verify_worked
}
