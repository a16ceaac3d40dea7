# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One X12 interchange, with a set of five segments for each line. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split x12)

convert() {
    awk -F '[":,]+' '
        NR == 1 { printf "ISA*00*%10s*00*%10s*ZZ*%-15s*ZZ*%-15s*270102*0900*U*00401*000000001*0*P*>~\n", "", "", "A", "B"
                  print "GS*PO*A*B*20270102*0900*1*X*004010~" }
        { print "ST*850*" NR "~\nBEG*00*SA*" $3 "~\nREF*ZZ*" $5 "~\nMSG*" $7 "~\nSE*5*" NR "~" }
        END { print "GE*" NR "*1~\nIEA*1*000000001~" }'
}
