#!/usr/bin/env bats
# Paths, xpath() and xslt(), wherever an expression may stand.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/intake
load ../lib/xml

@test "a path goes by local name, to children and then to attributes" {
    sample
    assert_maps order.xml '[.id, .status, .Buyer.Name, .Note, .Box, .Box.size, .none, .none.more]' \
        '["34","new","Åsa","","","L",null,null]'
    assert_maps order.xml '[.id == 34, .Line[0].Price < 1, .Line[1].Price.currency, .["status"]]' \
        '[true,true,"SEK","new"]'
}

@test "repeated elements are an array, and one alone works as an array of one" {
    sample
    assert_maps order.xml '[.Line.Sku, .Line[-1].n, .Line[2], sum(.Line[].Price), (.Line).n]' \
        '[["A&B","<C>"],"2",null,0.30,["1","2"]]'
    assert_maps order.xml '[.Line.Tag, .Line[].Tag, .Line[].Price.currency, (.Line.Price)[1].currency]' \
        '[["x","y"],["x","y",null],["EUR","SEK"],"SEK"]'
    assert_maps order.xml '[length(.Line), length(.Buyer), length(.Box[]), .Buyer[0].Name, .Buyer[1]]' \
        '[2,1,1,"Åsa",null]'
    put 1 --map 'length(.Box)' order.xml
    assert_stderr 'write length(PATH[])'
}

@test "an element is sent as a document, unless it is just text" {
    sample
    assert_maps order.xml .Buyer '<Buyer xmlns="urn:order" xmlns:p="urn:parts"><Name>Åsa</Name></Buyer>'
    assert_maps order.xml .Box '<Box xmlns="urn:order" xmlns:p="urn:parts" size="L"/>'
    assert_maps order.xml '.Line[0].Price' 0.10
    assert_maps order.xml .Note ''
    assert_messages .format xml xml text text
}

@test "a path goes on into a text that is a document" {
    echo '{"payload":"<r><id>7</id></r>","note":"<b> is bold"}' >in.json
    assert_maps in.json '[.payload.id, .note.id]' '["7",null]'
}

@test "a path into damaged XML is a fault" {
    printf '<?xml version="1.0"?>\n<r><id>7</id>' >cut.xml
    assert_faults cut.xml .id 'line 2: Premature end'
    echo '<r a="1" a="2"/>' >twice.xml
    assert_faults twice.xml .a 'Attribute a redefined'
}

@test "filters, keys, types and templates take paths" {
    sample
    mbox-send out -t new --where '"SEK" in .Line.Price.currency' --to 'file:out/{.id}.xml' --declare
    put 0 --type-from .status --key-from .id order.xml order.xml
    assert_line -n 1 --partial '"duplicate":true'
    mbox-send -q
    cmp out/34.xml order.xml
}

@test "xpath() takes local names and the document's prefixes, and gives values" {
    sample
    assert_maps order.xml '[xpath(., "count(//Line) * 2 div 1"), xpath(., "p:Line[@n = 2]/Sku"),
        xpath(., "/Order/@id"), xpath(., "//Tag[. = \"y\" or . = \"div\"]/../@n"), xpath(., "//Tag"),
        xpath(., "//none"), xpath(., "boolean(child::Box)"), xpath(., "sum(//Price)"),
        xpath(.Line[0], "name()"), xpath(., "//Price")[1].currency, xpath(., "count(p:*)")]' \
        '[4,"<C>","attribute","1",["x","y"],null,true,0.3,"p:Line","SEK",2]'
}

@test "xpath() says what is wrong" {
    sample
    put 65 --map 'xpath(., "//[")' order.xml
    assert_stderr 'XPath: Invalid expression'
    assert_faults order.xml 'xpath(., "//q:Line")' 'Undefined namespace prefix'
    assert_faults order.xml 'xpath(., "number(//Sku)")' 'not a number'
    assert_faults order.xml 'xpath(., "12345678901234567890")' 'only 15 digits'
    assert_faults order.xml 'xpath(.Line, "Sku")' 'is not one XML document or element'
}

