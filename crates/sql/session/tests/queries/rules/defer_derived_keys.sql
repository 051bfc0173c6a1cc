SELECT store, store % 3, 'all' AS kind, count(*) FROM sales WHERE store < 4 GROUP BY 1, 2, 3;

-- A key that an aggregate reads is needed for every row.
SELECT region, region + 1, sum(region + 1) FROM stores GROUP BY 1, 2;

-- The only key stays, so that no rows give no groups.
SELECT 'all' AS kind, count(*) FROM stores WHERE store < 0 GROUP BY 1;
