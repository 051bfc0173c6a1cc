//! Saved models: this release's, the first version's, and ones that must be refused.

use std::fs;
use std::path::{Path, PathBuf};

use firesteel_ml::{
    Als, AlsModel, KMeans, KMeansModel, LinearModel, LinearRegression, LogisticModel,
    LogisticRegression, Rating,
};

use crate::support::{assert_fails, dataset, local, on_both_masters, random_rows};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ml/models-v1").join(name)
}

#[test]
fn a_model_comes_back_to_the_last_digit() {
    on_both_masters(|cx| {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let data = dataset(cx, &random_rows(0, 100), 2).unwrap();

        let linear = LinearRegression::new().fit(&data).unwrap().model;
        linear.save(cx, path("linear")).unwrap();
        assert_eq!(LinearModel::load(cx, path("linear")).unwrap(), linear);
        assert_fails(linear.save(cx, path("linear")), "exists");

        let logistic = LogisticRegression::new().fit(&data).unwrap().model;
        logistic.save(cx, path("logistic")).unwrap();
        assert_eq!(LogisticModel::load(cx, path("logistic")).unwrap(), logistic);

        let clusters = KMeans::new(3).fit(&data).unwrap().model;
        clusters.save(cx, path("clusters")).unwrap();
        assert_eq!(KMeansModel::load(cx, path("clusters")).unwrap(), clusters);

        let ratings = (0..60).map(|n| Rating::from((u64::MAX - n / 6, n % 6, (n % 5) as f64)));
        let als = Als::new(3).fit(&cx.parallelize(ratings, 3)).unwrap().model;
        als.save(path("als")).unwrap();
        let vectors = |model: &AlsModel| {
            let mut all = model.users().union(model.items()).collect().unwrap();
            all.sort_by_key(|(id, _)| *id);
            (model.rank(), all)
        };
        assert_eq!(vectors(&AlsModel::load(cx, path("als")).unwrap()), vectors(&als));
    });
}

#[test]
fn models_of_version_1_open() {
    let (cx, row) = (local(), [3.0, 4.0]);
    assert_eq!(LinearModel::load(&cx, fixture("linear")).unwrap().predict(&row).unwrap(), 5.0);
    assert_eq!(LogisticModel::load(&cx, fixture("logistic")).unwrap().predict(&row).unwrap(), -1.0);
    assert_eq!(KMeansModel::load(&cx, fixture("k-means")).unwrap().predict(&row).unwrap(), 1);
    let als = AlsModel::load(&cx, fixture("als")).unwrap();
    assert_eq!(als.recommend(1, 9).unwrap(), [(8, 4.0), (7, 2.5)]);
}

#[test]
fn newer_damaged_and_other_models_are_refused_by_name() {
    let (cx, folder) = (local(), tempfile::tempdir().unwrap());
    let edited = |name, old: &str, new: &str| {
        for part in ["part-00000", "part-00001"] {
            let text = fs::read_to_string(fixture(name).join(part)).unwrap();
            fs::write(folder.path().join(part), text.replace(old, new)).unwrap();
        }
        folder.path()
    };
    let k_means = |old, new| KMeansModel::load(&cx, edited("k-means", old, new));
    assert_fails(k_means("1,\"kind\"", "2,\"sort\""), "has model format version 2");
    assert_fails(k_means("firesteel-model", "other"), "is not a saved model");
    assert_fails(k_means("5.0,5.0", "5.0"), "damaged model: its parts do not fit");
    assert_fails(k_means("]]}", ""), "damaged model");
    let als = |old, new| AlsModel::load(&cx, edited("als", old, new));
    assert_fails(als("{\"item\":[8,[2.0,1.0]]}\n", ""), "it has 2 of its 3 lines");
    assert_fails(als("[2.0,1.0]", "[2.0]"), "different lengths");
    assert_fails(LinearModel::load(&cx, fixture("als")), "of kind als, not linear-regression");
    assert_fails(LinearModel::load(&cx, fixture("none")), "none");
}
