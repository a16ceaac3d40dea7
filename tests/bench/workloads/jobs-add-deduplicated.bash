# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Jobs with a put key each. Afterwards a tenth of them come again, which must add none.
. "$bench/jobs.bash"
size=200000 put_options=(--key-from .id)
peers=("jobs graphile add-dedupe $size")

prepare() {
    prepare_jobs
}

work() {
    add_jobs
}

verify() {
    head -n $((n / 10)) lines | mbox-put -q -t job --split lines "${put_options[@]}"
    verify_added
}
