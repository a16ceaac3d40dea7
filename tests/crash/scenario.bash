# shellcheck shell=bash
# shellcheck disable=SC2034,SC2153
# What the files in scenarios/ have at hand. Each of them defines:
#
#   prepare   what is there beforehand; it meets no faults, and each try gets a copy of it
#   act       the work in which the fault comes; two of them may run at once
#   recover   what a user would do next, by default act again; it may be interrupted and repeated
#   check     what must be true in the end
#
# One may also set SERVER to http, sshd, postgres, mariadb or rabbitmq, and call only_modes or
# without_modes. What it needs in a server that cannot be rewound, it makes in before_try.
#
# The current directory is the disk. $WORLD is everything else, which a power cut leaves alone.
# $RETRY is for --retry: it is 0 where the fault must cost no attempt. $TRY numbers the try.

before_try() {
    :
}

recover() {
    act
}

# only_modes MODE...: the others mean nothing here.
only_modes() {
    local mode kept=
    for mode; do [[ " $MODES " != *" $mode "* ]] || kept+=" $mode"; done
    MODES=$kept
}

without_modes() {
    local mode
    MODES=" $MODES "
    for mode; do MODES=${MODES/ $mode / }; done
}

# attention: what may need a person in the end, as poison-check says it.
attention() {
    poison-check || same 'needing attention' 'the above' nothing
}

# stuck REF...: in its place, where exactly these do.
stuck() {
    same stuck "$(poison-check --json | sed -E 's/.*"ref":"([^"]*).*/\1/' | sort -u)" "$@"
}

# same WHAT FOUND LINE...
same() {
    local IFS=$'\n'
    [[ $2 == "${*:3}" ]] || { printf '%s\n' "$1: expected" "${*:3}" 'but found' "$2" && exit 1; }
}

# until_acknowledged COMMAND...: a client, which never repeats what has succeeded once.
until_acknowledged() {
    [[ -e $WORLD/acknowledged ]] || { "$@" && : >"$WORLD/acknowledged"; }
}

# with_committer COMMAND...: runs it beside a committer, unless a fault has ended that.
with_committer() {
    local lifeline pid status tries
    exec {lifeline}> >(exec "$BUILD/libexec/sagabox/committer")
    pid=$!
    for ((tries = 0; tries < 200; tries++)); do
        if [[ -S $SAGABOX/run/socket.$EUID ]] || ! kill -0 $pid 2>/dev/null; then break; fi
        sleep 0.005
    done
    "$@" {lifeline}>&-
    status=$?
    exec {lifeline}>&-
    wait $pid
    return $status
}

# pending NAME BODY...
pending() {
    same "pending on $1" "$(mbox-sub "$1" --peek --body || echo failed)" "${@:2}"
}

# pending_in_any_order NAME BODY...
pending_in_any_order() {
    same "pending on $1" "$(mbox-sub "$1" --peek --body | sort)" "${@:2}"
}

# sql STATEMENTS: in the user's database, whose URL is $DATABASE.
sql() {
    case $DATABASE in
    sqlite:*) sqlite3 "${DATABASE#sqlite:}" "$1" ;;
    odbc:*) mariadb_sql "$1" "${database:-}" ;;
    *) "$SERVERS/psql" -XqAt "$DATABASE" -c "$1" ;;
    esac
}

# like SCENARIO: this one is that one, but for what it then changes.
like() {
    # shellcheck disable=SC1090
    source "${BASH_SOURCE[0]%/*}/scenarios/$1.bash"
}

# A box whose disk is the server's, which neither fails nor loses power.
postgres_box() {
    SERVER=postgres SAGABOX=$DATABASE SAGABOX_SCRATCH=$WORLD/scratch
    only_modes kill race hangup
}

# The user's database is MariaDB, which ODBC reaches.
mariadb_database() {
    SERVER=mariadb DATABASE="${MARIADB:-};DATABASE=${database:-}"
    only_modes kill race bystander hangup cut-bytes eio-cut
}

# holds DIRECTORY FILE...: exactly these, hidden ones included.
holds() {
    same "files in $1" "$(find "$1" -type f -printf '%P\n' | sort)" "${@:2}"
}

# orders ID...: puts them.
orders() {
    printf '{"id":%d}\n' "$@" | mbox-put -q -t order --split json
}

# take DIRECTORY: a reader takes the files away, so that a second delivery would meet no obstacle.
take() {
    local file
    for file in "$1"/*; do
        [[ -f $file ]] || continue
        echo "${file##*/} $("${2:-cat}" <"$file")" >>"$WORLD/taken"
        sync "$1"
        rm "$file"
        sync "$1"
    done
}

# taken LINE...: the name and content of each file that was taken, in any order.
taken() {
    same taken "$(sort "$WORLD/taken")" "$@"
}

# effects NAME...: `effect NAME` ran in this order. A repeat came at once, and with the same key.
effects() {
    same effects "$(uniq "$WORLD/effects" | cut -d ' ' -f 1)" "$@"
    # One death repeats only the one that was running.
    [[ ${MODES:-} != @(kill|cut) ]] ||
        same 'more than one repeat' "$(($(wc -l <"$WORLD/effects") > $# + 1))" 0
    distinct_keys "$#"
}

# effects_in_any_order NAME...
effects_in_any_order() {
    same effects "$(sort -u "$WORLD/effects" | cut -d ' ' -f 1)" "$@"
    distinct_keys "$#"
}

distinct_keys() {
    same 'distinct keys' "$(awk '!seen[$2]++ { count++ } END { print count }' "$WORLD/effects")" "$1"
}

# states STATE...: of all instances.
states() {
    same states "$(mbox-ls instances --json | sed -E 's/.*"state":"([a-z]*).*/\1/')" "$@"
}

# flow NAME: deploys stdin, in which RETRY stands for the options of a step.
flow() {
    sed "s/RETRY/--retry $RETRY --retry-delay 0/" >"$1.flow"
    scope-run --declare "$1.flow"
}

# drain TOOL [ARG...]: runs it until no retry is pending.
drain() {
    "$1" --wait --fast-forward "${@:2}"
}

# For the storm and the soak, which bring about their own faults: a disk and a world until exit.
scratch_world() {
    WORLD=$(mktemp -d) && mkdir "$WORLD/disk" && cd "$WORLD/disk" || exit
    trap 'rm -rf "$WORLD"' EXIT
    unset "${!SAGABOX_@}"
    export SAGABOX=$PWD/box LC_ALL=C
    exec </dev/null
}
