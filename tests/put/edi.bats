#!/usr/bin/env bats
# X12, EDIFACT and HL7: splitting, paths, encoders and acknowledgements.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/intake
load ../lib/edi

@test "x12: each set is a sound interchange of its own" {
    orders >in.edi
    put 0 --split x12 in.edi
    assert_equal "$(mbox-ls body 2)" "$(orders | sed '3,9d; s/^GE.2/GE*1/')"
    mbox-ls body 2 >one.edi
    assert_equal "$(value one.edi . --split x12)" "$(cat one.edi)"
}

@test "x12: paths, loops and repetitions" {
    orders >in.edi
    run -0 value in.edi '[.BEG.3, .ISA.6, .ISA.11, .PO1[].2, .PO1[0].3.2, .PID.5, length(.PO1), .N1.1]' --split x12
    assert_line -n 0 '["PO-1","SHOP","^",["3",null],"KG",["Bolt","Screw"],2,null]'
    assert_line -n 1 '["PO-2","SHOP","^",["5"],null,null,1,null]'
    run -0 value in.edi '[[$l.PO1.1, $l.PID.5[-1], $l.CTT.1] for l in loops(., "PO1")]' --split x12
    assert_line -n 0 '[["1","Screw",null],["2",null,"2"]]'
    run -0 value in.edi '[segments(loops(., "PO1", ["PID"])[1]), loops(., "N1"), segments(.PID // [])]'
    assert_line -n 0 '[[["PO1","2","","EA","20"]],[],[["PID","F","","","",{"repeat":["Bolt","Screw"]}]]]'
    assert_fault .BEG.ID 'numbers its parts' "$(orders)"
    assert_fault 'segments(.)' 'not X12, EDIFACT or HL7' text
}

@test "a file reads the same however its lines are wrapped or ended" {
    local syntax width
    orders >x12 && invoice >edifact
    for syntax in x12 edifact; do
        value $syntax 'segments(.)' --split $syntax >wanted
        for width in 3 21 80 105 9999; do
            { printf '\xef\xbb\xbf' && tr -d '\n' <$syntax | fold -w $width | sed 's/$/\r/' && printf '\x1a'; } >wrapped
            value wrapped 'segments(.)' --split $syntax | cmp - wanted
        done
    done
    orders | tr -d '~' >lines
    assert_equal "$(value lines .BEG.3 --split x12 | xargs)" 'PO-1 PO-2'
    results | tr '\r' '\n' >lines
    assert_equal "$(value lines .MSH.10 --split hl7 | xargs)" 'C1 C2'
}

@test "each interchange of a file has delimiters of its own, and TA1 is a message" {
    { orders && orders | tr '*~>' '|!:' && printf '%s~' "$ISA" 'TA1*5*270102*0900*A*000' 'IEA*0*000000007'; } >in.edi
    assert_equal "$(value in.edi '.BEG.3 // .TA1.4' --split x12 | xargs)" 'PO-1 PO-2 PO-1 PO-2 A'
}

@test "a wrong set is suspended alone, and can be replaced" {
    local case
    for case in "s/^SE.7/SE*6/|SE counts '6' segments, where there are 7" '/^SE.7/d|ST has no SE' \
        "s/^SE.7.0001/SE*7*0009/|control number '0009'" 's/^CTT/c t/|segment 6 does not begin with a tag'; do
        orders | sed "${case%%|*}" >in.edi
        put 1 --split x12 in.edi
        assert_stderr "in.edi: line 3: "
        assert_stderr "${case#*|}"
        assert_equal "$(jq -s length <<<"$output")" 1
    done
    orders | sed '10,13d; s/^GE.2/GE*1/' >mended
    poison-check --replace mended "$(refused .ref | head -1)"
    assert_equal "$(refused .ref | wc -l)" 3
}

@test "a wrong envelope is damage" {
    local case
    for case in "s/^GE.2/GE*3/|GE counts '3'" '$d|ISA has no IEA' '/^GE/d|GS has no GE' '2d|ST stands outside any GS' \
        's/^IEA.1.*7/IEA*1*8/|control number' '3d|outside any ST' '1d|no ISA' '$aSE*1*1~|no ISA' '9p|SE has no ST'; do
        orders | sed "${case%%|*}" >in.edi
        assert_damaged in.edi "${case#*|}" --split x12
    done
    assert_damaged in.edi 'it is X12, not EDIFACT' --split edifact
    results | sed 's/BTS|2/BTS|3/' >in.hl7
    assert_damaged in.hl7 "BTS counts '3'" --split hl7
    orders >in.edi
    put 1 --split x12 --limit parsed=200 in.edi
    assert_stderr parsed
}

@test "edifact: release characters, and the delimiters of UNA" {
    invoice >in.edi
    assert_equal "$(value in.edi '[.NAD.4, .NAD.5, .MOA.1.2, .UNB.2, .UNH.2.1, .UNA.1]' --split edifact)" \
        "[\"O'Hara + S:n?'\",\"Town\",\"12,50\",\"SHOP:14\",\"INVOIC\",\":+,? \"]"
    assert_equal "$(value in.edi 'edifact(segments(.), {terminator: "'\''\n"})')" "$(invoice)"
}

