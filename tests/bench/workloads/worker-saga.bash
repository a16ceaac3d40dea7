# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Sagas whose steps are in a long-lived Node.js process. The peak memory leaves that process out.
. "$bench/saga.bash"
size=50000
peers=('saga restate saga-inproc 5000')

prepare() {
    prepare_saga worker.flow
    cp "$bench/worker.mjs" .
}

verify() {
    verify_instances completed
    expect steps "$(<counts)" "$n $n $n $failures $failures"
    mv runner-peak peak.scope-run
}
