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

# _sagabox_offer TEXT TYPED: quotes it to suit the quote, if any, with which the word was begun.
_sagabox_offer() {
    local quoted=$1 special
    case $2 in
    \'*) quoted=${1//\'/"'\\''"} ;;
    \"*) for special in \\ \" \$ \`; do quoted=${quoted//"$special"/\\"$special"}; done ;;
    *) printf -v quoted %q "$1" ;;
    esac
    COMPREPLY+=("$quoted")
}

_sagabox() {
    local words=() tool typed current name cut
    tool=$(realpath -e -- "$(type -P -- "${1/#\~\//$HOME/}")" 2>/dev/null) || return 0
    _sagabox_words
    typed=${words[-1]#--*=}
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
        "$current"*) _sagabox_offer "${name:${#cut}}" "$typed" ;;
        esac
    done < <("${tool%/*}/../libexec/sagabox/complete" "${tool##*/}" "${words[@]:1}")
    [[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -F _sagabox compensate mbox-{ack,ctl,ls,put,send,serve,sub,trace} poison-check scope-run
