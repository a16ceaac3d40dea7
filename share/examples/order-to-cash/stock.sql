CREATE TABLE stock (sku TEXT PRIMARY KEY, free INTEGER CHECK (free >= 0));
INSERT INTO stock VALUES ('BOLT', 100), ('NUT', 100), ('ANVIL', 1);

-- A line is refused if its item is unknown or short, or if it has been ordered before.
CREATE TABLE line (
    customer TEXT, po TEXT, line TEXT,
    sku TEXT NOT NULL REFERENCES stock, quantity INTEGER NOT NULL CHECK (quantity > 0),
    PRIMARY KEY (customer, po, line)
);
CREATE TRIGGER reserve AFTER INSERT ON line BEGIN
    UPDATE stock SET free = free - new.quantity WHERE sku = new.sku;
END;
