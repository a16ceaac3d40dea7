# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Eight loops of one put for each process.
. "$bench/puts.bash"
size=1600 loops=8
peers=('queue beanstalkd put-contended 1600' 'queue sqlite3 put-contended 1600')
