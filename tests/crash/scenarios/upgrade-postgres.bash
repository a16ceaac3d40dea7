# shellcheck shell=bash disable=SC2034
# As upgrade, for a box in PostgreSQL.

postgres_box
like upgrade
KIND=postgres

prepare() {
    unpack_fixture "$KIND"
}

act() {
    mbox-ctl upgrade
}

# The table of commits has only the marks by which a process knows its own.
check() {
    "$(pg_config --bindir)/pg_dump" --exclude-table-data sagabox.commits "$SAGABOX" |
        grep -vE '^\\(un)?restrict ' >"$WORLD/content" || exit
    finishes <"$WORLD/content"
}
