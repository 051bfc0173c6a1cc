//! Logistic regression, for two classes or more.

use firesteel::{Rdd, Result};
use serde::{Deserialize, Serialize};

use super::{Coefficients, Loss, Problem, Settings, setters};
use crate::features::is_usable;
use crate::saving::{Whole, save_and_load};
use crate::{Dataset, Features, Fit, invalid};

const NAME: &str = "logistic regression";

/// Minimises the mean log loss, and an L2 penalty.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// use firesteel_ml::{Dataset, LogisticRegression};
///
/// let rows = cx.range(0..100, 2).map(|n| (f64::from(n >= 50), [n as f64]));
/// let data = Dataset::labelled(&rows)?;
/// let model = LogisticRegression::new().l2(0.01).fit(&data)?.model;
/// assert_eq!((model.predict(&[80.0])?, model.evaluate(&data)?.accuracy), (1.0, 1.0));
/// # Ok::<(), firesteel::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `fit` on it"]
pub struct LogisticRegression {
    settings: Settings,
    classes: Option<Vec<f64>>,
}

impl LogisticRegression {
    /// For the labels 0 and 1, or -1 and 1, with an intercept and no penalty.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the labels. More than two give a multinomial model. Each must occur, and no other.
    pub fn classes(self, labels: impl IntoIterator<Item: Into<f64>>) -> Self {
        Self { classes: Some(labels.into_iter().map(Into::into).collect()), ..self }
    }

    setters!();

    /// Fits a model to labelled rows.
    pub fn fit(&self, data: &Dataset) -> Result<Fit<LogisticModel>> {
        data.labels(NAME)?;
        let classes = match &self.classes {
            Some(classes) => checked(classes)?,
            None if data.blocks.any(|block| block.labels.contains(&-1.0))? => vec![-1.0, 1.0],
            None => vec![0.0, 1.0],
        };
        let counts = count_labels(data, &classes)?;
        if let Some((class, _)) = classes.iter().zip(&counts).find(|(_, count)| **count == 0) {
            let why = format!("no row has the label {class}, and it needs some of each class");
            return Err(invalid(NAME, why));
        }
        let logs: Vec<_> = counts.iter().map(|count| (*count as f64).ln()).collect();
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        let first_intercepts = match logs[..] {
            [negative, positive] => vec![positive - negative],
            _ => logs.iter().map(|log| log - mean).collect(),
        };
        let (settings, loss) = (&self.settings, loss_for(&classes));
        let problem = Problem { name: NAME, data, settings, loss, first_intercepts, unit: 1.0 };
        Ok(problem.solve()?.map(|coefficients| LogisticModel { classes, coefficients }))
    }
}

fn checked(classes: &[f64]) -> Result<Vec<f64>> {
    let mut sorted = classes.to_vec();
    sorted.sort_by(f64::total_cmp);
    if !are_sound(&sorted) {
        let why = format!("the classes must be two or more different numbers, not {classes:?}");
        return Err(invalid(NAME, why));
    }
    Ok(sorted)
}

fn are_sound(classes: &[f64]) -> bool {
    classes.len() >= 2
        && classes.is_sorted_by(|a, b| a < b)
        && classes.iter().all(|c| is_usable(*c))
}

fn loss_for(classes: &[f64]) -> Loss {
    match classes {
        [_, positive] => Loss::Binary { positive: *positive },
        _ => Loss::Softmax { classes: classes.to_vec() },
    }
}

/// The rows in each class. Fails if any row is in none.
fn count_labels(data: &Dataset, classes: &[f64]) -> Result<Vec<u64>> {
    let (counts, stray) = data.blocks.with(classes.to_vec()).aggregate(
        (vec![0; classes.len()], None),
        |classes, (counts, stray), block| {
            let mut counted = 0;
            for (count, class) in counts.iter_mut().zip(classes) {
                let here = block.labels.iter().filter(|label| *label == class).count();
                (*count, counted) = (*count + here as u64, counted + here);
            }
            if counted < block.rows && stray.is_none() {
                *stray = block.labels.iter().copied().find(|label| !classes.contains(label));
            }
        },
        |(counts, stray), other| {
            counts.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
            *stray = stray.or(other.1);
        },
    )?;
    let Some(label) = stray else { return Ok(counts) };
    let why = format!(
        "the label {label} is outside the classes {classes:?}\n\
         hint: name every label with `LogisticRegression::classes`"
    );
    Err(invalid(NAME, why))
}

