# shellcheck shell=bash
# A directory of format 1 is upgraded wholly or not at all, its old journal is kept whole, and all
# its work then finishes as it does with the release that made it.

# shellcheck source=../../lib/fixture.bash
source "${BASH_SOURCE[0]%/*}/../../lib/fixture.bash"

# Each try finishes a whole box, so the modes that add least here are left out.
only_modes kill race cut torn enospc eio
KIND=directory

prepare() {
    unpack_fixture "$KIND"
    cp -a box "$WORLD/old"
    sqlite3 "$WORLD/old/journal.db" .dump >"$WORLD/rows"
}

act() {
    mbox-sub old --declare
}

check() {
    sqlite3 box/journal.format-1.db .dump | cmp - "$WORLD/rows" || exit
    finish_fixture "$KIND" look work || exit
}

# The results of the check have listed what needs a person.
attention() {
    :
}
