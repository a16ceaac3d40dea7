# shellcheck shell=bash
# Loaded by every test file: the tools on PATH, and a scratch folder and box for each test.

bats_require_minimum_version 1.5.0
export BATS_LIB_PATH=${BATS_LIB_PATH:-/usr/lib/bats}:/usr/lib/bats:/usr/local/lib/bats
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=$(cd "$ROOT" && realpath -m "${BUILD:-build}")
PATH=$BUILD/bin:$PATH
load "$ROOT/share/bats/sagabox.bash"

# With TEST_POSTGRES, a server's URL with no path, each test's box is a new database there.
eval "directory_$(declare -f scratch_box)"
scratch_box() {
    directory_scratch_box || return
    [[ -z ${TEST_POSTGRES:-} ]] || postgres_box "$TEST_POSTGRES"
}

# postgres_box SERVER: a file's tests run one at a time, so each replaces the last one's database.
postgres_box() {
    local name=${BATS_TEST_FILENAME##*/}
    export SAGABOX=$1/${name//[^a-z]/_} SAGABOX_SCRATCH=$PWD/scratch
    copy_database template0 "${SAGABOX##*/}"
}

# The box's name in news and envelopes.
box_name() {
    if [[ $SAGABOX == *://* ]]; then echo "$SAGABOX"; else realpath "$SAGABOX"; fi
}

# The system call by which SQLite syncs, which depends on how the library was built.
sqlite_sync() {
    local library
    library=$(ldd "$BUILD/libexec/sagabox/sqlite" 2>&1 | awk '/libsqlite3.* => / { print $3 }')
    if [[ -f $library ]] && ! grep -q fdatasync "$library"; then echo fsync; else echo fdatasync; fi
}

# commit_call SQLITE-CALL: the system call at which a test can kill a tool around each commit.
commit_call() {
    if [[ $SAGABOX == *://* ]]; then echo sendto; else echo "$1"; fi
}

# assert_box_lacks TEXT: it is nowhere in what the box stores.
assert_box_lacks() {
    if [[ $SAGABOX == *://* ]]; then
        PGOPTIONS=-cbytea_output=escape "$(pg_config --bindir)/pg_dump" -f dumped "$SAGABOX"
        run -1 grep -a -e "$1" dumped
    else
        run -1 grep -r -a -e "$1" "$SAGABOX"
    fi
}

# The tokens and staged puts that processes have left.
leftovers() {
    find box/run scratch/*/run -mindepth 1 2>/dev/null || true
}

# save_box, then rewind_box: puts the box back as it was. No process may have it open.
save_box() {
    if [[ $SAGABOX == *://* ]]; then copy_database "${SAGABOX##*/}"{,_saved}; else cp -a box saved; fi
}

rewind_box() {
    rm -rf box scratch
    if [[ $SAGABOX == *://* ]]; then copy_database "${SAGABOX##*/}"{_saved,}; else cp -a saved box; fi
}

# copy_database FROM TO
copy_database() {
    psql -qX "${SAGABOX%/*}/postgres" -c 'SET client_min_messages = error' \
        -c "DROP DATABASE IF EXISTS $2 WITH (FORCE)" \
        -c "CREATE DATABASE $2 TEMPLATE $1 STRATEGY file_copy"
}

# For a test of SQLite's own files.
skip_if_postgres() {
    [[ -z ${TEST_POSTGRES:-} ]] || skip "the box is not a directory"
}

setup() {
    scratch_box
}

teardown() {
    stop_background
}

# script NAME: writes stdin as an executable shell script.
script() {
    { echo '#!/bin/sh'; cat; } >"$1"
    chmod +x "$1"
}

# has_lines FILE COUNT
has_lines() {
    [[ -f $1 ]] && (($(wc -l <"$1") == $2))
}

# assert_file FILE LINE...: it holds exactly these lines.
assert_file() {
    assert_equal "$(cat "$1")" "$(printf '%s\n' "${@:2}")"
}

# assert_stderr TEXT: the last `run --separate-stderr` said this.
assert_stderr() {
    # shellcheck disable=SC2154
    [[ $stderr == *"$1"* ]] || fail "stderr lacks '$1': $stderr"
}

# capped COMMAND...: runs it in 64 MB of address space, besides ICU's tables if SQLite maps them.
capped() {
    local room=65536
    [[ $(ldd "$BUILD/libexec/sagabox/sqlite" 2>&1) != *libicudata* ]] || room=$((room + 45056))
    (ulimit -v $room && exec "$@")
}

skip_if_sanitized() {
    [[ -z ${SANITIZE:-} ]] || skip "the sanitizers need more address space"
}

# traced STRACE-ARG... COMMAND...: the leak checker cannot work under a tracer.
traced() {
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 strace -qq -o trace "$@"
}

# need_samples SET: sets $samples to that folder of public sample files, or skips the test.
need_samples() {
    samples=${SAMPLES:-$ROOT/../shared/data}/$1
    [[ -d $samples ]] || skip "no $1 samples; SAMPLES names their folder"
}
