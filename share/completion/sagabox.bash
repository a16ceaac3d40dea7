# shellcheck shell=bash
# Completion for bash, with or without bash-completion. libexec/sagabox/complete does the thinking.

# Sets `words` to those up to the cursor, joining again what bash has split at = : and @.
_sagabox_words() {
    local rest=${COMP_LINE:0:COMP_POINT} piece i
    for ((i = 0; i <= COMP_CWORD; i++)); do
        if [[ $i == 0 || $rest == [[:space:]]* ]]; then
            words+=('')
            rest=${rest#"${rest%%[![:space:]]*}"}
        fi
        piece=${rest:0:${#COMP_WORDS[i]}}
        words[-1]+=$piece
        rest=${rest:${#piece}}
    done
}

_sagabox() {
    local words=() tool current name quoted cut
    tool=$(realpath -e -- "$(type -P -- "${1/#\~\//$HOME/}")" 2>/dev/null) || return 0
    _sagabox_words
    words=("${words[@]//[\\\"\']/}")
    current=${words[-1]#--*=}
    # Bash replaces only $2, which may be just the end of the word.
    cut=${current%"${2//\\/}"}

    COMPREPLY=()
    while IFS=$'\t' read -r name _; do
        case $name in
        :files) compopt -o default 2>/dev/null ;;
        :folders) compopt -o dirnames 2>/dev/null ;;
        :command*)
            if [[ ${name#* } == $((${#words[@]} - 1)) && $2 != */* ]]; then
                mapfile -t COMPREPLY < <(compgen -c -- "$2" | sort -u)
            fi
            compopt -o default 2>/dev/null
            ;;
        "$current"*)
            printf -v quoted %q "${name:${#cut}}"
            COMPREPLY+=("$quoted")
            ;;
        esac
    done < <("${tool%/*}/../libexec/sagabox/complete" "${tool##*/}" "${words[@]:1}")
    [[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -F _sagabox compensate mbox-{ack,ctl,ls,put,send,sub,trace} poison-check scope-run
