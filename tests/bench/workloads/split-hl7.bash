# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# HL7 messages of three segments. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split hl7)

convert() {
    awk -F '[":,]+' -v ORS='\r' '
        { print "MSH|^~\\&|A||B||20270102||ORU^R01|" NR "|P|2.5"; print "PID|1||" $3; print "OBX|1|TX|" $5 "||" $7 }'
}
