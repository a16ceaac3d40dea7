# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Eight loops of one put for each process, beside a follower.
. "$bench/workloads/put-contended.bash"
follower=yes
