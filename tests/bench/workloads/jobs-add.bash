# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Jobs from a file into a flow.
. "$bench/jobs.bash"
size=200000
peers=("jobs graphile add $size")

prepare() {
    prepare_jobs
}

work() {
    add_jobs
}

verify() {
    verify_added
}
