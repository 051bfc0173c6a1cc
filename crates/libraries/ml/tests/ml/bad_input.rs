//! Each mistake gets an error that names it.

use firesteel_ml::{
    Als, Dataset, KMeans, LinearRegression, LogisticRegression, Rating, SparseVector,
};

use crate::support::{assert_fails, dataset, local, on_both_masters, random_rows};

#[test]
fn rows_are_checked_when_a_dataset_is_made() {
    on_both_masters(|cx| {
        assert_fails(dataset(cx, &[], 2), "it is empty");
        let uneven = [(0.0, vec![1.0, 2.0]), (1.0, vec![1.0])];
        assert_fails(
            dataset(cx, &uneven, 1),
            "has 1 features, and the first 2: rows have different",
        );
        assert_fails(dataset(cx, &uneven, 3), "different lengths: 2 features, and later 1");
        assert_fails(dataset(cx, &[(0.0, vec![])], 1), "has 0 features");
        for (bad, shown) in [(f64::NAN, "NaN"), (f64::NEG_INFINITY, "-inf"), (1e200, "1e200")] {
            let mut rows = random_rows(0, 1500);
            rows[1200].1[3] = bad;
            let place = format!("row 1200 of this partition has {shown} as feature 3");
            assert_fails(dataset(cx, &rows, 1), &place);
            assert_fails(dataset(cx, &[(bad, vec![1.0])], 1), &format!("{shown} as its label"));
        }
    });
    let cx = local();
    let sparse = |width, entries: &[(u32, f64)]| {
        Dataset::labelled(&cx.parallelize([(0.0, SparseVector::new(width, entries.to_vec()))], 1))
    };
    assert_fails(sparse(9, &[(4, 1.0), (2, 1.0), (4, 2.0)]), "the index 4 twice");
    assert_fails(sparse(9, &[(9, 1.0)]), "the index 9, but only 9 features");
    assert_fails(sparse(9, &[(7, f64::NAN)]), "NaN as feature 7");
    assert_fails(sparse(usize::MAX, &[]), "it may have from 1 to 16777216");
}

#[test]
fn labels_must_be_the_classes() {
    let cx = local();
    let labelled = |labels: &[f64]| {
        dataset(&cx, &labels.iter().map(|label| (*label, vec![*label])).collect::<Vec<_>>(), 2)
            .unwrap()
    };
    let (plain, three) = (LogisticRegression::new(), LogisticRegression::new().classes(1..=3));
    assert_fails(
        plain.fit(&labelled(&[0.0, 1.0, 2.0])),
        "the label 2 is outside the classes [0.0, 1.0]",
    );
    assert_fails(plain.fit(&labelled(&[0.0, 1.0, -1.0])), "the label 0 is outside the classes");
    assert_fails(plain.fit(&labelled(&[1.0, 1.0])), "no row has the label 0");
    assert_fails(three.fit(&labelled(&[1.0, 2.5, 3.0])), "the label 2.5 is outside the classes");
    assert_fails(plain.clone().classes([1, 1]).fit(&labelled(&[1.0])), "two or more different");
    let model = plain.l2(1.0).fit(&labelled(&[-1.0, 1.0])).unwrap().model;
    assert_fails(model.evaluate(&labelled(&[0.0, 1.0])), "the label 0 is outside the classes");
    let unlabelled = Dataset::unlabelled(&cx.parallelize([vec![1.0]], 1)).unwrap();
    assert_fails(three.fit(&unlabelled), "the rows have no labels");
    assert_fails(LinearRegression::new().fit(&unlabelled), "the rows have no labels");
}

#[test]
fn k_must_fit_the_points() {
    let cx = local();
    let points = [0.0, -0.0, 0.1, 0.1, 0.7].map(|x| (0.0, vec![x, 0.3]));
    let data = dataset(&cx, &points, 2).unwrap();
    assert_fails(KMeans::new(6).fit(&data), "k is 6, but there are only 5 points");
    assert_fails(KMeans::new(4).fit(&data), "k is 4, but there are only 3 different points");
    assert_fails(KMeans::new(0).fit(&data), "k must be 1 or more");
    assert_fails(KMeans::from_centres(vec![vec![1.0]]).fit(&data), "centre 0 has 1 features");
    assert_fails(KMeans::from_centres(vec![vec![1.0, f64::NAN]]).fit(&data), "centre 0 has NaN");
    assert!(KMeans::new(3).fit(&data).unwrap().loss < 1e-30);
}

#[test]
fn settings_and_rows_to_predict_are_checked() {
    let cx = local();
    let data = dataset(&cx, &random_rows(0, 50), 2).unwrap();
    assert_fails(LinearRegression::new().l2(-1.0).fit(&data), "l2 must be finite, and 0 or more");
    assert_fails(LogisticRegression::new().tolerance(f64::NAN).fit(&data), "tolerance must be");
    assert_fails(KMeans::new(2).max_iterations(0).fit(&data), "1 iteration or more");

    let narrow = dataset(&cx, &[(1.0, vec![1.0])], 1).unwrap();
    let linear = LinearRegression::new().fit(&data).unwrap().model;
    assert_fails(linear.predict(&[1.0]), "the row has 1 features, where 8 are expected");
    assert_fails(linear.predict(&[f64::NAN; 8]), "the row has NaN as feature 0");
    assert_fails(linear.evaluate(&narrow), "the rows have 1 features, but the model has 8");
    let clusters = KMeans::new(2).fit(&data).unwrap().model;
    assert_fails(clusters.predict(&[1.0]), "the row has 1 features");
    assert_fails(clusters.predict_all(&narrow), "but the model has 8");
}

#[test]
fn ratings_are_checked() {
    let cx = local();
    let rated =
        |values: &[f64]| cx.parallelize(values.iter().map(|it| Rating::from((1, 2, *it))), 2);
    assert_fails(Als::new(2).fit(&rated(&[])), "the data is empty");
    assert_fails(Als::new(2).fit(&rated(&[f64::NAN])), "user 1 rates item 2 as NaN");
    assert_fails(Als::new(0).fit(&rated(&[1.0])), "the rank must be from 1 to 1024, not 0");
    assert_fails(Als::new(2).l2(0.0).fit(&rated(&[1.0])), "l2 must be finite and above 0");
    let model = Als::new(2).fit(&rated(&[1.0])).unwrap().model;
    assert_fails(model.evaluate(&rated(&[])), "the data is empty");
    assert_fails(model.recommend(9, 1), "user 9 had no ratings");
}
