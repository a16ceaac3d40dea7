# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A command for each message, two at a time.
. "$bench/lines.bash"
size=10000
peers=('queue beanstalkd exec-drain 3000')

prepare() {
    mbox-sub order --declare
    make_lines "$n" | mbox-put -q -t order --split lines
}

work() {
    measured mbox-sub order -j 2 -- /bin/true
}

verify() {
    expect 'messages left' "$(mbox-sub order --peek | wc -l)" 0
    [[ $mode == timed ]] || expect commands "$(grep -c 'execve("/bin/true' calls.mbox-sub)" "$n"
}
