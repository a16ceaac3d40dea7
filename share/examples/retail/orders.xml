<?xml version="1.0" encoding="UTF-8"?>
<Orders>
  <Order id="4473" revision="1">
    <customer>Søren Prøve</customer><item>Kettle</item><quantity>1</quantity><price>45.00</price>
  </Order>
  <Order id="4474" revision="1">
    <customer>Inés Ejemplo</customer><item>Mug</item><quantity>6</quantity><price>4.50</price>
  </Order>
</Orders>
