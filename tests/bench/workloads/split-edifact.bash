# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One EDIFACT interchange, with a message of five segments for each line. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split edifact)

convert() {
    awk -F '[":,]+' -v ORS="'" '
        NR == 1 { print "UNB+UNOC:3+A+B+270102:0900+1" }
        { print "UNH+" NR "+ORDERS:D:96A:UN"; print "BGM+220+" $3; print "RFF+ON:" $5
          print "FTX+AAI+++" $7; print "UNT+5+" NR }
        END { print "UNZ+" NR "+1" }'
}
