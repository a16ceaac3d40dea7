# shellcheck shell=bash
# For the tests of XML, on top of intake.bash.

# sample: writes order.xml.
sample() {
    cat >order.xml <<'END'
<?xml version="1.0"?>
<Order xmlns="urn:order" xmlns:p="urn:parts" id="attribute" status="new">
  <id>
    34
  </id>
  <p:Line n="1"><Sku>A&amp;B</Sku><Price currency="EUR">0.10</Price><Tag>x</Tag><Tag>y</Tag></p:Line>
  <p:Line n="2"><Sku><![CDATA[<C>]]></Sku><Price currency="SEK">0.20</Price></p:Line>
  <Buyer><Name>Åsa</Name></Buyer>
  <Box size="L"/>
  <Note/>
</Order>
END
}

# assert_maps FILE EXPRESSION RESULT: --map stores exactly that.
assert_maps() {
    local id
    put 0 --map "$2" "$1"
    # shellcheck disable=SC2154
    id=$(jq .id <<<"$output")
    assert_equal "$(mbox-ls body "$id")" "$3"
}

# assert_faults FILE EXPRESSION TEXT: the input is suspended, whole, for that reason.
assert_faults() {
    assert_damaged "$1" "$3" --map "$2"
}

# stylesheet FILE TEMPLATE [DECLARATIONS]: writes one that has this template for the root.
stylesheet() {
    cat >"$1" <<END
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:exsl="http://exslt.org/common" extension-element-prefixes="exsl">
  ${3:-}<xsl:output omit-xml-declaration="yes" encoding="UTF-8"/>
  <xsl:template match="/">$2</xsl:template>
</xsl:stylesheet>
END
}

# schema FILE DECLARATIONS
schema() {
    echo "<xs:schema xmlns:xs=\"http://www.w3.org/2001/XMLSchema\">$2</xs:schema>" >"$1"
}
