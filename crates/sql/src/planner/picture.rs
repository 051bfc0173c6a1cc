//! The physical plan, as `explain` shows it.

use std::sync::Arc;
use std::time::Duration;

use super::{Planner, Purpose};
use crate::operators::Tally;
use crate::plan::tree;

pub(crate) struct Picture {
    /// Empty for a node that is not shown.
    label: String,
    inputs: Vec<Arc<Picture>>,
    /// Whether its input is another stage.
    is_exchange: bool,
    meter: Option<Tally>,
}

impl Picture {
    pub(super) fn new(
        planner: &Planner<'_>,
        label: &dyn Fn() -> String,
        inputs: Vec<Arc<Self>>,
    ) -> Arc<Self> {
        Arc::new(match planner.purpose {
            Purpose::Running => {
                Self { label: String::new(), inputs: Vec::new(), is_exchange: false, meter: None }
            }
            other => Self {
                label: label(),
                inputs,
                is_exchange: false,
                meter: (other == Purpose::Measuring).then(|| Tally::new(planner.run.driver())),
            },
        })
    }

    pub(super) fn of_exchange(
        planner: &Planner<'_>,
        label: &dyn Fn() -> String,
        input: Arc<Self>,
    ) -> Arc<Self> {
        let mut picture = Self::new(planner, label, vec![input]);
        Arc::get_mut(&mut picture).expect("it is new").is_exchange = true;
        picture
    }

    pub(super) fn meter_id(&self) -> Option<u64> {
        self.meter.as_ref().map(|meter| meter.id)
    }

    /// Each operator has its stage's number before it. Stages are numbered from the result.
    pub(crate) fn draw(&self) -> String {
        let mut stages = 1;
        tree((self, 1), |(picture, stage)| {
            stages += usize::from(picture.is_exchange);
            let (line, below) = match picture.is_exchange {
                true => (picture.label.clone(), stages),
                false => (format!("*({stage}) {}{}", picture.label, picture.measures()), stage),
            };
            (
                line,
                picture
                    .inputs
                    .iter()
                    .filter(|input| !input.label.is_empty())
                    .map(|input| (&**input, below))
                    .collect(),
            )
        })
    }

    /// Times include the inputs', and are summed over tasks.
    fn measures(&self) -> String {
        match self.meter.as_ref().map(Tally::counts).as_deref() {
            Some([rows, nanos]) => {
                format!(" (rows={rows}, time={:.1?})", Duration::from_nanos(*nanos))
            }
            Some([rows, nanos, groups, skipped, rows_skipped]) => format!(
                " (rows={rows}, time={:.1?}, row groups skipped={skipped} of {groups}, rows in skipped pages={rows_skipped})",
                Duration::from_nanos(*nanos),
            ),
            _ => String::new(),
        }
    }
}
