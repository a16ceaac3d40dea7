#!/usr/bin/env bats
# XML that would take all memory, read a file or use the network. It is refused, and kept.

load ../lib/helper
load ../lib/intake
load ../lib/xml

# refuses FILE TEXT: by the splitter, by a path and by a schema alike.
refuses() {
    schema any.xsd '<xs:element name="r"/>'
    assert_damaged "$1" "$2" --split xml:r
    assert_faults "$1" .a "$2"
    assert_damaged "$1" "$2" --xsd any.xsd
}

# untouched STATUS ARG...: mbox-put ends so, and neither opens the file "secret" nor uses a network.
untouched() {
    run "-$1" --separate-stderr traced -f -e trace=openat,open,socket mbox-put "${@:2}"
    # The box's own server or committer is on a Unix socket.
    refute grep -E 'secret|socket\(AF_INET' trace
}

cap() {
    ulimit -t 20
    [[ -n ${SANITIZE:-} ]] || ulimit -d 262144
}

@test "an XML bomb is refused" {
    cap
    {
        echo '<!DOCTYPE r [<!ENTITY e0 "lol">'
        for i in {1..12}; do echo "<!ENTITY e$i \"$(repeat "&e$((i - 1));" 10)\">"; done
        echo ']><r a="&e12;">&e12;</r>'
    } >laughs.xml
    refuses laughs.xml "line 1: the entity 'e0' is refused"
    echo '<!DOCTYPE r [<!ATTLIST r a CDATA "big">]><r/>' >default.xml
    refuses default.xml "default for the attribute 'a' is refused"
    { printf '<r' && seq -f ' a%.0f=""' 500000 && echo '/>'; } >wide.xml
    refuses wide.xml 'as in an XML bomb'
    { printf '<r' && seq -f ' a%.0f=""' 2001 && echo '/>'; } >wide.xml
    refuses wide.xml 'more than 2000 attributes in a tag'
    { printf '<r' && seq -f ' xmlns:a%.0f="u"' 200000 && echo '/>'; } >spaces.xml
    refuses spaces.xml 'as in an XML bomb'
    { printf '<r' && seq -f ' xmlns:a%.0f="u"' 1000 && echo '><a xmlns="u"/></r>'; } >spaces.xml
    refuses spaces.xml 'more than 1000 namespaces'
    { printf '<r>' && seq -f '<a%.0f/>' 120000 && echo '</r>'; } >names.xml
    assert_damaged names.xml 'different names' --split xml:r
    echo "<all xmlns:a='$(repeat u 20000)'><r/></all>" >inherited.xml
    assert_damaged inherited.xml 'bytes of namespaces' --split xml:r
}

@test "external entities and XInclude are refused, and read nothing" {
    echo '<s/>' >secret
    echo "<!DOCTYPE r [<!ENTITY x SYSTEM 'file://$PWD/secret'>]><r>&x;</r>" >general.xml
    refuses general.xml "the external entity 'x' is refused"
    echo "<!DOCTYPE r [<!ENTITY % x SYSTEM '$PWD/secret'> %x;]><r/>" >parameter.xml
    refuses parameter.xml "the external entity 'x' is refused"
    echo "<r><include xmlns='http://www.w3.org/2001/XInclude' href='$PWD/secret'/></r>" >include.xml
    refuses include.xml 'XInclude is refused'
    untouched 1 --split xml:r general.xml parameter.xml include.xml
}

@test "a DTD or a schema that a message names is not read" {
    echo '<!ENTITY x "leak">' >secret
    echo "<!DOCTYPE r SYSTEM '$PWD/secret'><r>&x;</r>" >entity.xml
    refuses entity.xml "Entity 'x' not defined"
    echo "<!DOCTYPE r SYSTEM '$PWD/secret'><r xmlns:i='http://www.w3.org/2001/XMLSchema-instance'
        i:noNamespaceSchemaLocation='$PWD/secret'/>" >in.xml
    stylesheet plain.xsl '<out/>'
    untouched 0 --xsd any.xsd --map 'xslt(., "plain.xsl")' in.xml
}

