//! Records come back as they went in, whichever way they travel.

use std::collections::BTreeMap;
use std::fmt::Debug;

use firesteel::{Context, Record, StorageLevel};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Loose {
    Number(i64),
    Text(String),
    Point { x: f64, y: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sparse {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    maybe: Option<Option<u8>>,
    #[serde(flatten)]
    rest: BTreeMap<String, Loose>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Empty,
    Full { size: u64 },
}

fn assert_unchanged<T: Record + PartialEq + Debug>(cx: &Context, records: Vec<T>) {
    let rdd = cx.parallelize(records.clone(), 2).zip_with_index().map(|(record, at)| (at, record));
    let grouped = rdd.group_by_key().flat_map_values(|group| group);
    let stored = grouped.persist(StorageLevel::DISK_ONLY).sort_by_key().values();
    assert_eq!(stored.checkpoint().unwrap().collect().unwrap(), records);
    let shared = cx.broadcast(records.clone()).unwrap();
    let passed = cx.range(0..1, 1).with((shared, records.clone()));
    let returned = passed.map(|(shared, direct), _| [Vec::clone(shared), direct.clone()]);
    assert_eq!(returned.collect().unwrap(), [[records.clone(), records]]);
}

#[test]
fn any_serde_type_survives_shuffles_disks_checkpoints_and_broadcasts() {
    on_both_masters(|cx| {
        let folder = tempfile::tempdir().unwrap();
        cx.set_checkpoint_dir(&folder);
        let loose =
            vec![Loose::Number(-1), Loose::Text("1".into()), Loose::Point { x: 0.5, y: 1.0 }];
        let rest =
            BTreeMap::from_iter(["a", "b", "c"].map(String::from).into_iter().zip(loose.clone()));
        assert_unchanged(cx, vec![None, Some(None), Some(Some(()))]);
        assert_unchanged(cx, vec![(), (), ()]);
        assert_unchanged(cx, vec![(i128::MIN, u64::MAX, 'é', f32::MIN_POSITIVE, vec![0_u8, 255])]);
        assert_unchanged(cx, loose);
        assert_unchanged(cx, vec![Tagged::Empty, Tagged::Full { size: u64::MAX }]);
        assert_unchanged(cx, vec![json!(null), json!({ "a": [1, -2, 2.5, "x", null, {}] })]);
        assert_unchanged(
            cx,
            vec![
                Sparse { note: None, maybe: Some(None), rest },
                Sparse { note: Some(String::new()), maybe: None, rest: BTreeMap::new() },
            ],
        );
    });
}
