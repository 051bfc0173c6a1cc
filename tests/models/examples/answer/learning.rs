//! The estimators, on a LIBSVM file whose indices count from 0. For ALS it is the ratings' matrix.

use firesteel::{Context, Result};
use firesteel_ml::{
    Als, Dataset, Features, KMeans, Libsvm, LinearRegression, LogisticRegression, Rating,
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Request {
    path: String,
    features: usize,
    algorithm: Algorithm,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Algorithm {
    Linear { l2: f64, standardise: bool, intercept: bool },
    Logistic { l2: f64, standardise: bool, intercept: bool, classes: Vec<f64> },
    Lloyd { centres: Vec<Vec<f64>> },
    KMeans { k: usize, seed: u64 },
    Als { rank: usize, l2: f64, iterations: usize },
}

const TOLERANCE: f64 = 1e-9;
const MOST_ITERATIONS: usize = 2000;

pub fn answer(cx: &Context, request: &Request) -> Result<Value> {
    let rows = Libsvm::new().zero_based().features(request.features).read(cx, &request.path)?;
    let data = || Dataset::labelled(&rows);
    match request.algorithm {
        Algorithm::Linear { l2, standardise, intercept } => {
            let estimator = LinearRegression::new().l2(l2).standardise(standardise);
            let estimator = estimator.intercept(intercept).tolerance(TOLERANCE);
            let data = data()?;
            let fit = estimator.max_iterations(MOST_ITERATIONS).fit(&data)?;
            let (model, scores) = (&fit.model, fit.model.evaluate(&data)?);
            Ok(json!({
                "converged": fit.converged, "loss": fit.loss, "weights": model.weights(),
                "intercept": model.intercept(), "predicted": model.predict_all(&data)?.collect()?,
                "rmse": scores.rmse, "mae": scores.mae, "r2": scores.r2,
            }))
        }
        Algorithm::Logistic { l2, standardise, intercept, ref classes } => {
            let estimator = LogisticRegression::new().l2(l2).standardise(standardise);
            let estimator = estimator.intercept(intercept).classes(classes.clone());
            let data = data()?;
            let fit = estimator.tolerance(TOLERANCE).max_iterations(MOST_ITERATIONS).fit(&data)?;
            let (model, scores) = (&fit.model, fit.model.evaluate(&data)?);
            let some = rows.take(10)?.into_iter().map(|(_, row)| model.probabilities(&row));
            Ok(json!({
                "converged": fit.converged, "weights": model.weights().collect::<Vec<_>>(),
                "intercepts": model.intercepts(), "predicted": model.predict_all(&data)?.collect()?,
                "probabilities": some.collect::<Result<Vec<_>>>()?,
                "accuracy": scores.accuracy, "log_loss": scores.log_loss,
            }))
        }
        Algorithm::Lloyd { ref centres } => {
            clusters(&KMeans::from_centres(centres.clone()).tolerance(0.0), &data()?)
        }
        Algorithm::KMeans { k, seed } => clusters(&KMeans::new(k).seed(seed), &data()?),
        Algorithm::Als { rank, l2, iterations } => {
            let ratings = rows.zip_with_index().flat_map_ref(|((_, row), user), ratings| {
                let cells = row.indices().unwrap_or_default().iter().zip(row.values());
                ratings
                    .extend(cells.map(|(at, value)| Rating::from((*user, u64::from(*at), *value))));
            });
            let fit =
                Als::new(rank).l2(l2).max_iterations(iterations).tolerance(0.0).fit(&ratings)?;
            Ok(json!({
                "loss": fit.loss, "rmse": fit.model.evaluate(&ratings)?.rmse,
                "users": fit.model.users().collect()?, "items": fit.model.items().collect()?,
            }))
        }
    }
}

fn clusters(estimator: &KMeans, data: &Dataset) -> Result<Value> {
    let fit = estimator.fit(data)?;
    Ok(json!({
        "converged": fit.converged, "loss": fit.loss, "centres": fit.model.centres(),
        "predicted": fit.model.predict_all(data)?.collect()?,
    }))
}
