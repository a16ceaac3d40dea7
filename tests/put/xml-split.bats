#!/usr/bin/env bats
# mbox-put --split xml:NAME and --xsd.

load ../lib/helper
load ../lib/intake
load ../lib/xml

@test "each element becomes a document with the namespaces that it inherits" {
    cat >in.xml <<'END'
<all xmlns="urn:a" xmlns:t="urn:types?a&amp;b" xmlns:p="urn:old">
  <p:item xmlns:p="urn:new" kind="t:Box"/>
  <group xmlns=""><item><q:item xmlns:q="urn:q">inner</q:item></item></group>
</all>
END
    put 0 --split xml:item in.xml
    assert_messages .body \
        '<p:item xmlns="urn:a" xmlns:t="urn:types?a&#38;b" xmlns:p="urn:new" kind="t:Box"/>' \
        '<item xmlns:t="urn:types?a&#38;b" xmlns:p="urn:old" xmlns=""><q:item xmlns:q="urn:q">inner</q:item></item>'
    assert_messages '[.format, .props.record, .props.records]' '["xml",1,2]' '["xml",2,2]'
}

@test "the name of a namespace may hold what looks like a reference" {
    echo '<all xmlns:t="urn:a&amp;#38;b"><r><s/></r></all>' >in.xml
    put 0 --split xml:r in.xml
    assert_messages .body '<r xmlns:t="urn:a&#38;#38;b"><s/></r>'
    assert_maps in.xml .r '<r xmlns:t="urn:a&#38;#38;b"><s/></r>'
}

@test "an element means the same after it is split off" {
    printf '%s' "<r a='\"&lt;&amp;&#10;&#9;' b=\"é'\"> x&#13;&lt;&amp;]]&gt;<![CDATA[<&]]>" \
        '<!-- c --><?p i?><e/><e></e>&#x1F600;</r>' >in.xml
    put 0 --split xml:r in.xml
    assert_equal "$(mbox-ls body 1 | xmllint --c14n -)" "$(xmllint --c14n in.xml)"
}

@test "a bad record is suspended alone, with the line on which its tag begins" {
    printf '<all>\r\n<r n="1"/>\r\n<r\r\n  n="0"\r\n/>\r\n<r n="3"/></all>' >in.xml
    put 1 --split xml:r --require '.n > 0' in.xml
    assert_stderr 'in.xml: line 3: --require .n > 0: not met'
    assert_messages .props.record 1 3
    assert_equal "$(refused_body)" '<r n="0"/>'
}

@test "a tag's line is right whatever comes before it" {
    local before
    for before in 'a\n\n' 'é\r\n\r\n' '<!--\n\n-->' '<?p\n\n?>' '<![CDATA[\n\n]]>' '<e\n\n/>' \
        '<e>\n</e\n>' '\n\n&amp;'; do
        printf '<all\n>%b<r\nn="0"/></all>' "$before" >in.xml
        put 1 --split xml:r --require '.n > 0' in.xml
        assert_stderr 'in.xml: line 4: '
    done
}

@test "a file that is cut short or has stray bytes publishes nothing" {
    { echo '<all>' && yes '<r>1</r>' | head -n 30000; } >cut.xml
    assert_damaged cut.xml 'line 30002: Premature end of data in tag all' --split xml:r
    printf '<all><r/></all>\0<r/>' >nul.xml
    assert_damaged nul.xml 'stray bytes after the root element' --split xml:r
    { printf '\xFF\xFE' && printf '<r/>' | iconv -t UTF-16LE && printf A; } >half.xml
    assert_damaged half.xml 'half.xml: line 1: ' --split xml:r
    printf '<r/><r/>' >two.xml
    assert_damaged two.xml 'stray bytes after the root element' --split xml:r
    printf '<all><r/><p:r/></all>' >prefix.xml
    assert_damaged prefix.xml 'prefix p on r is not defined' --split xml:r
    printf 'id,total\n' >table.xml
    assert_damaged table.xml 'not XML' --split xml:r
}

