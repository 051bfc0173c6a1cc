//! Which settings are reported as having no effect.

use firesteel_engine::Config;

#[test]
fn a_setting_that_hadoops_clients_read_is_not_reported() {
    let config = Config::new()
        .set("spark.hadoop.hadoop.security.authentication", "kerberos")
        .set("spark.hadoop.hadoop.rpc.protection", "privacy")
        .set("spark.hadoop.fs.permissions.umask-mode", "077")
        .set("spark.hadoop.mapreduce.map.memory.mb", 512);
    assert_eq!(Vec::from_iter(config.unknown_keys()), ["spark.hadoop.mapreduce.map.memory.mb"]);
}
