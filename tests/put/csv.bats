#!/usr/bin/env bats
# mbox-put --split csv, with files as people and spreadsheets save them.
# shellcheck disable=SC2154

load ../lib/helper
load ../lib/intake

# assert_rows TEXT OBJECTS ARG...: TEXT, with its escapes, gives these objects and no complaint.
assert_rows() {
    printf '%b' "$1" >in.csv
    put 0 --split csv in.csv "${@:3}"
    assert_equal "$(mbox-sub all --ack --body | paste -s -d ' ')" "$2"
}

@test "the csv-spectrum samples give their objects" {
    need_samples csv-spectrum
    for file in "$samples"/csvs/*.csv; do
        put 0 --split csv "$file"
        assert_equal "$(mbox-sub all --ack --body | jq -c -s .)" \
            "$(jq -c . "$samples/json/$(basename "$file" .csv).json")"
    done
}

@test "separators, line ends, titles and empty rows make no difference" {
    while read -r text; do
        assert_rows "$text" '{"id":"1","name":"a"} {"id":"2","name":"b"}'
    done <<'END'
id;name\r\n1;a\r\n2;b
id\tname\r1\ta\r2\tb\r
"id"|"name"\n"1"|"a"\n"2"|"b"\n
sep=;\nid;name\n1;a\n2;b\n
Orders\nid,name\n1,a\n2,b\n
Orders,\n,\nid,name\n1,a\n,\n\n2,b\n  \n
Orders, January\n\nid;name\n1;a\n2;b\n
\n\n id , name \n1,a\n2,b\n
id, name\n1, a\n"2", "b"\n
id,name,,\n1,a,,\n2,b\n
,id,name\n,1,a\n,2,b\n
id,name\n1,a,\n2,b,,\n
id,name\n"1"\t,"a" \n"2"\t\t,b\n
id,name\r\n1,a\r\n2,b\r\n\x1a
id,name\n1,a\n2,b\x1a
END
}

@test "a title with the separator in it is passed over" {
    assert_rows 'Orders, January\n\na,b,c\n1,2,3\n' '{"a":"1","b":"2","c":"3"}'
}

@test "commas in the values of a semicolon file are not separators" {
    assert_rows 'a;b\n1,5;2,5\n3,5;4,5\n' '{"a":"1,5","b":"2,5"} {"a":"3,5","b":"4,5"}'
}

@test "values stay as they are: spaces, zeros, and a quote inside a bare field" {
    assert_rows 'a,b,c\n x ,007,12" pipe\n' '{"a":" x ","b":"007","c":"12\" pipe"}'
}

@test "rows that look like units or totals are set aside, and a person may publish them" {
    put 1 --split csv <<<$'id,name,sum\n,,EUR\n1,a,5\nTotal,,5'
    assert_stderr 'line 2: it looks like a row of units'
    assert_stderr 'line 4: it looks like a row of totals'
    assert_messages .body.id 1
    run -0 poison-check --reason '*totals*' --resume
    run -0 mbox-ls messages --where '.id == "Total"' --json
    assert_equal "${#lines[@]}" 1
}

@test "with --require, that alone judges a row of totals" {
    put 0 --split csv --require '.sum > 0' <<<$'id,name,sum\n1,a,5\nTotal,,5'
    assert_messages .body.id 1 Total
}

@test "one column, an unnamed index, and no rows at all" {
    assert_rows 'name\nann\n"b,c"\n' '{"name":"ann"} {"name":"b,c"}'
    assert_rows ',a\n0,x\n' '{"":"0","a":"x"}'
    assert_rows 'a,b\n' ''
    assert_rows '' ''
}

@test "F7: a file that starts with a BOM is routed on its first field" {
    mbox-sub first -t message --where '.ID == 1' --declare
    put 0 --split csv < <(printf '\xef\xbb\xbf"id",name\n1,a\n2,b\n')
    run mbox-sub first --ack --body
    assert_output '{"id":"1","name":"a"}'
}

@test "F8: a quoted two-line field gives the same records at every offset of a read's edge" {
    # Reads are 128 KiB, and the first MiB is read ahead.
    { printf 'a,b\r\n' && yes ',' | head -c $(((1 << 20) - 6 - 1000)) && echo; } >start
    for offset in $(seq 975 1001); do
        { cat start && printf '%*s\n1,"x""\r\ny"\r\n2,é\r\n3\n' "$offset" ''; } >"$offset.csv"
    done
    put 1 --split csv ./*.csv
    assert_equal "$(messages .body | paste - - | uniq -c | tr -s ' ')" \
        $' 27 {"a":"1","b":"x\\"\\r\\ny"}\t{"a":"2","b":"é"}'
    assert_equal "$(refused .reason | cut -d: -f2 | uniq)" " line $(($(wc -l <start) + 5))"
}

@test "a bad row is suspended alone, with its header" {
    printf 'Title\na,b\n"1\n1",2\n3,4,5\n6,7\n' >in.csv
    put 1 --split csv in.csv
    assert_stderr 'in.csv: line 5: it has 3 fields, where the header has 2'
    assert_messages '[.body.b, .props.record, .props.records]' '["2",1,3]' '["7",3,3]'
    assert_equal "$(refused_body)" $'a,b\n3,4,5'
}

@test "rows that could be misread are bad rows" {
    printf 'a,b,\n1,2,\n"x" y,2,\n1,"2" x,\n1,2,3\na,b,\n4,5,\n' >in.csv
    put 1 --split csv in.csv
    assert_stderr 'line 3: a field has text outside its quotes'
    assert_stderr 'line 4: a field has text outside its quotes'
    assert_stderr 'line 5: field 3 has no name'
    assert_stderr 'line 6: it repeats the header'
    assert_messages .body.a 1 4
}

@test "the second header of two exports end to end is a bad row, with its mark or with new names" {
    printf '\xef\xbb\xbf"a","b"\r\n%s,x\r\n' 1 2 >in.csv
    put 1 --split csv in.csv
    assert_stderr 'line 3: it repeats the header'
    put 1 --split csv --header-line 1 --columns a,c in.csv
    assert_stderr 'line 3: it repeats the header'
    printf '\xef\xbb\xbf%s,x\n' 3 4 >in.csv
    put 0 --split csv --columns a,b in.csv
    assert_messages .body.a 1 2 1 2 3 4
}

@test "damage and doubt publish nothing, and name the remedy" {
    while IFS='#' read -r text said; do
        printf '%b' "$text" >in.csv
        assert_damaged in.csv "$said" --split csv
    done <<'END'
a,b\n1,2\n3,"4\n5,6\n#line 3: a quote is not closed
a,b\n1,"2\n3,"4"\n5,6\n#line 2: a quote is not closed
a,b\n1,caf\xe9\n#line 2: not UTF-8 text; --encoding
a\0,\0b\0\n\0#--encoding
a,b;c\n1,2;3\n#could be ',' or ';'; --separator
id,ID\n1,2\n#two columns are named
1,ann\n2,bob\n#line 1: it looks like data
From,Ann\nTo,Bob\n\na,b,c\n1,2,3\n#line 1 or 4; --header-line
Report,May\n\na,b\n1,2\n#line 1 or 3; --header-line
2027-01-04,Shop,\n2027-01-05,Cafe,3\n#--columns NAME,... names its 3 columns
Rent,£500\nFood,£20\n#it looks like data
Rent,2000\nFood,20\n#it looks like data
INV-1,Ann\nINV-2,Bob\n#it looks like data
Date,Text\nRent,Paid,x\nFood,Open,3\n#line 1 or 2; --header-line
Account,,Sums\nid,name,sum\n1,a,5\n#line 1 or 2; --header-line
No. 7;01/01/2027;15,25 EUR\n\nDate;Sum\n05/01/2027;-8,00\n#line 1 or 3; --header-line
A, b\nC, d\nid;sum\n1;2,5\n#--separator
Ann,Oslo\n\nBob,Rome,x\nEve,Paris,y\n#line 1 or 3; --header-line
name\nAnn\n\nBob,Jr\nEve\nAl\n#line 1 or 4; --header-line
name,\nAnn,\nBob,x\nEve,y\n#line 1 or 3; --header-line
INV-1\nINV-2\n#it looks like data
a,b\n1,x\0\n#line 2: it has a NUL byte
name\nSmith, John\nDoe, Jane\n#line 1 or 2; --header-line
END
}

@test "--separator and --header-line settle the doubt" {
    assert_rows 'a,b;c\n1,2;3\n' '{"a,b":"1,2","c":"3"}' --separator ';'
    assert_rows 'a "title\nx,y\n1,2\n3,4\n' '{"1":"3","2":"4"}' --header-line 3
    assert_rows 'a:b\n1:2\n' '{"a":"1","b":"2"}' --separator :
    assert_damaged in.csv 'it ends before --header-line 9' --split csv --header-line 9
}

@test "--decimal-comma reads numbers, and leaves other text alone" {
    put 0 --split csv --decimal-comma < <(printf 'x;%s\n' value 1.234,50 -0,5 -1.234 '1 234,5' 007 \
        01.02.2027 '123 456 789' 1,2,3 12.5 'a, b')
    assert_messages .body.value 1234.50 -0.5 -1234 1234.5 007 01.02.2027 '123 456 789' 1,2,3 12.5 \
        'a, b'
}

@test "--decimal-comma refuses what could be an id, until it is told the columns" {
    printf 'article;sum\n10.200; 3.000\n7;1 000\n' >in.csv
    put 1 --split csv --decimal-comma in.csv
    assert_stderr "line 2: 10.200 in column 'article' could be a number or an id; --decimal-comma="
    assert_equal "$(mbox-sub all --ack --body)" '{"article":"7","sum":"1 000"}'
    poison-check -q --all --discard
    assert_rows "$(<in.csv)" '{"article":"10.200","sum":"3000"} {"article":"7","sum":"1000"}' \
        --decimal-comma=Sum
    assert_rows 'a;b\n1.000;2.000\n' '{"a":"1000","b":"2000"}' '--decimal-comma=*'
    assert_damaged in.csv "names 'c', and no column has that name" --split csv --decimal-comma=a,c
}

@test "--columns names a file with no header, or replaces the names on --header-line" {
    local both='{"id":"1","name":"a"} {"id":"2","name":"b"}'
    assert_rows '1;a\n2;b\n' "$both" --columns id,name
    assert_rows 'sep=;\n1;a\n2;b\n' "$both" --columns id,name
    assert_rows 'x,x\n1,a\n2,b\n' "$both" --columns 'id, name' --header-line 1
    assert_rows 'Title\n\n1,a\n2,b\n' "$both" --columns id,name --header-line 2
    for names in '' a,,b a,A; do put 64 --split csv --columns "$names" in.csv; done
}

@test "a row that is refused under --columns is kept with those names" {
    put 1 --split csv --columns 'id,a;"b"' <<<$'1;x\n2;y;z'
    assert_stderr 'line 2: it has 3 fields, where the header has 2; if a value has a semicolon'
    assert_stderr 'put that value in double quotes; if the header lacks a name, --columns'
    assert_equal "$(refused_body)" $'id;"a;""b"""\n2;y;z'
    refused_body | sed 's/;z//' >fixed
    poison-check -q --all --replace fixed
    assert_messages '.body["a;\"b\""]' x y
}

@test "--ragged accepts short rows" {
    assert_rows 'a,b,c\n1,2\n3,4,5\n' '{"a":"1","b":"2"} {"a":"3","b":"4","c":"5"}' --ragged
    put 1 --split csv in.csv
    assert_stderr 'line 2: it has 2 fields, where the header has 3; --ragged'
}

@test "a separator too many is suspect where the last column can be blank" {
    put 1 --split csv <<<$'name,sum,note\nAnn,4,\nAcme, Inc,5,'
    assert_stderr 'line 3: it has 4 fields'
    assert_messages .body.name Ann
}

@test "only the end of a file has totals, and only words above figures are units" {
    put 0 --split csv <<<$'supplier,litres\nShell,10\nTotal,20\nBP,30\nTotal Energies,5'
    put 0 --split csv <<<$'id,supplier,city\n,Bob,Oslo\n2,Eve,Rome'
    put 1 --split csv <<<$'supplier,x,n\nEsso,,1\n,Subtotal:,9\nTotal due,,9\n\nPage 1'
    assert_messages .body.supplier Shell Total BP 'Total Energies' Bob Eve Esso
    assert_equal "$(refused .reason | grep -c 'row of totals')" 2
}

@test "a long run of rows named Total keeps its order" {
    put 0 --split csv < <(echo supplier,n && seq -f Total,%g 40 && echo BP,41)
    assert_equal "$(messages .body.n)" "$(seq 41)"
}

@test "a first row that is longer than what is sampled is ordinary" {
    repeat 'a, b ' 300000 >field
    for quote in '' '"'; do
        printf 'Title\ntext;id;n\n%s;1;2\nx;3;4\n' "$quote$(<field)$quote" >in.csv
        put 0 --split csv in.csv
    done
    assert_messages .body.id 1 3 1 3
}

@test "a Windows file is read with --encoding" {
    assert_rows 'stadt;preis\r\nK\xf6ln;5 \x80\r\n' '{"stadt":"Köln","preis":"5 €"}' \
        --encoding windows-1252
}

@test "a long field of many lines is one field" {
    seq 600000 >field
    { printf 'a,b\n1,"' && cat field && printf '"\n2,3\n'; } >in.csv
    put 0 --split csv in.csv
    mbox-ls body 1 | jq -j .b | cmp - field
    assert_equal "$(mbox-ls body 2)" '{"a":"2","b":"3"}'
}

@test "a quote that is never closed does not cost the file's size in memory" {
    skip_if_sanitized
    { printf 'a,b\n1,"2\n' && yes 3,4 | head -c 70M; } >in.csv
    run -1 capped mbox-put --split csv in.csv
    assert_output --partial 'line 2: a quote is not closed'
}

@test "table: a file is one message, with its totals apart and its names in any case" {
    printf 'Run 7\n\nInvoice;Amount\nA1;1.000,10\nA2;4,90\nTotal;1.005\n' >in.csv
    put 0 --split table --decimal-comma=amount \
        --require 'sum(.rows[].amount) == .totals[0].AMOUNT' in.csv
    assert_messages '.body.rows[], .body.totals, .props.records' \
        '{"Invoice":"A1","Amount":"1000.10"}' '{"Invoice":"A2","Amount":"4.90"}' \
        '[{"Invoice":"Total","Amount":"1005"}]' 1
}

@test "table: a wrong total or a bad row suspends it as CSV, which can be corrected" {
    local check=(--split table --require 'sum(.rows[].n) == .totals[0].n')
    printf 'id,n\na,1\nb,2\nTotal,4\n' >wrong
    printf 'id,n\na,1\nb,2,3\nTotal,3\n' >ragged
    printf 'id,n\na,1\nb,2\nTotal,3\n' >right
    : >empty
    for fault in 'wrong: --require' 'ragged: line 3: it has 3 fields' 'empty: --require'; do
        put 1 "${check[@]}" "${fault%%:*}"
        assert_stderr "$fault"
        refused_body | cmp - "${fault%%:*}"
        poison-check -q --replace right "$(refused .ref)"
    done
    assert_messages '[.body.rows[].id] | add' ab ab ab
}

@test "table: with no --require, totals wait for a person" {
    put 1 --split table < <(printf 'id,n\na,1\nSum,1\n')
    assert_stderr 'line 3: it looks like a row of totals'
    poison-check -q --all --resume
    assert_messages .body '{"rows":[{"id":"a","n":"1"}],"totals":[{"id":"Sum","n":"1"}]}'
}

@test "table: past the limit 'parsed' it is left where it was" {
    { echo n && seq 1000; } >in.csv
    put 1 --split table --limit parsed=5K in.csv
    assert_stderr "in.csv: past the limit 'parsed'"
    assert_no_messages
    assert_none_refused
}

@test "a row with an unquoted comma is told to quote it, before it is told of --columns" {
    printf '%s\n' id,name,city 1,Ann,Rome '2,Lee, Bob,Oslo' 3,Cy,Bern >in.csv
    put 1 --split csv in.csv
    assert_stderr 'has 3; if a value has a comma in it, put that value in double quotes; if the'
}

@test "rows with unquoted commas that pass for a second header are told of quotes too" {
    printf '%s\n' name,city Ann,Rome 'Lee, Bob,Oslo' 'Roe, Di,Graz' Cy,Bern x >in.csv
    put 1 --split csv in.csv
    assert_stderr 'if line 3 is a row, check it for a separator in a value that lacks its double'
}
