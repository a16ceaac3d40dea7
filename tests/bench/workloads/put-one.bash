# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One put for each process.
. "$bench/puts.bash"
size=1000 loops=1
peers=('queue beanstalkd put-one 1000' 'queue sqlite3 put-one 1000')
