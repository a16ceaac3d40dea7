# shellcheck shell=bash
# shellcheck disable=SC2034
# As flow-read-sqlite, with a server.

SERVER=postgres
only_modes kill race bystander hangup cut-bytes eio-cut
like flow-read-sqlite