@test "xslt() gives XML, JSON or text, and leaves the message as it was" {
    echo '<r> <n>Å</n> </r>' >in.xml
    stylesheet xml.xsl '<out><xsl:value-of select="r"/></out>' '<xsl:strip-space elements="*"/>'
    stylesheet json.xsl '{"n":"<xsl:value-of select="r/n"/>"}' '<xsl:output method="text"/>'
    assert_maps in.xml 'xslt(., "xml.xsl")' '<out>Å</out>'
    assert_maps in.xml '[xslt(., "json.xsl"), xslt(., "xml.xsl"), xpath(., "string()")]' \
        '[{"n":"Å"},"<out>Å</out>"," Å "]'
    assert_messages .format xml json
}

@test "a stylesheet may import, and read the files that it spells out" {
    mkdir 'my maps'
    echo '<r>a</r>' >in.xml
    echo '<codes><a>Apple</a></codes>' >'my maps/codes.xml'
    stylesheet 'my maps/base.xsl' "<xsl:value-of select=\"document('codes.xml')/codes/a\"/>"
    stylesheet 'my maps/top.xsl' "<xsl:apply-imports/><xsl:value-of select=\"count(document('')/*)\"/>" \
        '<xsl:import href="base.xsl"/>'
    assert_maps in.xml 'xslt(., "my maps/top.xsl")' Apple1
}

@test "a stylesheet that is missing, broken or stops says why" {
    echo '<r/>' >in.xml
    put 66 --map 'xslt(., "none.xsl")' in.xml
    stylesheet broken.xsl '<xsl:value-of/>'
    put 65 --map 'xslt(., "broken.xsl")' in.xml
    assert_stderr 'select is missing'
    stylesheet stops.xsl '<xsl:message terminate="yes">no buyer</xsl:message>'
    assert_faults in.xml 'xslt(., "stops.xsl")' 'no buyer'
}

