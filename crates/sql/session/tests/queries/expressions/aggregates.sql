-- Plain calls whose results can be combined need no copy of the rows.
SELECT region, count(DISTINCT store % 3), count(*), avg(store), max(store) FILTER (WHERE store < 5) FROM stores
GROUP BY region;

SELECT count(DISTINCT store), count(*), sum(store) FROM stores WHERE store < 0;

-- Adding a constant to a small integer cannot overflow, so such sums share their work.
SELECT sum(small + 1), sum(small + 2), sum(DISTINCT small + 3) FROM (SELECT nullif(smallint(store % 4), 0S) AS small FROM stores);
