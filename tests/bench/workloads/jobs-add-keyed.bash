# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Jobs into a convoy, with a key for each.
. "$bench/jobs.bash"
size=50000 keys=$size peer_figure=.add_per_second
peers=("jobs graphile work-many $size")

prepare() {
    prepare_jobs
}

work() {
    add_jobs
}

verify() {
    verify_added
}
