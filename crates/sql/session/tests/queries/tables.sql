CREATE TABLE sales USING parquet AS
SELECT int(id % 100) AS item, int(id % 10) AS store, int(id % 7) AS amount FROM range(0, 5000, 1, 1);
CREATE TABLE items USING parquet AS
SELECT int(id) AS item, int(id % 5) AS brand FROM range(0, 100, 1, 1);
CREATE TABLE stores USING parquet AS
SELECT int(id) AS store, int(id % 2) AS region FROM range(0, 10, 1, 1);
CREATE TEMPORARY VIEW readings AS
SELECT * FROM VALUES (1, 'number', '10'), (2, 'number', '20'), (3, 'word', 'ten'), (4, 'word', NULL)
AS readings(id, kind, text);
