# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One XML document. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split xml:order)

convert() {
    awk -F '[":,]+' 'NR == 1 { print "<all>" } END { print "</all>" }
        { print "<order id=\"" $3 "\"><type>" $5 "</type><payload>" $7 "</payload></order>" }'
}

library() {
    xmllint --stream --noout input
}