/// Predicts a class, and how likely each is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogisticModel {
    classes: Vec<f64>,
    coefficients: Coefficients,
}

/// How well a [`LogisticModel`] predicts some labels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassScores {
    /// The share that it gets right.
    pub accuracy: f64,
    /// The mean of minus the logarithm of the probability that it gives the right one.
    pub log_loss: f64,
}

impl LogisticModel {
    /// Its labels, from the least up.
    pub fn classes(&self) -> &[f64] {
        &self.classes
    }

    /// The weight of each feature, for each class. Two classes have one list, for the greater.
    pub fn weights(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.coefficients.weights.chunks(self.coefficients.features())
    }

    /// One for each list of [`weights`](Self::weights).
    pub fn intercepts(&self) -> &[f64] {
        &self.coefficients.intercepts
    }

    /// The most likely label of one row.
    pub fn predict<F: Features + ?Sized>(&self, row: &F) -> Result<f64> {
        Ok(self.label(&self.coefficients.scores_of(NAME, row)?, 0))
    }

    /// How likely each of its [`classes`](Self::classes) is for one row.
    pub fn probabilities<F: Features + ?Sized>(&self, row: &F) -> Result<Vec<f64>> {
        let scores: Vec<_> =
            self.class_scores(&self.coefficients.scores_of(NAME, row)?, 0).collect();
        let highest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = scores.iter().map(|score| (score - highest).exp()).sum();
        Ok(scores.iter().map(|score| (score - highest).exp() / total).collect())
    }

    /// The most likely label of each row, in the partitions and the order of the rows.
    pub fn predict_all(&self, data: &Dataset) -> Result<Rdd<f64>> {
        data.check_width(NAME, self.coefficients.features())?;
        Ok(data.blocks.with(self.clone()).flat_map_ref(|model, block, labels| {
            let scores = model.coefficients.scores(block);
            labels.extend((0..block.rows).map(|row| model.label(&scores, row)));
        }))
    }

    /// Compares its predictions with the labels, which must all be among its classes.
    pub fn evaluate(&self, data: &Dataset) -> Result<ClassScores> {
        data.labels(NAME)?;
        data.check_width(NAME, self.coefficients.features())?;
        count_labels(data, &self.classes)?;
        let (right, loss) = data.blocks.with((self.clone(), loss_for(&self.classes))).aggregate(
            (0, 0.0),
            |(model, loss), (right, total), block| {
                let mut scores = model.coefficients.scores(block);
                let is_right = |row: &usize| model.label(&scores, *row) == block.labels[*row];
                *right += (0..block.rows).filter(is_right).count();
                *total += loss.differentiate(&block.labels, &mut scores);
            },
            |total, other| *total = (total.0 + other.0, total.1 + other.1),
        )?;
        let rows = data.num_rows() as f64;
        Ok(ClassScores { accuracy: right as f64 / rows, log_loss: loss / rows })
    }

    /// One row's score for each class. With two classes, the first's is 0.
    fn class_scores(&self, scores: &[f64], row: usize) -> impl Iterator<Item = f64> {
        let rows = scores.len() / self.intercepts().len();
        let first = (self.classes.len() == 2).then_some(0.0);
        first.into_iter().chain(scores[row..].iter().step_by(rows).copied())
    }

    fn label(&self, scores: &[f64], row: usize) -> f64 {
        let each = self.class_scores(scores, row).zip(&self.classes);
        let best = each.reduce(|best, next| if next.0 > best.0 { next } else { best });
        *best.expect("there are at least two classes").1
    }
}

impl Whole for LogisticModel {
    const KIND: &str = "logistic-regression";

    fn is_sound(&self) -> bool {
        let outputs = if self.classes.len() == 2 { 1 } else { self.classes.len() };
        are_sound(&self.classes) && self.coefficients.has_outputs(outputs)
    }
}

save_and_load!(LogisticModel);
