CREATE TABLE invoice (id TEXT, amount TEXT, PRIMARY KEY (id, amount));
INSERT INTO invoice VALUES ('INV-1', '120.10'), ('INV-2', '0.20'), ('INV-3', '2500.00');

-- A payment locks its invoice, unless the bank has returned it.
CREATE TABLE payment (
    run TEXT, invoice TEXT, amount TEXT, state TEXT,
    FOREIGN KEY (invoice, amount) REFERENCES invoice
);
CREATE UNIQUE INDEX paid_once ON payment (invoice) WHERE state != 'returned';
