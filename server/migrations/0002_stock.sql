-- Prices and quantities are exact decimals, kept as text because SQLite has no such type.

CREATE TABLE items (
    sku   TEXT PRIMARY KEY,
    name  TEXT NOT NULL,
    price TEXT NOT NULL,
    qty   TEXT NOT NULL
);

-- Goods that left although the books did not have them.
CREATE TABLE stock_discrepancies (
    doc_no      TEXT NOT NULL,
    sku         TEXT NOT NULL,
    shortfall   TEXT NOT NULL,
    recorded_at BIGINT NOT NULL
);
