//! What must not change a model, and how a fit reports its end.

use firesteel::Context;
use firesteel_ml::{
    Als, Dataset, KMeans, LinearRegression, LogisticRegression, Rating, SparseVector,
};

use crate::support::{Row, assert_near, dataset, local, on_both_masters, random_rows};

fn sparse(row: &[f64]) -> SparseVector {
    SparseVector::new(row.len(), (0..).zip(row.iter().copied()).filter(|(_, x)| *x != 0.0))
}

/// The numbers of each kind of model, end to end.
fn fit_all(data: &Dataset, centres: Vec<Vec<f64>>) -> Vec<f64> {
    let linear = LinearRegression::new().l2(0.1).tolerance(1e-10).fit(data).unwrap();
    let logistic = LogisticRegression::new().l2(0.1).tolerance(1e-10).fit(data).unwrap();
    let clusters = KMeans::from_centres(centres).fit(data).unwrap();
    assert!(linear.converged && logistic.converged && clusters.converged);
    let losses = [linear.loss, logistic.loss, clusters.loss];
    let weights = logistic.model.weights().next().unwrap();
    [linear.model.weights(), weights, &clusters.model.centres().concat(), &losses].concat()
}

fn some_centres() -> Vec<Vec<f64>> {
    (1..4).map(|c| (1..9).map(|d| f64::from(c * d).sin()).collect()).collect()
}

#[test]
fn dense_and_sparse_rows_in_any_partitions_give_one_model() {
    let rows = random_rows(1, 2300);
    let expected = fit_all(&dataset(&local(), &rows, 1).unwrap(), some_centres());
    on_both_masters(|cx| {
        let sparse = rows.iter().map(|(label, row)| (*label, sparse(row)));
        let sparse = Dataset::labelled(&cx.parallelize(sparse, 2)).unwrap();
        assert_near(&fit_all(&sparse, some_centres()), &expected, 1e-8);
        assert_near(&fit_all(&dataset(cx, &rows, 7).unwrap(), some_centres()), &expected, 1e-8);
    });
}

#[test]
fn features_far_from_zero_or_constant_lose_no_accuracy() {
    let (cx, rows) = (local(), random_rows(2, 400));
    let shift = |row: &[f64]| row.iter().map(|x| x + 1e9).chain([0.1]).collect::<Vec<_>>();
    let far: Vec<Row> = rows.iter().map(|(label, row)| (*label, shift(row))).collect();
    let (near, far) = (dataset(&cx, &rows, 2).unwrap(), dataset(&cx, &far, 2).unwrap());

    let weights = |data| LinearRegression::new().fit(data).unwrap().model.weights().to_vec();
    assert_near(&weights(&far), &[weights(&near), vec![0.0]].concat(), 1e-5);
    let logistic = |data| LogisticRegression::new().fit(data).unwrap();
    assert_near(&[logistic(&far).loss], &[logistic(&near).loss], 1e-6);
    let shifted = some_centres().iter().map(|centre| shift(centre)).collect();
    let loss = |centres, data| KMeans::from_centres(centres).fit(data).unwrap().loss;
    assert_near(&[loss(shifted, &far)], &[loss(some_centres(), &near)], 1e-3);
}

#[test]
fn one_row_is_predicted_as_it_is_among_many() {
    let (cx, rows) = (local(), random_rows(3, 200));
    let data = dataset(&cx, &rows, 3).unwrap();
    let linear = LinearRegression::new().fit(&data).unwrap().model;
    let logistic = LogisticRegression::new().fit(&data).unwrap().model;
    // More centres than are scored at once.
    let clusters = KMeans::new(50).max_iterations(2).fit(&data).unwrap().model;
    let numbers = linear.predict_all(&data).unwrap().collect().unwrap();
    let labels = logistic.predict_all(&data).unwrap().collect().unwrap();
    let nearest = clusters.predict_all(&data).unwrap().collect().unwrap();
    for (at, (_, row)) in rows.iter().enumerate() {
        assert_near(&[linear.predict(&sparse(row)).unwrap()], &[numbers[at]], 1e-12);
        assert_eq!(logistic.predict(row).unwrap(), labels[at]);
        assert_eq!(clusters.predict(&sparse(row)).unwrap(), nearest[at]);
    }
}

#[test]
fn wide_sparse_rows_are_merged_on_the_executors() {
    let cx = local();
    let row =
        |n: u32| (f64::from(n % 2), SparseVector::new(20_000, [(19_998 + n % 2, 1.0), (n, 1.0)]));
    let data = Dataset::labelled(&cx.parallelize((0..140).map(row), 70)).unwrap();
    let fit =
        LogisticRegression::new().l2(1.0).max_iterations(2).tolerance(0.0).fit(&data).unwrap();
    assert_eq!(fit.model.evaluate(&data).unwrap().accuracy, 1.0);
}

fn ratings(cx: &Context, partitions: usize) -> firesteel::Rdd<Rating> {
    let cells =
        (0..600).map(|n| (n / 20, n % 20)).filter(|(user, item)| (user * 7 + item) % 3 != 0);
    let rate =
        |(user, item)| Rating { user, item, value: (user % 3 * (item % 4) + user % 2) as f64 };
    cx.parallelize(cells.map(rate), partitions)
}

#[test]
fn als_fills_in_a_matrix_of_low_rank_however_it_is_partitioned() {
    on_both_masters(|cx| {
        let als = Als::new(2).l2(1e-4).max_iterations(20).tolerance(0.0);
        let (one, five) = (als.fit(&ratings(cx, 1)).unwrap(), als.fit(&ratings(cx, 5)).unwrap());
        assert_near(&[five.loss], &[one.loss], 1e-12);
        let asked = cx.parallelize([(5, 7), (5, 99), (99, 7)], 2);
        let mut predicted = five.model.predict_all(&asked).collect().unwrap();
        predicted.sort_by_key(|(pair, _)| *pair);
        assert_near(&[predicted[0].1.unwrap()], &[7.0], 0.05);
        assert_eq!(predicted[0].1, five.model.predict(5, 7).unwrap());
        assert_eq!(predicted[1..], [((5, 99), None), ((99, 7), None)]);
        assert!(five.model.recommend(5, 5).unwrap().iter().all(|(item, _)| item % 4 == 3));
        let more = ratings(cx, 2).union(&cx.parallelize([Rating::from((99, 7, 5.0))], 1));
        let scores = five.model.evaluate(&more).unwrap();
        assert!(scores.rmse < 0.01 && scores.unknown == 1);
    });
}

#[test]
fn a_fit_that_runs_out_of_iterations_says_so() {
    let cx = local();
    let data = dataset(&cx, &random_rows(4, 300), 2).unwrap();
    let linear = LinearRegression::new().max_iterations(1).fit(&data).unwrap();
    let logistic = LogisticRegression::new().max_iterations(2).fit(&data).unwrap();
    let clusters = KMeans::from_centres(some_centres()).max_iterations(1).fit(&data).unwrap();
    let als = Als::new(2).max_iterations(2).fit(&ratings(&cx, 2)).unwrap();
    assert!(!(linear.converged || logistic.converged || clusters.converged || als.converged));
    let iterations = [linear.iterations, logistic.iterations, clusters.iterations, als.iterations];
    assert_eq!(iterations, [1, 2, 1, 2]);
    assert!(Als::new(2).fit(&ratings(&cx, 2)).unwrap().converged);
}
