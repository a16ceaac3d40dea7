# shellcheck shell=bash
# The boxes that release 0.1.0 left in tests/fixtures/format-1, for bats files and crash scenarios.
# A fixture's KIND is directory, postgres, backup, or backup-in-postgres.

FIXTURE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../fixtures/format-1" && pwd)

# The boxes name their flows, commands and destinations by paths under this one.
FIXTURE_SITE=/var/tmp/sagabox-fixture

# unpack_fixture KIND: makes it the box $SAGABOX, and sets the clock. A backup is left for
# restore_fixture.
unpack_fixture() {
    case $1 in
    directory)
        mkdir -m 700 "$SAGABOX"
        tar -C "$SAGABOX" --no-same-owner --strip-components 1 -xf "$FIXTURE/directory.tar.gz" box
        ;;
    postgres)
        mkdir -m 700 "$SAGABOX_SCRATCH"
        tar -C "$SAGABOX_SCRATCH" --no-same-owner --strip-components 1 \
            -xf "$FIXTURE/postgres.tar.gz" scratch
        tar -xOf "$FIXTURE/postgres.tar.gz" box.sql |
            "$(pg_config --bindir)/psql" -qX -1 -v ON_ERROR_STOP=1 -o /dev/null -f - "$SAGABOX"
        ;;
    esac || return
    use_fixture_clock "$1"
}

# A restore tells of the --once deliveries that it suspends.
restore_fixture() {
    exits '[01]' mbox-ctl restore "$FIXTURE/backup.tar.gz"
}

# use_fixture_clock KIND: the tools find that it has only just been made, and on this host.
use_fixture_clock() {
    export SAGABOX_HOST=fixture
    fixture_clock "$(tar -xOf "$(site_archive "$1")" site/made)" 0
}

# fixture_clock MADE MINUTES: the tools' time is that long after MADE, in seconds since 1970.
fixture_clock() {
    printf -v SAGABOX_CLOCK %+ds $(($1 + 1 + $2 * 60 - EPOCHSECONDS))
    export SAGABOX_CLOCK
}

site_archive() {
    echo "$FIXTURE/${1/backup*/directory}.tar.gz"
}

# at_site COMMAND...: runs it in a new site that has the files of job/. There is one site for all
# tests and users, who take turns by a lock on its parent.
at_site() (
    exec 9<"${FIXTURE_SITE%/*}" && flock 9 || exit
    rm -rf "$FIXTURE_SITE" && mkdir -m 700 "$FIXTURE_SITE" || exit
    trap 'rm -rf "$FIXTURE_SITE"' EXIT
    cd "$FIXTURE_SITE" && cp "$FIXTURE"/job/* . || exit
    export LC_ALL=C TZ=UTC SAGABOX_HOST=fixture
    ("$@") 9<&-
)

# run_finish KIND PART...: does those parts of the script `finish`, which fill ./results.
run_finish() {
    mkdir -p results
    # The tools tell of much that is meant to go wrong, so only the end is shown, if they stop.
    at_site finish_at_site "$PWD/results" "$@" 2>finish.log || { tail finish.log >&2 && return 1; }
}

finish_at_site() {
    tar --no-same-owner --strip-components 1 -xf "$(site_archive "$2")" site &&
        "$FIXTURE/finish" "$@"
}

# finish_fixture KIND PART...: the same, and every result must be what the release's was.
# expected/NAME is the directory's result, and expected/NAME.KIND is how that kind's differs.
finish_fixture() {
    local result expected status=0
    run_finish "$@" || return
    for result in results/*; do
        expected=$FIXTURE/expected/${result##*/}
        if [[ -e $expected.$1 ]]; then
            differences "$expected" "$result" | diff -u "$expected.$1" - || status=1
        else
            diff -u "$expected" "$result" || status=1
        fi
    done
    return "$status"
}

# differences FILE FILE: without line numbers, so that an edit to the first need not change them.
differences() {
    diff "$@" | sed '/^[<>]/!d' || true
}

# put_body TYPE BODY [OPTION...]
put_body() {
    printf %s "$2" | mbox-put -q -t "$1" "${@:3}"
}

# exits GLOB COMMAND...: its status must match.
exits() {
    local status=0
    "${@:2}" || status=$?
    # shellcheck disable=SC2053
    [[ $status == $1 ]] || { echo "status $status, and not $1, from: ${*:2}" >&2 && return 1; }
}

# The box knows these two sources by their spelling, so `make` and `finish` share them.
take_rows() {
    mbox-put -q -t note --from sqlite:books.db --sql 'SELECT id FROM outbox WHERE taken = 0' \
        --key-from .id --after 'UPDATE outbox SET taken = taken + 1 WHERE id = :id'
}

# take_remote FOLDER OPTION...
take_remote() {
    local server='sftp://{env("USER")}@127.0.0.1:{env("PORT")}'
    HOME=$SSH_HOME USER=$(id -un) PORT=${SFTP##*:} mbox-put -q -t remote --settle 0 \
        --from "$server$FIXTURE_SITE/remote/$1/" "${@:2}"
}