@test "hl7: its own numbering, repetitions, subcomponents and escapes" {
    results >in.hl7
    run -0 value in.hl7 '[.MSH.1, .MSH.2, .MSH.9.1, .MSH.10, .PID.3[].1, .PID.3[0].4.2, .PID.5.2, .OBX.5]' --split hl7
    assert_line -n 0 '["|","^~\\&","ORU","C1",["7","8"],"1.2","Don","a|b\ncA\\H\\d\\"]'
    assert_line -n 1 '["|","^~\\&","ADT","C2",["9"],null,null,null]'
    assert_equal "$(value in.hl7 'segments(hl7(segments(.))) == segments(.)' --split hl7 | xargs)" 'false true'
    assert_equal "$(value in.hl7 'hl7(segments(.))' | tr '\r' '\n' | tail -n 5 | head -n 4 | cut -c1-5 | xargs)" 'MSH|^ PID|1 BTS|2 FTS|1'
}

@test "an encoder pads ISA, and counts and closes its envelopes" {
    local isa='["ISA","00","","00","","ZZ","SHOP","ZZ","US","270102",900,"^","00501",7,0,"P",">"]'
    assert_value "x12([$isa, ['GS','PO','a','b',1,1,7], ['ST','850','0001'], [['N1', \$n, null, ['x', '']] for n in .], null,
        ['ST','850','0002'], ['SE', 99]], {separator: '|'})" \
        "${ISA//\*/|}~GS|PO|a|b|1|1|7~ST|850|0001~N1|1||x~N1|1500||x~SE|4|0001~ST|850|0002~SE|2|0002~GE|2|7~IEA|1|000000007~" '[1,1.5e3]'
    assert_value "edifact([['UNA', ':+,? ~'], ['UNB', ['UNOC', 3], 'a', 'b', 1, 9], ['UNH', 1], ['MOA', [1, 2.50], 'a+b~?']])" \
        'UNA:+,? ~UNB+UNOC:3+a+b+1+9~UNH+1~MOA+1:2,50+a?+b?~??~UNT+3+1~UNZ+1+9~'
    assert_value 'hl7([["MSH", "|", "^~\\&", "a|b\n", {repeat: [1, [2, [3, 4]]]}]], {terminator: "\n"})' 'MSH|^~\&|a\F\b\X0A\|1~2^3&4'

    assert_fault "x12([$isa, ['GS','PO','a*b']])" 'GS: "a*b" has a delimiter'
    assert_fault "x12([${isa/SHOP/A-NAME-THAT-IS-TOO-LONG}])" 'does not fit ISA06'
    assert_fault "x12([$isa], {separator: '>'})" 'does not fit ISA16'
    assert_fault "x12([$isa, ['BEG']])" 'needs ST before it'
    assert_fault "x12([$isa, ['ST', 850, 1]])" 'needs GS before it'
    assert_fault "x12([$isa, ['GS', 'PO']])" 'field 6 must be a control number'
    assert_fault "x12([['ISA', 1]])" '16 fields'
    assert_fault "x12([['beg']])" 'a tag is'
    assert_fault 'x12([1])' 'is not a segment'
    assert_fault 'x12([], {typo: 1})' 'no option "typo"'
    assert_fault 'x12([], {terminator: "ab"})' 'not one character'
    assert_fault 'hl7([["MSH", "a"]])' 'the delimiters'
    assert_fault 'edifact([["UNB", {repeat: [1, 2]}]])' 'no separator'
}

@test "ack() answers each syntax, to the sender and with the sender's delimiters" {
    orders >in.edi && invoice >in.edifact && results >in.hl7
    value in.edi 'ack(., 12)' --split x12 | head -n 10 >one.997
    assert_equal "$(value one.997 '[.ISA.6, .ISA.8, .ISA.13, .GS.1, .GS.2, .AK1.2, .AK2.2, .AK5.1, .AK9.4]' --split x12)" \
        '["US","SHOP","000000012","FA","US","7","0001","A","1"]'
    value in.edi 'ack([., replace(., "*7*X", "*8*X")], 13, "no")' >all.997
    run -0 value all.997 '[.AK1.2, .AK2[].2, .AK5[].1, text(.AK9)]' --split x12
    assert_output $'["7",["0001","0002"],["R","R"],"AK9*R*2*2*0"]\n["8",["0001","0002"],["R","R"],"AK9*R*2*2*0"]'
    value in.edifact 'ack(., 5)' >contrl
    assert_equal "$(value contrl '[.UNB.2, .UNB.3, .UNB.5, .UNH.2.1, text(.UCI), text(.UCM)]' --split edifact)" \
        '["US","SHOP:14","5","CONTRL","UCI+77+SHOP:14+US+7","UCM+M1+INVOIC:D:96A:UN+7"]'
    value in.hl7 'ack(., 6, "no|go")' --split hl7 >acks
    run -0 value acks '[.MSH.3, .MSH.5, .MSH.9, .MSH.10, .MSH.12, .MSA.1, .MSA.2, .MSA.3]' --split hl7
    assert_line -n 0 '["EHR","LAB","ACK^R01^ACK","6","2.5","AE","C1","no|go"]'
    assert_line -n 1 '["EHR","LAB","ACK^A01","6","2.5","AE","C2","no|go"]'
    assert_fault 'ack([., replace(., "SHOP ", "OTHER")], 1)' 'different senders' "$(orders)"
}

