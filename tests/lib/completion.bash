# shellcheck shell=bash
# Presses Tab in a real shell. Each prints the candidates for a line, sorted, one a line.

# complete_in_bash LINE: calls the function as readline does, having split the line as it does.
complete_in_bash() (
    # shellcheck source=../../share/completion/sagabox.bash
    source "$ROOT/share/completion/sagabox.bash"
    local spaced=${1//=/ = } last
    COMP_LINE=$1 COMP_POINT=${#1}
    read -ra COMP_WORDS <<<"${spaced//@/ @ }"
    [[ $1 != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    last=${COMP_WORDS[-1]#=}
    last=${last#[\"\']}
    complete -p "${COMP_WORDS[0]}" >/dev/null || return
    _sagabox "${COMP_WORDS[0]}" "$last"
    printf '%s\n' "${COMPREPLY[@]}" | LC_ALL=C sort
)

# complete_in_zsh LINE...: on a terminal, since only there does zsh complete. Each list ends in ".".
complete_in_zsh() {
    cat >zshrc <<'END'
fpath=($ROOT/share/completion $fpath)
autoload -U compinit && compinit -u -D
compadd() {
    local -a matches
    (( ${@[(I)-[ODA]]} )) || builtin compadd -O matches "$@"
    (( ! $#matches )) || print -rl -- $matches >>found
    builtin compadd "$@"
}
press() { : >found; zle complete-word; LC_ALL=C sort -u found >>lists; print . >>lists; BUFFER= }
unsetopt auto_list
zle -N press && bindkey '^I' press
END
    : >lists
    # shellcheck disable=SC2016
    ROOT=$ROOT TERM=vt100 timeout 60 zsh -f -c '
        zmodload zsh/zpty && zpty shell zsh -f -i
        zpty -w shell "source ./zshrc"
        zpty -w shell "${(pj:\t:)@}"$'\''\texit'\''
        zpty -r shell >screen' zsh "$@"
    cat lists
}
