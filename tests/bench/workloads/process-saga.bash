# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Sagas with a process for each step.
. "$bench/saga.bash"
size=3000
peers=('saga dbos saga-exec 1000' 'saga restate saga-exec 1000')

prepare() {
    prepare_saga process.flow
}

count_step() {
    grep -c "execve(.*, \"$1\"\]" calls.scope-run
}

verify() {
    verify_instances completed
    [[ $mode == counted ]] || return 0
    expect steps "$(for step in reserve charge ship refund release; do count_step $step; done | xargs)" \
        "$n $n $n $failures $failures"
}
