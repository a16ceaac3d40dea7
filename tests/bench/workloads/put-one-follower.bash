# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One put for each process, beside a follower.
. "$bench/workloads/put-one.bash"
follower=yes
