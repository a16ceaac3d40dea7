# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A look-up by key among many messages, which must take at most twice as long as among one.
. "$bench/growth.bash"
size=10000000 tools=(mbox-ls mbox-trace)

fill() {
    mbox-sub order --declare
    seq -f '{"id":%.0f}' "$1" | mbox-put -q -t order --split lines --key-from .id
    mbox-sub order --ack --body >/dev/null
    echo "@key == $((($1 + 1) / 2))" >ref
}

time_on() {
    local start arguments=(-b "$1/box" --where "$(<"$1/ref")")
    [[ $2 == mbox-trace ]] || arguments+=(messages)
    start=$EPOCHREALTIME
    "$2" "${arguments[@]}" >"$1/found"
    milliseconds_since "$start" >>"$1/$2"
    [[ -s $1/found ]]
}
