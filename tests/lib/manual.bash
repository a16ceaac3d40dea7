# shellcheck shell=bash
# Reading the manual.

tools=("$ROOT"/cmd/*.c)
tools=("${tools[@]##*/}")
tools=("${tools[@]%.c}")

# extract_examples: into the folder `examples`. The recipes need servers, and have recipes.bats.
extract_examples() {
    mkdir examples
    { echo '```'; grep '^[0-9*]' "$ROOT/share/cron/crontab"; echo '```'; } >crontab.md
    awk -v out=examples -v tools="$(IFS='|' && echo "${tools[*]}")" \
        -f "$ROOT/tests/manual/extract.awk" "$ROOT"/README.md "$ROOT"/man/*.[1-8] crontab.md
    rm -f examples/sagabox-recipes.7:*
}
