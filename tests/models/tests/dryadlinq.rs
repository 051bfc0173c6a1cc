//! The manual's table of DryadLINQ's operators, and those of them that go by a dataset's order.

use firesteel::{Config, Context};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const MANUAL: &str = include_str!("../../../docs/programming-models.md");

#[test]
fn each_line_of_the_table_is_run_by_the_program_below_it() {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with("DryadLINQ")).unwrap();
    let (table, program) = section.split_once("```rust").unwrap();
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("| `")).collect();
    assert!(rows.len() > 20);
    for row in rows {
        let cells: Vec<_> = row.split(" | ").collect();
        let spans = cells[1].split('`').skip(1).step_by(2);
        let methods: Vec<_> = spans.map(|span| span.split('(').next().unwrap()).collect();
        assert!(!methods.is_empty(), "{row} names nothing");
        for method in methods {
            let is_called =
                [".", "::"].iter().any(|by| program.contains(&format!("{by}{method}(")));
            assert!(is_called, "the program never calls `{method}`");
        }
    }
}

#[test]
fn ordered_operators_agree_with_a_vectors_however_the_records_are_partitioned() {
    for master in ["local[2]", "local-cluster[2,1,1024]"] {
        let cx = Context::new(Config::new().master(master)).unwrap();
        for seed in 0..25 {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let all: Vec<u8> =
                (0..random.random_range(0..25)).map(|_| random.random_range(0..12)).collect();
            // The filter leaves partitions of uneven sizes, some empty.
            let rdd = cx.parallelize(all.clone(), random.random_range(1..9)).filter(|n| n % 4 != 0);
            let list: Vec<_> = all.into_iter().filter(|n| n % 4 != 0).collect();
            let (each, count) = (|| list.iter().copied(), random.random_range(1..8_usize));

            assert!(each().take(count).eq(rdd.limit(count as u64).collect().unwrap()));
            assert!(each().skip(count).eq(rdd.skip(count as u64).collect().unwrap()));
            assert!(
                each().take_while(|n| *n < 10).eq(rdd.take_while(|n| *n < 10).collect().unwrap())
            );
            assert!(
                each().skip_while(|n| *n < 10).eq(rdd.skip_while(|n| *n < 10).collect().unwrap())
            );
            assert!(each().rev().eq(rdd.reverse().collect().unwrap()));
            assert!(list.windows(count).eq(rdd.sliding(count).collect().unwrap()));
            assert_eq!(rdd.last().unwrap(), each().next_back());
            assert_eq!(rdd.any(|n| *n == 11).unwrap(), list.contains(&11));
            assert_eq!(rdd.all(|n| *n != 7).unwrap(), !list.contains(&7));
            assert!(rdd.sequence_equal(&cx.parallelize(list.clone(), 2)).unwrap());
            assert_eq!(rdd.sequence_equal(&rdd.reverse()).unwrap(), each().eq(each().rev()));
        }
    }
}

#[test]
fn operators_refuse_arguments_that_they_cannot_work_with() {
    let cx = Context::local(2).unwrap();
    let (two, three) = (cx.range(0..6, 2), cx.range(0..6, 3));
    let zipped = two.zip_partitions(&three, Iterator::chain).count();
    assert!(zipped.unwrap_err().to_string().contains("have 2 and 3 partitions"));
    assert!(two.sliding(0).count().unwrap_err().to_string().contains("width must be 1 or more"));
    let assumed =
        two.map(|n| (n, ())).assume_partitioned_by(&firesteel::Partitioner::hash(3)).count();
    assert!(assumed.unwrap_err().to_string().contains("2 partitions, and the partitioner 3"));
}
