#!/usr/bin/env bats
# mbox-put and what a file says of itself: marks, declarations, workbooks, and names like a.json.
# shellcheck disable=SC2154

load ../lib/helper
load ../lib/intake

# declared ENCODING NAME: an XML document with a declaration. NAME may have escapes.
declared() {
    printf '<?xml version="1.0" encoding="%s"?><r><n>%b</n></r>' "$1" "$2"
}

@test "a byte order mark beats --encoding, if the bytes are valid in it" {
    for encoding in UTF-8 UTF-16LE UTF-16BE UTF-32LE; do
        printf '\xEF\xBB\xBFn,id\nMüller,1\n' | iconv -f UTF-8 -t $encoding >$encoding.csv
    done
    { printf '\xEF\xBB\xBFn,id\n' && yes , | head -c 200K && printf 'M\xFCller,1\n'; } >false.csv
    put 0 --encoding windows-1252 --split csv ./*.csv
    put 0 --encoding windows-1252 --split csv --through cat UTF-8.csv
    assert_equal "$(messages .body.n | uniq -c | xargs)" '6 Müller'
}

@test "a pipe's byte order mark beats --encoding" {
    put 0 --encoding windows-1252 --split lines < <(printf '\xEF\xBB\xBFMüller\n')
    assert_messages .body Müller
}

@test "a declaration beats --encoding, if the bytes are valid in it" {
    declared UTF-8 Łódź >a.xml
    declared ISO-8859-2 '\xA3\xF3d\xBC' >b.xml
    declared UTF-8 'M\xFCller' >c.xml
    declared no-such 'M\xFCller' >d.xml
    put 0 --encoding windows-1252 --split xml:n ./*.xml
    assert_messages .body '<n>Łódź</n>' '<n>Łódź</n>' '<n>Müller</n>' '<n>Müller</n>'
}

@test "UTF-8 that declares another encoding reads the same split or whole" {
    declared ISO-8859-1 Müller >a.xml
    put 0 --map '{n: text(.n)}' a.xml
    put 0 --map '{n: text(.n)}' --split xml:r a.xml
    assert_messages .body.n Müller Müller
}

@test "a workbook is refused as one, and the command in the reason reads it" {
    local main=http://schemas.openxmlformats.org/spreadsheetml/2006/main
    cell() { printf '<c r="%s" t="inlineStr"><is><t>%s</t></is></c>' "$@"; }
    part() { printf '<Override PartName="/xl/%s" ContentType="application/vnd.%s.%s+xml"/>' \
        "$1" openxmlformats-officedocument.spreadsheetml "$2"; }
    mkdir -p xl/worksheets
    echo "<Types>$(part workbook.xml sheet.main)$(part worksheets/sheet1.xml worksheet)</Types>" \
        >'[Content_Types].xml'
    echo "<workbook xmlns='$main' xmlns:r='r'><sheets><sheet name='a' sheetId='1' r:id='rId1'/>
        </sheets></workbook>" >xl/workbook.xml
    echo "<worksheet xmlns='$main'><sheetData><row r='1'>$(cell A1 name B1 sum)</row>
        <row r='2'>$(cell A2 Müller)<c r='B2'><v>12.5</v></c></row></sheetData></worksheet>" \
        >xl/worksheets/sheet1.xml
    zip -q -nw -r a.xlsx '[Content_Types].xml' xl
    assert_damaged a.xlsx 'it is an Excel workbook' --encoding windows-1252 --split auto
    assert_damaged a.xlsx "--through 'xlsx2csv /dev/stdin' --split csv" --unpack --split csv
    put 0 --through 'xlsx2csv /dev/stdin' --split csv a.xlsx
    assert_messages .body '{"name":"Müller","sum":"12.5"}'
}

@test "an old workbook and an archive are not taken for text in another encoding" {
    printf '\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1' >a.xls
    assert_damaged a.xls 'it is an office document' --split csv
    echo a,b | gzip >a.gz
    assert_damaged a.gz 'it is an archive, and not text; --unpack' --split csv
}

@test "what is named .json or begins as an object is refused unless it is JSON or JSON Lines" {
    while IFS='|' read -r name text said; do
        printf '%b' "$text" >"$name"
        assert_damaged "$name" "$said" </dev/null
    done <<'END'
a.json|total: 5|not JSON
a.JSON||not JSON: there is no value
a.json|[{"a":"M\xFC"}]|--encoding
a|{"a":"b\tc"}|--format text
a|\xEF\xBB\xBF {\n  "total": 50|not JSON
a|{"a":1}\n{"a":|not JSON
END
    put 0 --format text a
    put 0 <<<$'{"a":1}\n\n[2]\r'
    put 0 <<<'{a} is text'
    echo 5 >a.json
    put 0 a.json
    echo '{}' >a.json
    put 0 --through 'echo words' a.json
    assert_messages .format text text text text text
}

@test "JSON with a long line is judged whole" {
    { printf '{"a":"' && repeat 0123456789 250000 && printf '"}\n{"a":2}\n'; } >whole
    head -c -3 whole >short
    assert_damaged short 'not JSON'
    put 0 whole
}
