#!/usr/bin/env bats
# The manual and the README say what the tools do.
#
# An example is a display (.Dl, .Bd -literal, or fenced) that is under EXAMPLES, or names a tool as
# a command, or is a flow, a script or a bats file. Each is run, or checked if it is a flow, in a
# fresh copy of its page's scene, and every command in it must exit 0. To write one:
#
#   - It may use what manual/scene.sh makes, and manual/PAGE.sh if there is one. Add to those.
#   - A ./program that the scene lacks is a stand-in that copies its stdin to its stdout.
#   - It may follow or wait: manual/prelude.bash cuts that short.
#   - Its URLs are pointed at servers that the test starts. PostgreSQL has the scene's shop.sql.
#   - After a line with a "$ " prompt, lines without one are output.
#   - A comment before it may say `example: status N`, or `example: output` if it is none.
#   - Displays that build on each other are one script: `example: begins`, then `continues`.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/completion
load ../lib/manual
load ../lib/servers
load ../lib/mariadb
load ../lib/rabbitmq

setup_file() {
    servers_folder
}

teardown_file() {
    stop_servers
}

help_options() {
    "$1" --help | sed -nE '/^Examples:/q; s/^  (-.)?[, ]+(--[a-z0-9-]+) .*/\1\n\2/p' |
        grep . | LC_ALL=C sort
}

# page_options PAGE [REGEX]: those that it names, in the lines that match.
page_options() {
    grep -E "${2:-^\.}" "$1" | grep -oE '\bFl [a-zA-Z-][a-z0-9-]*( , -[a-z0-9-]+)*' |
        sed 's/^Fl /-/; s/ , /\n-/g'
}

# assert_within OPTIONS MORE-OPTIONS WHERE
assert_within() {
    local missing
    ! missing=$(grep -vxF -e "$2" <<<"$1") || fail "$3 lacks ${missing//$'\n'/ }"
}

@test "--help, the page and both completions have the same options" {
    local tool common documented offered lines=() lists=()
    common=$(page_options "$ROOT/man/sagabox.7" '^\.It Fl')
    for tool in "${tools[@]}"; do
        offered=$(help_options "$tool")
        documented=$(page_options "$ROOT/man/$tool.1")
        assert_within "$offered" "$documented"$'\n'"$common" "$tool(1)"
        documented=$(page_options "$ROOT/man/$tool.1" '^\.(It|Op) Fl')
        assert_within "$documented" "$offered" "$tool --help"
        assert_equal "$(complete_in_bash "$tool -")" "$offered"
        lines+=("$tool -") lists+=("$offered" .)
    done
    assert_equal "$(complete_in_zsh "${lines[@]}")" "$(printf '%s\n' "${lists[@]}")"
}

# set_stage PAGE: goes into a fresh copy of its scene, always at one path, since a box holds paths.
set_stage() {
    local stage=$BATS_TEST_TMPDIR/stage own scene script
    own=$(realpath -qe "$ROOT/tests/manual/$1.sh") || own=/dev/null
    scene=$BATS_TEST_TMPDIR/scene-${own##*/}
    export SAGABOX=$stage/box HOME=$stage ROOT
    cd "$BATS_TEST_TMPDIR" && rm -rf "$stage" || return
    if [[ -d $scene ]]; then
        cp -a "$scene" "$stage" && cd "$stage" || return
        return
    fi
    mkdir "$stage" && cd "$stage" || return
    for script in "$ROOT/tests/manual/scene.sh" "$own"; do
        sh -e "$script" >/dev/null || return
    done
    cp -a "$stage" "$scene"
}

# localize FILE: prints it with our servers in place of those that it names.
localize() {
    local authority="://[^/ '\"]*" edits=()
    if grep -qE 'https?://' "$1"; then
        start_http >&2 || return
        edits+=(-e "s,https?$authority,$HTTP,g")
    fi
    if grep -q sftp:// "$1"; then
        start_sshd >&2 && cp -R "$SSH_HOME/.ssh" . || return
        edits+=(-e "s,sftp$authority(/~)?,$SFTP$PWD,g")
    fi
    if grep -qE 'amqps?://' "$1"; then
        start_rabbitmq >&2 || return
        edits+=(-e "s,amqps?$authority,$AMQP,g")
    fi
    if grep -qE 'postgres(ql)?://' "$1"; then
        start_postgres >&2 || return
        local name=example$RANDOM$RANDOM
        "$SERVERS/psql" -q "$POSTGRES" -c "create database $name" -c "\\c $name" -f shop.sql >&2
        edits+=(-e "s,postgres(ql)?$authority(/[a-z_]*)?,${POSTGRES%/*}/$name,g")
    fi
    if grep -q odbc: "$1"; then
        start_mariadb >&2 && mariadb_sql 'CREATE OR REPLACE TABLE outbox SELECT 1 id, 9.5 total' || return
        echo "export ODBCINI=$ODBCINI"
        edits+=(-e "s,odbc:[a-z]+,$MARIADB,g")
    fi
    sed -E -e '' "${edits[@]}" "$1"
}

try_example() {
    local name=${1##*/} program
    set_stage "${name%%:*}" || return 99
    cp "$1" "example.${1##*.}"
    [[ $1 == *.flow ]] || localize "$1" >"example.${1##*.}" || return 99
    grep -ohE '(^|[^.])\./[a-z][a-z0-9._-]*' "$1" ./*.flow | while read -r program; do
        [[ -e ${program#*./} ]] || script "${program#*./}" <<<'exec cat'
    done
    case $1 in
    *.flow) scope-run --check example.flow ;;
    *.bats) BATS_LIB_PATH=$ROOT/share/bats "$BATS_ROOT/bin/bats" example.bats ;;
    *.script) chmod +x example.script && scope-run example -- ./example.script ;;
    *.sh) timeout 60 bash -c '. "$ROOT/tests/manual/prelude.bash"; . ./example.sh' ;;
    esac
}

@test "every example in the README, the manual and the sample crontab works" {
    local example expected failures=()
    extract_examples
    for example in "$BATS_TEST_TMPDIR"/examples/*.{sh,flow,script,bats}; do
        expected=$(cat "$example-status" 2>/dev/null || echo 0)
        run try_example "$example"
        ((status == expected)) ||
            failures+=("${example##*/} exits $status:" "$(<"$example")" "$output" '')
    done
    ((${#failures[@]} == 0)) || fail "$(printf '%s\n' "${failures[@]}")"
}

@test "every tool's page has an example" {
    local tool
    extract_examples
    for tool in "${tools[@]}"; do
        grep -q "$tool" examples/"$tool".1:*.sh
    done
}
