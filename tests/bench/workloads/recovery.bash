# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# From kill -9 of a runner in mid-step to the step's retry.
size=1 unit=ms peer_figure='.seconds * 1000'
peers=('saga restate recovery 1' 'saga dbos recovery 1')

prepare() {
    cat >order.flow <<'END'
flow order
receive order = order
shell 'echo >started; [ $SAGABOX_ATTEMPT = 2 ] || exec sleep 60'
END
    mkfifo started
    echo 1 | mbox-put -q -t order
    scope-run order.flow &
    runner=$!
    read -r <started
}

work() {
    local start=$EPOCHREALTIME
    kill -KILL "$runner"
    wait "$runner" 2>/dev/null || true
    measured scope-run &
    read -r <started
    milliseconds_since "$start" >figure
    wait $!
}

verify() {
    expect state "$(mbox-ls instances --json | jq -r .state)" completed
}
