# shellcheck shell=bash
# A job and its steps are clients of a committer.
like script

act() {
    with_committer until_acknowledged scope-run close -- sh -e close
}
