# shellcheck shell=bash
# A directory of format 1 is upgraded wholly or not at all, its old journal is kept whole, and all
# its work then finishes as it does with the release that made it.

# shellcheck source=../../lib/fixture.bash
source "${BASH_SOURCE[0]%/*}/../../lib/fixture.bash"

# A bystander would have upgraded the box already.
without_modes bystander
KIND=directory

prepare() {
    unpack_fixture "$KIND"
    cp -a box "$WORLD/old"
    sqlite3 "$WORLD/old/journal.db" .dump >"$WORLD/rows"
}

act() {
    mbox-sub old --declare
}

# finishes: stdin is all that the box holds. Finishing its work costs far more than a try, so that
# is done once for each different content that the tries leave.
finishes() {
    local passed
    passed=${CALLS%/*}/finished-$(sha256sum | cut -d ' ' -f 1)
    [[ -e $passed ]] || { finish_fixture "$KIND" look work && : >"$passed"; } || exit
}

# A copy is read, since sqlite3 would fold the WAL in.
check() {
    sqlite3 box/journal.format-1.db .dump | cmp - "$WORLD/rows" || exit
    cp -a box "$WORLD/new"
    { sqlite3 -bail "$WORLD/new/journal.db" .dump && find box/{blobs,run} -type f -exec cksum {} + |
        sort; } >"$WORLD/content" || exit
    finishes <"$WORLD/content"
}

# The results of the check have listed what needs a person.
attention() {
    :
}
