# shellcheck shell=bash
# Small EDI documents, and a way to evaluate an expression on a file.

ISA='ISA*00*          *00*          *ZZ*SHOP           *ZZ*US             *270102*0900*^*00501*000000007*0*P*>'

# Two orders in one group.
orders() {
    printf '%s~\n' "$ISA" 'GS*PO*SHOP*US*20270102*0900*7*X*005010' \
        'ST*850*0001' 'BEG*00*SA*PO-1' 'PO1*1*3*EA>KG*9.50' 'PID*F****Bolt^Screw' 'PO1*2**EA*20' 'CTT*2' 'SE*7*0001' \
        'ST*850*0002' 'BEG*00*SA*PO-2' 'PO1*1*5' 'SE*4*0002' 'GE*2*7' 'IEA*1*000000007'
}

invoice() {
    printf "%s'\n" 'UNA:+,? ' 'UNB+UNOC:3+SHOP:14+US+270102:0900+77' 'UNH+M1+INVOIC:D:96A:UN' \
        "NAD+BY+++O?'Hara ?+ S?:n???'+Town" 'MOA+124:12,50' 'UNT+4+M1' 'UNZ+1+77'
}

results() {
    printf '%s\r' 'FHS|^~\&|LAB' 'BHS|^~\&|LAB' \
        'MSH|^~\&|LAB|L1|EHR|E1|20270102||ORU^R01^ORU_R01|C1|P|2.5' 'PID|1||7^^^A&1.2~8||Duck^Don' \
        'OBX|1|TX|||a\F\b\.br\c\X41\\H\d\E\|' \
        'MSH|^~\&|LAB|L1|EHR|E1|20270102||ADT^A01|C2|P|2.5' 'PID|1||9' 'BTS|2' 'FTS|1'
}

# value FILE EXPRESSION [ARG...]: the bodies that the file gives, with that map.
value() {
    local id
    mbox-put --map "$2" "${@:3}" "$1" >news || return
    for id in $(jq .id news); do
        mbox-ls body "$id"
        echo
    done
}

# assert_value EXPRESSION RESULT [BODY]
assert_value() {
    printf %s "${3:-[]}" >body
    assert_equal "$(value body "$1")" "$2"
}

# assert_fault EXPRESSION TEXT [BODY]
assert_fault() {
    printf %s "${3:-[]}" >body
    put 1 --map "$1" body
    assert_stderr "$2"
}
