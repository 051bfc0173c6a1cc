CREATE TABLE prices USING parquet PARTITIONED BY (shop) AS
SELECT nullif(int(id % 50), 0) AS pence, if(id % 2 = 0, NULL, id) AS odd, string(id) AS code, int(id % 2) AS shop
FROM range(0, 1001, 1, 1);

SELECT count(*), min(pence), max(pence), max(odd) FROM prices;

-- A partition's rows are kept or dropped together. In one, `odd` is always null.
SELECT shop, count(*), min(odd), max(pence) FROM prices WHERE shop < 2 GROUP BY shop;

-- The bounds of text may have been shortened, so the reader gives the real rows.
SELECT min(code), max(pence) FROM prices;

-- Each of these needs more than bounds.
SELECT min(pence), count(odd) FROM prices;

SELECT min(pence) FROM prices WHERE odd > 900;

SELECT max(pence % 7) FROM prices;