@test "an error names a stylesheet or a schema by its path, not by a URI" {
    mkdir 'my maps'
    echo '<r href="codes.xml"/>' >in.xml
    stylesheet 'my maps/broken.xsl' '<xsl:value-of/>'
    stylesheet 'my maps/late.xsl' '<xsl:value-of select="count(1)"/>'
    stylesheet 'my maps/reads.xsl' '<xsl:copy-of select="document(string(r/@href))"/>'
    stylesheet 'my maps/writes.xsl' '<exsl:document href="out"><x/></exsl:document>'
    stylesheet 'my maps/imports.xsl' '' '<xsl:import href="none.xsl"/>'
    schema 'my maps/includes.xsd' '<xs:include schemaLocation="none.xsd"/>'
    echo '<r/>' >'my maps/other.xsd'
    for file in 'my maps'/*; do
        if [[ $file == *.xsd ]]; then set -- --xsd "$file"; else set -- --map "xslt(., '$file')"; fi
        run ! mbox-put "$@" in.xml
        refute_output --regexp 'file:/|%20'
    done
}

@test "a port's stylesheet is found from any directory" {
    mkdir elsewhere
    stylesheet map.xsl '<out><xsl:value-of select="r"/></out>'
    mbox-send out --map 'xslt(., "map.xsl")' --to 'file:out/{@id}.xml' --declare
    cd elsewhere
    echo '<r>7</r>' | mbox-put -q -t out
    run -0 mbox-send
    assert_file ../out/1.xml '<out>7</out>'
}

@test "elements survive in a flow's variables while it waits" {
    sample
    mkdir flows
    stylesheet flows/name.xsl '<xsl:value-of select="."/>'
    cat >flows/order.flow <<'END'
flow order
port out
receive order = order
set buyer = $order.Buyer
set prices = $order.Line[].Price
for line in $order.Line
    receive go = go by .n = $line.n
    send $line.Sku to out
end
for price in $prices
    send $price ++ " " ++ $price.currency to out
end
for box in $order.Box
    send $box.size to out
end
send xslt($buyer, "name.xsl") to out
send $buyer to out
END
    scope-run --declare flows/order.flow
    mbox-put -q -t order order.xml
    for n in 1 2; do
        echo "<go n='$n'/>" | mbox-put -q -t go
        run -0 scope-run
    done
    run -0 mbox-sub out --peek --body
    assert_output "$(printf '%s\n' 'A&B' '<C>' '0.10 EUR' '0.20 SEK' L Åsa \
        '<Buyer xmlns="urn:order" xmlns:p="urn:parts"><Name>Åsa</Name></Buyer>')"
}

@test "the UBL order, response and cancellation drive one flow" {
    need_samples ubl
    cat >ubl.flow <<'END'
flow ubl
port out
receive order = Order
set due = $order.AnticipatedMonetaryTotal.PayableAmount
send [$order.ID, length($order.OrderLine), number($due), $due.currencyID] to out
receive response = OrderResponse by .OrderReference.ID = $order.ID
receive cancellation = OrderCancellation by .OrderReference.ID = $order.ID
send [$response.OrderReference.ID, $cancellation.CancellationNote] to out
END
    scope-run --declare ubl.flow
    for name in Order OrderCancellation OrderResponse; do
        # shellcheck disable=SC2154
        mbox-put -q --type-from 'xpath(., "local-name()")' "$samples/UBL-$name-2.1-Example.xml"
        run -0 scope-run ubl.flow
    done
    run -0 mbox-sub out --peek --body
    assert_output $'["34",2,6225,"SEK"]\n["34","With reference to phone call"]'
    assert_equal "$(mbox-ls instances --json | jq -r .state)" completed
}

@test "a run notices a change in a file that its stylesheet imports" {
    stylesheet base.xsl one
    stylesheet top.xsl '<xsl:apply-imports/>' '<xsl:import href="base.xsl"/>'
    mbox-send out --to 'file:out/{@id}' --map 'xslt(., "top.xsl")' --declare
    background mbox-send -f >sent
    echo '<r/>' | mbox-put -q -t out
    eventually has_lines sent 1
    stylesheet base.xsl second
    echo '<r/>' | mbox-put -q -t out
    eventually has_lines sent 2
    assert_equal "$(cat out/*)" $'one\nsecond'
}

@test "text that a stylesheet's encoding cannot hold is a fault, and so is an unknown encoding" {
    echo '<r>5 £</r>' >pounds.xml
    echo '<r>5 €</r>' >euros.xml
    stylesheet map.xsl '<xsl:value-of select="r"/>' '<xsl:output method="text"/>'
    sed -i s/UTF-8/ISO-8859-1/ map.xsl
    assert_faults euros.xml 'xslt(., "map.xsl")' 'ISO-8859-1 cannot hold'
    assert_maps pounds.xml 'xslt(., "map.xsl")' $'5 \xa3'
    sed -i s/ISO-8859-1/ISO-8895-1/ map.xsl
    put 65 --map 'xslt(., "map.xsl")' pounds.xml
    assert_stderr 'no such encoding'
}

@test "an element with xsi:nil is null, alone or among others" {
    echo '<o xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><due i:nil="true" why="open"/>
        <n>1</n><n i:nil=" 1 "/><n i:nil="false"/><other nil="true"/></o>' >in.xml
    assert_maps in.xml '[.due == null, .due // "none", .due.why, .n, .n[1], .other, xpath(., "due")]' \
        '[true,"none","open",["1",null,""],null,"",null]'
}

@test "what is not XSLT 1.0 is refused when it is declared, by its name and line" {
    local case
    for case in 'xsl:for-each-group|<xsl:for-each-group select="*" group-by="@k"/>' \
        'the expression if (a) then 1 else 2|<xsl:value-of select="if (a) then 1 else 2"/>' \
        'the expression a eq 1|<a b="{a eq 1}"/>' \
        'the attribute separator|<xsl:value-of select="*" separator=","/>' \
        'the attribute select|<a><xsl:attribute name="b" select="1"/></a>' \
        'the function upper-case|<xsl:if test="false()"><a b="{upper-case(.)}"/></xsl:if>' \
        'the function exsl:none|<xsl:value-of select="exsl:none(.)"/>'; do
        stylesheet new.xsl "${case#*|}"
        stylesheet top.xsl '' '<xsl:import href="new.xsl"/>'
        run -65 --separate-stderr mbox-send out --declare --to file:out/ --map 'xslt(., "top.xsl")'
        assert_stderr ": $(pwd -P)/new.xsl: line 4: ${case%%|*} is not in XSLT 1.0"
    done
}

@test "a stylesheet may define functions, and may do without those that are missing" {
    echo '<r>a</r>' >in.xml
    stylesheet own.xsl '<xsl:value-of xmlns:my="urn:my" select="my:twice(r)"/>
        <xsl:if test="function-available(&quot;exsl:none&quot;)"><xsl:value-of select="exsl:none()"/></xsl:if>
        <xsl:value-of select="count(r[text() and (1 or (2))]/node())"/>{}' \
        '<f:function xmlns:f="http://exslt.org/functions" xmlns:my="urn:my" name="my:twice"
            xsl:extension-element-prefixes="f"><xsl:param name="s"/>
            <f:result select="concat($s, $s)"/></f:function>'
    sed -i 's|extension-element-prefixes="exsl"|xmlns:f="http://exslt.org/functions" extension-element-prefixes="f"|' own.xsl
    assert_maps in.xml 'xslt(., "own.xsl")' 'aa1{}'
}

@test "in a stylesheet that says it is XSLT 2.0, a value of several nodes is a fault" {
    echo '<r><a>1</a><a>2</a></r>' >in.xml
    stylesheet one.xsl '<xsl:value-of select="r/a[2]"/>'
    stylesheet several.xsl '<xsl:value-of select="r/a"/>'
    assert_maps in.xml 'xslt(., "several.xsl")' 1
    sed -i 's/version="1.0"/version="2.0"/' one.xsl several.xsl
    assert_maps in.xml 'xslt(., "one.xsl")' 2
    put 1 --map 'xslt(., "several.xsl")' in.xml
    assert_stderr 'several nodes'
}

@test "XSLT and XPath write numbers without exponents" {
    echo '<r><a>1000000000.10</a><a>234567890.02</a></r>' >in.xml
    stylesheet sum.xsl '<xsl:variable name="n" select="sum(//a)"/><s a="{$n} {{x}} {1 div 1000000}"
        b="{concat(&quot;}&quot;, 3000000000 * 2)}"><xsl:value-of select="$n"/>,<xsl:copy-of select="-$n"/>,<xsl:value-of
        select="string-length(string($n))"/>,<xsl:value-of select="1 div 0"/></s>'
    assert_maps in.xml 'xslt(., "sum.xsl")' \
        '<s a="1234567890.12 {x} 0.000001" b="}6000000000">1234567890.12,-1234567890.12,13,Infinity</s>'
    assert_maps in.xml '[xpath(., "string(sum(a))"), xpath(., "1 div 1000000")]' '["1234567890.12",0.000001]'
}

@test "a stylesheet takes parameters, whose text stays text" {
    echo '<r q="a&apos;b&quot; | /r"/>' >in.xml
    stylesheet p.xsl '<xsl:value-of select="concat($t, &quot;;&quot;, $n, &quot;;&quot;, not($b), &quot;;&quot;, $d)"/>' \
        '<xsl:param name="t"/><xsl:param name="n"/><xsl:param name="b"/><xsl:param name="d" select="7"/>'
    assert_maps in.xml 'xslt(., "p.xsl", {t: .q, n: 10.50, b: false, d: .none})' "a'b\" | /r;10.50;true;7"
    put 1 --map 'xslt(., "p.xsl", {typo: 1})' in.xml
    assert_stderr 'no xsl:param named typo'
    put 1 --map 'xslt(., "p.xsl", {t: [1]})' in.xml
    assert_stderr "cannot be a stylesheet's parameter"
    put 65 --map 'xslt(., .q, {t: 1})' in.xml
    assert_stderr 'a message may not choose a file'
}
