//! Iteration timing and the result line.

use std::time::Instant;

use serde_json::{Value, json};

pub struct Clock {
    started: Instant,
    lap_started: Instant,
    laps: Vec<f64>,
}

impl Clock {
    pub fn start() -> Self {
        let now = Instant::now();
        Self { started: now, lap_started: now, laps: Vec::new() }
    }

    /// Marks the end of an iteration.
    pub fn lap(&mut self) {
        let now = Instant::now();
        self.laps.push((now - self.lap_started).as_secs_f64());
        self.lap_started = now;
    }

    pub fn report(self, check: &Value) {
        let seconds = self.started.elapsed().as_secs_f64();
        let mut rest = self.laps.get(1..).unwrap_or_default().to_vec();
        rest.sort_by(f64::total_cmp);
        let later =
            rest.get(rest.len() / 2).map(|upper| upper.midpoint(rest[(rest.len() - 1) / 2]));
        let first = self.laps.first();
        println!(
            "{}",
            json!({ "seconds": seconds, "first": first, "later": later, "check": check })
        );
    }
}