@test "a name that matches nothing loses nothing, and an empty batch is no fault" {
    echo '<all><order/></all>' >in.xml
    assert_damaged in.xml "no element has the local name 'Order'" --split xml:Order
    echo '<all> </all>' >empty.xml
    put 0 --split xml:order empty.xml
    assert_no_messages
    put 64 --split xml:p:order in.xml
    assert_stderr 'no prefix or path'
    put 64 --split xml in.xml
    assert_stderr 'xml:NAME'
}

@test "F7: marks and declared encodings change nothing, split or whole" {
    local file
    saved() { printf '%b<?xml version="1.0" encoding="%s"?><r><n>Åsa</n></r>' "$1" "$2"; }
    saved '\xEF\xBB\xBF' UTF-8 >mark.xml
    saved '\xEF\xBB\xBF' ISO-8859-1 >resaved.xml
    saved '' UTF-16 | iconv -f UTF-8 -t UTF-16 >utf16.xml
    saved '\xEF\xBB\xBF' UTF-8 | iconv -f UTF-8 -t UTF-16BE >utf16be.xml
    saved '' ISO-8859-1 | iconv -f UTF-8 -t ISO-8859-1 >latin.xml
    saved '' windows-1252 | iconv -f UTF-8 -t WINDOWS-1252 >windows.xml
    mbox-sub routed -t whole --where '.n == "Åsa"' --declare
    put 0 --split xml:r ./*.xml
    assert_equal "$(messages .body | uniq -c | xargs)" '6 <r><n>Åsa</n></r>'
    put 0 -t whole ./*.xml
    assert_equal "$(mbox-sub routed --peek | wc -l)" 6
    for file in mark.xml utf16.xml; do
        mbox-ls body "$(mbox-put "$file" | jq .id)" | cmp - "$file"
    done
}

@test "text in an encoding that it does not declare is refused, until --encoding names it" {
    printf '<r>\xC5sa</r>' >in.xml
    assert_damaged in.xml '--encoding' --split xml:r
    assert_faults in.xml .n --encoding
    printf '<?xml version="1.0" encoding="windows-1253"?><r>\xAA</r>' >hole.xml
    assert_damaged hole.xml 'not valid in its encoding' --split xml:r
    printf "<?xml version='1.0' encoding='ISO-8859-1'?><r>\x80</r>" >euro.xml
    put 0 --encoding windows-1252 --split xml:r in.xml euro.xml
    put 0 --encoding windows-1252 euro.xml
    assert_messages .body '<r>Åsa</r>' '<r>€</r>' "<?xml version='1.0' encoding='UTF-8'?><r>€</r>"
}

@test "a text of more than 10 MB is split and looked into" {
    { printf '<all><r><file>' && head -c 11000000 /dev/zero | tr '\0' A && printf '</file></r></all>'; } >in.xml
    put 0 --split xml:r --require 'length(.file) == 11000000' in.xml
    assert_equal "$(mbox-ls body 1 | wc -c)" 11000020
}

@test "memory does not grow with the file" {
    skip_if_sanitized
    { echo '<all>' && yes "<r>$(repeat x 1000)</r>" | head -n 80000 && echo '</all>'; } >in.xml
    # libxml2 maps 32 MB of ICU's tables, so it is the data that is capped.
    (ulimit -d 49152 && mbox-put --split xml:r in.xml >news)
    has_lines news 80000
}

@test "--xsd suspends what is not valid, and finds includes beside the schema" {
    mkdir 'my #1 100%'
    schema 'my #1 100%/types.xsd' \
        '<xs:simpleType name="count"><xs:restriction base="xs:int"/></xs:simpleType>'
    schema 'my #1 100%/r.xsd' \
        '<xs:include schemaLocation="types.xsd"/><xs:element name="r" type="count"/>'
    printf '<all>\n<r>1</r>\n<r>many</r>\n<r>3</r></all>' >in.xml
    put 1 --split xml:r --xsd 'my #1 100%/r.xsd' in.xml
    assert_stderr "in.xml: line 3: --xsd: not valid: line 1: Element 'r': 'many' is not a valid"
    assert_messages .body '<r>1</r>' '<r>3</r>'
    echo '{"r":1}' >in.json
    put 1 --xsd 'my #1 100%/r.xsd' in.json
    assert_stderr 'not XML'
}

@test "a refused record is checked and mapped again by the same files, from any directory" {
    mkdir elsewhere
    schema r.xsd '<xs:element name="r" type="xs:int"/>'
    stylesheet map.xsl '<out><xsl:value-of select="r"/></out>'
    echo '<all><r>many</r></all>' >in.xml
    put 1 --split xml:r --xsd r.xsd --map 'xslt(., "map.xsl")' in.xml
    cd elsewhere
    run -65 poison-check --replace - --all <<<'<r>few</r>'
    assert_output --partial "'few' is not a valid value"
    run -0 poison-check --replace - --all <<<'<r>7</r>'
    assert_messages .body $'<out>7</out>'
}

@test "a schema that is missing or broken stops the run before anything is read" {
    echo '<r/>' >in.xml
    put 66 --xsd none.xsd in.xml
    assert_stderr 'none.xsd: No such file'
    schema broken.xsd '<xs:element name="r" type="nothing"/>'
    put 65 --xsd broken.xsd in.xml
    assert_stderr 'broken.xsd: line 1'
    schema import.xsd '<xs:import namespace="urn:x" schemaLocation="gone.xsd"/>'
    put 65 --xsd import.xsd in.xml
    assert_stderr 'gone.xsd cannot be read'
    mkdir 'my schemas'
    mv import.xsd 'my schemas'
    put 65 --xsd 'my schemas/import.xsd' in.xml
    assert_stderr ": $(pwd -P)/my schemas/gone.xsd cannot be read"
    assert_none_refused
}

@test "the camt statements validate, and have their entries" {
    need_samples camt
    # shellcheck disable=SC2154
    local xsd=$samples/camt.053.001.02.xsd name=$samples/camt053.v2
    assert_damaged "$name.wrong.xml" 'Missing child element' --xsd "$xsd"
    put 0 --xsd "$xsd" --map '[length(.BkToCstmrStmt.Stmt.Ntry), xpath(., "count(//Ntry)")]' \
        "$name.minimal.xml" "$name.multi.statement.xml"
    assert_messages .body '[1,1]' '[2,2]'
    put 0 --split xml:Ntry "$name.minimal.xml" "$name.multi.statement.xml"
    assert_equal "${#lines[@]}" 3
}

@test "only a run that looks into XML loads its libraries, and a build without them says so" {
    sample
    traced -e trace=openat mbox-put -q order.xml
    run -1 grep -E 'xml\.so|libxml2' trace
    mkdir -p bare/bin
    cp "$BUILD/bin/mbox-put" bare/bin
    run -0 bare/bin/mbox-put order.xml
    run -66 bare/bin/mbox-put --split xml:Line order.xml
    assert_output --partial 'libxml2-dev and libxslt1-dev'
}

@test "auto,xml:NAME splits the XML and the CSV of one archive, and reads a bad element again" {
    printf 'n;m\n1;2,5\n' >a.csv
    echo '<all><r n="2"/><r n="0"/></all>' >b.XML
    zip -q both.zip a.csv b.XML
    put 1 --unpack --split auto,xml:r --decimal-comma --require '.n > 0' both.zip
    poison-check --replace - --all <<<'<all><r n="3"/></all>'
    put 0 --split auto b.XML
    assert_messages .body '{"n":"1","m":"2.5"}' '<r n="2"/>' '<r n="3"/>' "$(<b.XML)"
    put 64 --split auto,xml: b.XML
}
