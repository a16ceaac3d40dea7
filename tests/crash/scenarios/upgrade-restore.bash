# shellcheck shell=bash disable=SC2034
# As upgrade, for a backup of format 1 that is being restored.

like upgrade
# A restore stores its time, so no two tries leave the same content, and each is finished.
only_modes kill cut
KIND=backup

prepare() {
    :
}

# A restore whose commit was made finds the box full when it is repeated, and leaves it so.
act() {
    use_fixture_clock "$KIND"
    restore_fixture
}

check() {
    finish_fixture "$KIND" look work || exit
}
