//! The trial on this machine. This also has `cargo test` build it for the tests of real services.

use std::process::Command;

fn trial(master: &str, settings: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firesteel-trial"));
    command.env("FIRESTEEL_MASTER", master).env("FIRESTEEL_CONF", settings).args(arguments);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn its_answer_is_what_a_plain_loop_gives() {
    let sums = Vec::from_iter((0..1009).map(|key| (key..60_000).step_by(1009).sum::<i64>()));
    let term = |n: i64| (n % 1009 + n * sums[n as usize % 1009]) % 1_000_003;
    let expected: i64 = (0..60_000).map(term).sum();
    assert_eq!(trial("local[2]", "", &["answer", "0"]), expected.to_string());
}

#[test]
fn a_local_cluster_grows_and_shrinks_with_its_work() {
    let settings = "spark.dynamicAllocation.enabled=true\n\
                    spark.dynamicAllocation.executorIdleTimeout=500ms\n\
                    spark.dynamicAllocation.schedulerBacklogTimeout=200ms";
    assert_eq!(trial("local-cluster[3,1,128]", settings, &["elastic"]), "[0,3,1,0,5]");
}