@test "nesting and sizes past a limit are refused by name, and left where they were" {
    cap
    { repeat '<r>' 100000 && repeat '</r>' 100000; } >deep.xml
    put 1 --split xml:r deep.xml
    assert_stderr "line 1: past the limit 'depth' of 256"
    { repeat '<r>' 300 && repeat '</r>' 300; } >deeper.xml
    put 0 --limit depth=300 --split xml:r --require 'length(.r.r) == 1' deeper.xml
    echo "<all><r>$(repeat x 3000000)</r></all>" >long.xml
    echo "<all><!--$(repeat x 3000000)--><r/></all>" >comment.xml
    for file in long.xml comment.xml; do
        put 1 --limit parsed=1M --split xml:r "$file"
        assert_stderr "past the limit 'parsed'"
    done
    assert_messages .props.file deeper.xml
    assert_none_refused
    echo "<r>$(repeat '<a/>' 100000)</r>" >dense.xml
    put 1 --limit parsed=1M --map .a dense.xml
    assert_stderr "too many nodes: past the limit 'parsed'"
}

@test "a query or a stylesheet that would never end is stopped" {
    cap
    echo "<r>$(repeat '<a/>' 2000)</r>" >in.xml
    assert_faults in.xml 'xpath(., "count(*[count(../*[count(../*) > 1]) > 1])")' 'Operation limit exceeded'
    stylesheet cube.xsl '<xsl:for-each select="r/a"><xsl:for-each select="../a">
        <xsl:if test="count(../a) = 0"/></xsl:for-each></xsl:for-each>'
    assert_faults in.xml 'xslt(., "cube.xsl")' 'limit exceeded'
    stylesheet loop.xsl '<xsl:apply-templates select="/"/>'
    assert_faults in.xml 'xslt(., "loop.xsl")' 'infinite template recursion'
}

@test "schemas and stylesheets fetch nothing" {
    background node -e 'const server = require("http").createServer((_, reply) => reply.end("<r/>"))
        server.listen(0, "127.0.0.1", () => console.log(server.address().port))' >port
    eventually has_lines port 1
    url=http://127.0.0.1:$(<port)/remote
    echo '<r/>' >in.xml
    schema include.xsd "<xs:include schemaLocation='$url'/>"
    schema import.xsd "<xs:import namespace='urn:x' schemaLocation='$url'/>"
    stylesheet import.xsl '' "<xsl:import href='$url'/>"
    stylesheet document.xsl "<xsl:copy-of select=\"document('$url')\"/>"
    for xsd in include.xsd import.xsd; do
        untouched 65 --xsd "$xsd" in.xml
        assert_stderr "$url is refused: nothing is fetched"
    done
    untouched 65 --map 'xslt(., "import.xsl")' in.xml
    assert_stderr "$url is refused: nothing is fetched"
    untouched 1 --map 'xslt(., "document.xsl")' in.xml
    assert_stderr "$url is refused: nothing is fetched"
}

@test "a stylesheet writes nothing, and reads no file that a message names" {
    echo '<s/>' >secret
    echo "<r href='$PWD/secret'/>" >in.xml
    stylesheet write.xsl "<exsl:document href='$PWD/written'><x/></exsl:document>"
    assert_faults in.xml 'xslt(., "write.xsl")' 'written is refused'
    assert [ ! -e written ]
    stylesheet read.xsl '<xsl:copy-of select="document(r/@href)"/>'
    untouched 1 --map 'xslt(., "read.xsl")' in.xml
    assert_stderr 'the stylesheet must spell the name out'
    untouched 65 --map 'xslt(., .href)' in.xml
    assert_stderr 'a message may not choose a file'
}

@test "a stylesheet or a schema may have entities, but no external ones" {
    echo leak >secret
    echo '<r/>' >in.xml
    stylesheet body.xsl '&x;'
    { echo "<!DOCTYPE s SYSTEM 'secret' [<!ENTITY x 'own'>]>" && cat body.xsl; } >own.xsl
    untouched 0 --map 'xslt(., "own.xsl")' in.xml
    assert_equal "$(mbox-ls body 1)" own
    { echo "<!DOCTYPE s [<!ENTITY x SYSTEM 'secret'>]>" && cat body.xsl; } >outer.xsl
    untouched 65 --map 'xslt(., "outer.xsl")' in.xml
    assert_stderr "the external entity 'x' is refused"
    schema body.xsd '<xs:annotation><xs:documentation>&x;</xs:documentation></xs:annotation>'
    { echo "<!DOCTYPE s [<!ENTITY x SYSTEM 'secret'>]>" && cat body.xsd; } >outer.xsd
    untouched 65 --xsd outer.xsd in.xml
    assert_stderr "the external entity 'x' is refused"
}
