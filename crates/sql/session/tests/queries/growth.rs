//! Plans grow in proportion to their queries, however often those reuse their parts.
//!
//! These count what is in a plan. `bench/python/growth.py` times the same shapes.

use crate::harness::Database;

/// Checks that each further `step` levels add no more to the plans than the last did.
fn assert_linear(step: usize, mut size_at: impl FnMut(usize) -> usize) {
    let [small, medium, large] = [step, 2 * step, 3 * step].map(&mut size_at);
    assert!(small < medium, "the sizes are {small}, {medium} and {large}");
    assert!(
        large - medium <= (medium - small) * 11 / 10,
        "the sizes are {small}, {medium} and {large}"
    );
}

/// A query that reads `table` twice. After n of them, each `v` is the greatest of n + 1 neighbours.
fn self_join(table: &str) -> String {
    format!(
        "SELECT a.id, greatest(a.v, b.v) AS v FROM {table} a JOIN {table} b ON a.id = (b.id + 1) % 50"
    )
}

const START: &str = "SELECT id, int(id = 0) AS v FROM range(50)";

#[test]
fn ctes_that_are_each_used_twice_add_a_fixed_number_of_operators() {
    let database = Database::new();
    assert_linear(12, |count| {
        let steps =
            (1..=count).map(|at| format!(", t{at} AS ({})", self_join(&format!("t{}", at - 1))));
        let sql = format!(
            "WITH t0 AS ({START}){} SELECT sum(v) FROM t{count}",
            steps.collect::<String>()
        );
        assert_eq!(database.answer(&sql), (count + 1).to_string());
        database.plans(&sql).lines().count()
    });
}

#[test]
fn a_cached_step_reads_only_the_cache_before_it() {
    let database = Database::new();
    database.execute(&format!("CACHE TABLE t0 AS {START}"));
    for at in 1..=40 {
        let step = self_join(&format!("t{}", at - 1));
        database.execute(&format!("CACHE TABLE t{at} AS {step}"));
    }
    let plans = database.plans(&self_join("t40"));
    assert!(plans.lines().count() < 20, "{plans}");
    assert_eq!(database.answer("SELECT sum(v) FROM t40"), "41");
}

#[test]
fn nested_functions_that_read_an_argument_twice_do_not_copy_it() {
    let database = Database::new();
    let templates = [
        "nullif(@, 7)",
        "nanvl(@, 0)",
        "int(@ BETWEEN 0 AND 5)",
        "int(@ IN (id, 1))",
        "CASE @ WHEN 0 THEN 0 WHEN 1 THEN 1 END",
    ];
    for template in templates {
        assert_linear(30, |depth| {
            let nested = (0..depth).fold("id".to_owned(), |inner, _| template.replace('@', &inner));
            let sql = format!("SELECT int({nested}) AS v FROM range(1, 2)");
            assert_eq!(database.answer(&sql), "1", "{template}");
            database.plans(&sql).matches('(').count()
        });
    }
}

#[test]
fn an_error_deep_within_nested_functions_is_raised_at_once() {
    let nested = (0..100).fold("1 / id".to_owned(), |inner, _| format!("nullif({inner}, 7)"));
    let answer = Database::new().answer(&format!("SELECT {nested} AS v FROM range(3)"));
    assert_eq!(answer, "error DIVIDE_BY_ZERO");
}

#[test]
fn each_join_of_a_long_chain_adds_a_fixed_number_of_operators() {
    let database = Database::new();
    assert_linear(40, |count| {
        let joins =
            (0..count).map(|at| format!(" JOIN range({}) t{at} ON t.id = t{at}.id", at + 10));
        let sql = format!("SELECT count(*) FROM range(10) t{}", joins.collect::<String>());
        assert_eq!(database.answer(&sql), "10");
        database.plans(&sql).lines().count()
    });
}
