# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A fixed-width file of three fields, with a trailer that counts it. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split fixed:layout)

convert() {
    printf '%s\n' 'record order' ' - 1 is D' ' id 9 number' ' type 10' ' payload 170' \
        'trailer file' ' - 1 is T' ' count 9 number count order' >layout
    awk -F '[":,]+' '{ printf "D%09d%-10.10s%-170.170s\n", NR, $5, $7 } END { printf "T%09d\n", NR }'
}
