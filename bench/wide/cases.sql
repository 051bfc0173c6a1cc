-- strings/clean_up
SELECT max(lower(trim(note))), max(concat_ws('|', country, upper(url))) FROM events
-- strings/regexp_extract
SELECT count(DISTINCT regexp_extract(url, 'shop([0-9]+)[.]example[.]org/([a-z]+)', 2)) FROM events
-- strings/regexp_replace
SELECT sum(length(regexp_replace(note, '[0-9]+', '#'))) FROM events
-- duckdb
SELECT sum(length(regexp_replace(note, '[0-9]+', '#', 'g'))) FROM events
-- strings/split
SELECT max(split(url, '/')[4]), sum(size(split(note, ' '))) FROM events
-- duckdb
SELECT max(split(url, '/')[5]), sum(len(split(note, ' '))) FROM events
-- strings/like
SELECT count(*) FROM events WHERE url LIKE '%search%ref=4%' OR note LIKE '%W1A%'
-- strings/sha2
SELECT max(sha2(url, 256)) FROM events
-- duckdb
SELECT max(sha256(url)) FROM events
-- casts/text_to_number
SELECT sum(CAST(typed_number AS DECIMAL(12, 2))), max(CAST(typed_number AS DOUBLE)) FROM events
-- casts/number_to_text
SELECT max(CAST(amount AS STRING)), max(CAST(score AS STRING)), max(CAST(day AS STRING)) FROM events
-- time/parse
SELECT CAST(max(to_timestamp(typed_time, 'yyyy-MM-dd HH:mm:ss')) AS STRING) FROM events
-- duckdb
SELECT max(strptime(typed_time, '%Y-%m-%d %H:%M:%S')) FROM events
-- time/format
SELECT date_format(ts, 'yyyy-MM') m, count(*) FROM events GROUP BY m ORDER BY m
-- duckdb
SELECT strftime(ts::TIMESTAMP, '%Y-%m') m, count(*) FROM events GROUP BY m ORDER BY m
-- time/fields
SELECT sum(hour(ts)), sum(month(day)), count(DISTINCT date_trunc('week', ts)) FROM events
-- duckdb
SELECT sum(hour(ts::TIMESTAMP)), sum(month(day)), count(DISTINCT date_trunc('week', ts::TIMESTAMP)) FROM events
-- numbers/decimal
SELECT sum(round(amount * qty / 1.19, 2)), max(amount % 7) FROM events
-- numbers/case_when
SELECT sum(CASE WHEN qty < 3 THEN score WHEN country IN ('de', 'fr', 'se') THEN score * 2 WHEN qty > 17 THEN 1 ELSE coalesce(score, 0) / qty END) FROM events
-- json/path
SELECT get_json_object(payload, '$.device.os') os, count(*) FROM events GROUP BY os ORDER BY os
-- duckdb
SELECT payload ->> '$.device.os' os, count(*) FROM events GROUP BY os ORDER BY os
-- json/from_json
SELECT sum(p.n), max(p.device.width) FROM (SELECT from_json(payload, 'kind STRING, n INT, device STRUCT<os: STRING, width: INT>') p FROM events)
-- duckdb
SELECT sum(p.n), max(p.device.width) FROM (SELECT from_json(payload, '{"kind":"VARCHAR","n":"INT","device":{"os":"VARCHAR","width":"INT"}}') p FROM events)
-- json/to_json
SELECT sum(length(to_json(struct(id, country, qty, tags, address)))) FROM events
-- duckdb
SELECT sum(length(to_json({id: id, country: country, qty: qty, tags: tags, address: address}))) FROM events
-- nested/explode
SELECT tag, count(*) n FROM (SELECT explode(tags) tag FROM events) GROUP BY tag ORDER BY n DESC, tag LIMIT 5
-- duckdb
SELECT tag, count(*) n FROM (SELECT unnest(tags) tag FROM events) GROUP BY tag ORDER BY n DESC, tag LIMIT 5
-- nested/array_functions
SELECT count_if(array_contains(tags, 't7')), sum(size(array_distinct(tags))), max(array_join(sort_array(tags), ',')) FROM events
-- duckdb
SELECT count_if(list_contains(tags, 't7')), sum(len(list_distinct(tags))), max(array_to_string(list_sort(tags), ',')) FROM events
-- nested/one_field
SELECT sum(address.zip) FROM events
-- aggregate/few_groups
SELECT country, sum(amount), avg(score), min(qty), count(*) FROM events GROUP BY country ORDER BY country
-- aggregate/many_groups
SELECT count(*), max(n) FROM (SELECT url, user_id, count(*) n, sum(qty) q FROM events GROUP BY url, user_id) WHERE q > 0
-- aggregate/count_distinct
SELECT country, count(DISTINCT user_id), count(DISTINCT address.city), sum(qty) FROM events GROUP BY country ORDER BY country
-- aggregate/approx_distinct
SELECT count(*) FROM (SELECT day, approx_count_distinct(user_id) n FROM events GROUP BY day) WHERE n > 100
-- aggregate/spread
SELECT max(s), min(c) FROM (SELECT user_id % 50000 k, stddev(score) s, corr(score, qty) c FROM events GROUP BY k)
-- aggregate/approx_percentile
SELECT country, round(percentile_approx(score, 0.9), -2) FROM events GROUP BY country ORDER BY country
-- duckdb
SELECT country, round(approx_quantile(score, 0.9), -2) FROM events GROUP BY country ORDER BY country
-- aggregate/collect_set
SELECT sum(size(c)) FROM (SELECT user_id, collect_set(country) c FROM events GROUP BY user_id)
-- duckdb
SELECT sum(len(c)) FROM (SELECT user_id, list(DISTINCT country) c FROM events GROUP BY user_id)
-- aggregate/rollup
SELECT count(*), sum(total) FROM (SELECT country, day, qty, sum(amount) total FROM events GROUP BY ROLLUP (country, day, qty))
-- window/latest_per_key
SELECT sum(qty), max(url) FROM (SELECT qty, url, row_number() OVER (PARTITION BY user_id ORDER BY id DESC) n FROM events) WHERE n = 1
-- window/lag
SELECT sum(gap) FROM (SELECT id - lag(id) OVER (PARTITION BY user_id ORDER BY id) gap FROM events)
-- window/moving_average
SELECT max(a) FROM (SELECT avg(score) OVER (PARTITION BY country ORDER BY id ROWS BETWEEN 99 PRECEDING AND CURRENT ROW) a FROM events)
-- join/large_to_small
SELECT plan, sum(amount) FROM events JOIN users USING (user_id) WHERE age > 30 GROUP BY plan ORDER BY plan
-- join/large_to_large
SELECT count(*), max(b.url) FROM events a JOIN events b ON a.id = b.id + 7 WHERE a.country <> b.country
-- join/anti
SELECT count(*) FROM users u WHERE NOT EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.user_id AND e.qty > 15)
-- join/range
SELECT count(*), sum(band) FROM (SELECT score FROM events WHERE id % 8 = 0) e JOIN (SELECT user_id band, user_id * 0.5 low, user_id * 0.5 + 0.5 high FROM users WHERE user_id < 2000) b ON e.score >= CAST(b.low AS DOUBLE) AND e.score < CAST(b.high AS DOUBLE)
-- plan/shared_subquery
WITH spend AS (SELECT user_id, country, sum(amount) total FROM events GROUP BY user_id, country)
SELECT count(*) FROM spend a JOIN spend b USING (user_id) JOIN spend c USING (user_id) WHERE a.country = 'de' AND b.total > a.total AND c.total < a.total
-- plan/top_n_wide
SELECT id, url, note, payload FROM events ORDER BY amount DESC, id LIMIT 10
-- plan/count_only
SELECT count(*), min(id), max(id) FROM events
-- read/csv
-- duckdb
SELECT count(*), sum(amount), max(note), max(url), max(day), sum(qty) FROM read_csv('$DATA/csv/*.csv')
-- read/csv_inferred
-- duckdb
SELECT count(*), max(score) FROM read_csv('$DATA/csv/*.csv', sample_size = -1)
-- read/json
-- duckdb
SELECT count(*), max(address.city), sum(len(tags)), max(url) FROM read_json('$DATA/json/*.json')
-- write/parquet
-- duckdb
COPY events TO '$OUT' (FORMAT parquet, PER_THREAD_OUTPUT)
-- write/parquet_partitioned
-- duckdb
COPY (SELECT id, user_id, url, amount, country FROM events) TO '$OUT' (FORMAT parquet, PARTITION_BY country)
-- write/csv
-- duckdb
COPY (SELECT id, day, country, url, amount, score FROM events) TO '$OUT' (FORMAT csv, PER_THREAD_OUTPUT)
-- write/sorted
-- duckdb
COPY (SELECT user_id, id, url, amount FROM events ORDER BY url, id) TO '$OUT' (FORMAT parquet)
-- maps/build_and_look_up
SELECT sum(m['qty']), sum(element_at(m, 'zip')), sum(size(map_keys(m))) FROM (SELECT map('qty', qty, 'zip', address.zip, country, 1) m FROM events)
-- duckdb
SELECT sum(m['qty']), sum(m['zip']), sum(len(map_keys(m))) FROM (SELECT map(['qty', 'zip', country], [qty, address.zip, 1]) m FROM events)
-- maps/from_text
SELECT count(DISTINCT str_to_map(substring_index(url, '?', -1), '&', '=')['ref']) FROM events
-- duckdb
none
-- maps/explode
SELECT key, sum(value) FROM (SELECT explode(map('qty', qty, 'zip', address.zip)) FROM events) GROUP BY key ORDER BY key
-- duckdb
SELECT e.key, sum(e.value) FROM (SELECT unnest(map_entries(map(['qty', 'zip'], [qty, address.zip]))) e FROM events) GROUP BY 1 ORDER BY 1
-- lambdas/transform_and_filter
SELECT sum(size(filter(transform(tags, t -> upper(t)), t -> t LIKE 'T1%'))) FROM events
-- duckdb
SELECT sum(len(list_filter(list_transform(tags, lambda t: upper(t)), lambda t: t LIKE 'T1%'))) FROM events
-- lambdas/fold_and_exists
SELECT sum(aggregate(tags, 0, (total, t) -> total + length(t))), count_if(exists(tags, t -> t = 't42')) FROM events
-- duckdb
SELECT sum(list_sum(list_transform(tags, lambda t: length(t)))), count_if(len(list_filter(tags, lambda t: t = 't42')) > 0) FROM events
-- time/zones
SELECT hour(from_utc_timestamp(ts, 'America/New_York')) h, count(*) FROM events GROUP BY h ORDER BY h
-- duckdb
SELECT hour(ts AT TIME ZONE 'America/New_York') h, count(*) FROM events GROUP BY h ORDER BY h
-- time/arithmetic
SELECT sum(datediff(last_day(day), day)), max(add_months(day, qty)), sum(unix_timestamp(ts) % 60), sum(dayofweek(date_add(day, qty))) FROM events
-- duckdb
SELECT sum(last_day(day) - day), max((day + to_months(qty))::DATE), sum(epoch(ts)::BIGINT % 60), sum(1 + dayofweek(day + qty)) FROM events
-- time/tumbling_window
SELECT count(*), max(total) FROM (SELECT sum(amount) total FROM events GROUP BY window(ts, '15 minutes'), country)
-- duckdb
SELECT count(*), max(total) FROM (SELECT sum(amount) total FROM events GROUP BY time_bucket(INTERVAL 15 MINUTES, ts::TIMESTAMP), country)
-- strings/pad_and_mask
SELECT max(lpad(CAST(user_id AS STRING), 10, '0')), max(concat(left(note, 3), repeat('*', 4), right(note, 2))), max(translate(url, '/?', '__')) FROM events
-- strings/parse_url
SELECT parse_url(url, 'HOST') host, count(*) FROM events GROUP BY host ORDER BY host
-- duckdb
SELECT split_part(url, '/', 3) host, count(*) FROM events GROUP BY host ORDER BY host
-- strings/surrogate_key
SELECT max(md5(concat_ws('|', user_id, day, country))) FROM events
-- numbers/math
SELECT sum(ln(1 + score)), sum(sqrt(score) * pow(qty, 1.5)), sum(floor(score / 10)), max(greatest(score, qty)) FROM events
-- aggregate/cube
SELECT count(*), sum(n) FROM (SELECT count(*) n FROM events GROUP BY CUBE (country, qty, month(day)))
-- aggregate/median
SELECT country, median(score) FROM events GROUP BY country ORDER BY country
-- aggregate/first_and_last
SELECT max(first_url), sum(last_qty) FROM (SELECT min_by(url, id) first_url, max_by(qty, id) last_qty FROM events GROUP BY user_id)
-- aggregate/conditional
SELECT day, sum(amount) FILTER (WHERE country = 'de'), count_if(score IS NULL), sum(CASE WHEN qty > 10 THEN qty END) FROM events GROUP BY day ORDER BY day
-- aggregate/ordered_list
SELECT sum(length(path)) FROM (SELECT array_join(sort_array(collect_list(country)), '>') path FROM events GROUP BY user_id)
-- duckdb
SELECT sum(length(path)) FROM (SELECT array_to_string(list_sort(list(country)), '>') path FROM events GROUP BY user_id)
-- window/running_total
SELECT max(total) FROM (SELECT sum(amount) OVER (PARTITION BY user_id ORDER BY id) total FROM events)
-- window/range_frame
SELECT sum(recent) FROM (SELECT count(*) OVER (PARTITION BY user_id ORDER BY id RANGE BETWEEN 100000 PRECEDING AND CURRENT ROW) recent FROM events)
-- window/share_of_group
SELECT max(share) FROM (SELECT score / sum(score) OVER (PARTITION BY day, country) share FROM events)
-- window/ranks
SELECT sum(place), sum(decile) FROM (SELECT dense_rank() OVER w place, ntile(10) OVER w decile FROM events WINDOW w AS (PARTITION BY day ORDER BY amount DESC))
-- window/fill_forward
SELECT sum(filled) FROM (SELECT last(score) IGNORE NULLS OVER (PARTITION BY user_id ORDER BY id) filled FROM events)
-- duckdb
SELECT sum(filled) FROM (SELECT last_value(score IGNORE NULLS) OVER (PARTITION BY user_id ORDER BY id) filled FROM events)
-- window/sessions
SELECT max(visit) FROM (SELECT sum(is_new) OVER (PARTITION BY user_id ORDER BY id) visit FROM (SELECT user_id, id, CASE WHEN id - lag(id) OVER (PARTITION BY user_id ORDER BY id) < 5000 THEN 0 ELSE 1 END is_new FROM events))
-- join/left_outer
SELECT plan, count(*), count(e.id) FROM users u LEFT JOIN events e ON u.user_id = e.user_id AND e.qty > 10 GROUP BY plan ORDER BY plan
-- join/full_outer
SELECT count(*), count(a.total), count(b.total) FROM (SELECT url, sum(amount) total FROM events WHERE id % 2 = 0 GROUP BY url) a FULL JOIN (SELECT url, sum(amount) total FROM events WHERE id % 2 = 1 GROUP BY url) b USING (url)
-- join/correlated_scalar
SELECT count(*) FROM events e WHERE qty > (SELECT avg(qty) FROM events WHERE user_id = e.user_id)
-- sets/union_distinct
SELECT count(*) FROM (SELECT user_id, day FROM events WHERE qty < 12 UNION SELECT user_id, joined FROM users)
-- sets/except
SELECT count(*) FROM (SELECT user_id, country FROM events WHERE id < 2000000 EXCEPT SELECT user_id, country FROM events WHERE id >= 2000000)
-- write/json
-- duckdb
COPY (SELECT id, day, country, url, amount, tags, address FROM events) TO '$OUT' (FORMAT json, PER_THREAD_OUTPUT)