@test "a flow keeps a part of a document in a variable, across a wait" {
    cat >f.flow <<'END'
flow f
receive order = order
for line in loops($order, "PO1")
    delay 1h
    publish seen {n: $line.PO1.1, unit: $line.PO1.3.1}
end
END
    scope-run --declare f.flow
    orders | mbox-put -q -t order --split x12
    scope-run -q --wait --fast-forward </dev/null
    assert_equal "$(messages 'select(.type == "seen").body' | sort | xargs)" '{n:1,unit:EA} {n:1,unit:null} {n:2,unit:EA}'
}

@test "public samples are read rightly, and survive being written again" {
    need_samples edi
    # shellcheck disable=SC2154
    cp "$samples"/*.edi "$samples"/../hl7/*.hl7 .
    assert_equal "$(value invoice810_po850_dual.edi '[.ST.1, length(.IT1[] // .PO1[])]' --split x12 | xargs)" '[810,7] [810,2] [850,4]'
    assert_equal "$(value simple997-multiple-interchanges.edi .ST.1 --split x12 | xargs)" '997 997 997'
    assert_equal "$(value sample837-small.edi .ST.2 --split x12 | xargs)" '0001 0002'
    assert_equal "$(value invoic_d97b_una.edi .BGM.2 --split edifact)" 342459
    assert_equal "$(value invoic_d93a_una.edi '[.NAD[0].6, .MOA[-1].1.2]' --split edifact)" '["München","901,78"]'
    assert_equal "$(value ADT01-23.hl7 '[.MSH.10, length(.IN1)]' --split hl7)" '["599102",3]'
    assert_equal "$(value LAB-ORU-1.hl7 .MSH.9.1 --split hl7)" ORU
    local file syntax
    for file in invoic*.edi s*.edi ./*.hl7; do
        case $file in *.hl7) syntax=hl7 ;; *_una*) syntax=edifact ;; *) syntax=x12 ;; esac
        value "$file" "$syntax(segments(.))" >again
        assert_equal "$(value again 'segments(.)' --split $syntax)" "$(value "$file" 'segments(.)' --split $syntax | sed -E 's/(,"")+\]/]/g')"
    done
    put 1 --split edifact orders-with-group.edi
    assert_stderr "UNT counts '21' segments, where there are 18"
}

@test "x12: control characters may be the delimiters of what is written, too" {
    orders | tr -d '\n' | tr '*~>:^' '\035\034\037\037\036' >in.edi
    assert_equal "$(value in.edi 'segments(x12(segments(.), {separator: "\u001d", terminator: "\u001c"})) == segments(.)')" true
    assert_equal "$(value in.edi 'ack(., 1).AK9.4')" 2
}

@test "x12: an interchange's control number is digits, and is never made up" {
    assert_fault 'ack(., "A1")' 'ISA13' "$(orders)"
    assert_fault 'x12([["ISA", "00", "", "00", "", "ZZ", "A", "ZZ", "B", "270102", "0900", "U", "00401", .none, "0", "P", ">"]])' ISA13
}

@test "ack() answers each group once and at its own address, in whatever order its sets come" {
    orders >in.edi
    value in.edi 'ack([., replace(replace(., "*7*X", "*8*X"), "GS*PO*SHOP", "GS*PO*DEPOT"), .], 5)' >acks
    run -0 value acks '[.GS.3, .AK1.2, .AK9.3]' --split x12
    assert_output $'["DEPOT","8","2"]\n["SHOP","7","4"]'
    assert_fault 'ack([., replace(., "*0*P*", "*0*T*")], 1)' 'different senders' "$(orders)"
    assert_fault 'ack([., replace(., "*US  ", "*THEM")], 1)' 'different senders' "$(orders)"
}

@test "a CONTRL names only the groups of its own interchange, and gives a rejection a code" {
    printf %s "UNB+UNOA:3+A+B+270102:0900+1'UNG+ORDERS+A+B+270102:0900+9'UNH+1+ORDERS'UNT+2+1'UNE+1+9'UNZ+1+1'" \
        "UNB+UNOA:3+A+B+270102:0900+2'UNH+1+ORDERS'UNT+2+1'UNZ+1+2'" >in.edi
    value in.edi 'ack(., 5, "no")' >contrl
    run -0 value contrl '[.UCI.1, .UCF.1, .UCM.3, .UCM.4]' --split edifact
    assert_output $'["1","9","4","18"]\n["2",null,"4","18"]'
}

@test "an acknowledgement is never acknowledged" {
    local sample
    for sample in orders invoice results; do
        $sample >in.edi
        assert_fault 'ack(ack(., 1), 2)' 'no message to acknowledge' "$(cat in.edi)"
    done
    orders >in.edi
    assert_equal "$(value in.edi 'ack([ack(., 1), .], 2).AK1[].1')" '["PO"]'
}
