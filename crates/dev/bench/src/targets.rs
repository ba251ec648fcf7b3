//! The targets, and whether the measurements meet them.

use crate::report::{figure, megabytes};
use crate::run::Row;

/// One line of the table of targets.
pub struct Verdict {
    work: String,
    target: String,
    measured: String,
    is_met: Option<bool>,
}

/// What a row of the main table should reach.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Floor {
        times: f64,
        megabytes: u64,
    },
    /// Against the row's first rival, on an input of at least this size.
    Rival {
        times: f64,
        megabytes: u64,
    },
}

impl Verdict {
    pub const COLUMNS: [&str; 4] = ["Work", "Target", "Measured", "Met"];

    pub fn new(work: impl Into<String>, target: impl Into<String>) -> Self {
        Self { work: work.into(), target: target.into(), measured: String::new(), is_met: None }
    }

    pub fn measured(self, measured: String, is_met: bool) -> Self {
        Self { measured, is_met: Some(is_met), ..self }
    }

    pub fn skipped(self, remedy: &str) -> Self {
        Self { measured: format!("Not measured: {remedy}"), ..self }
    }

    pub fn cells(&self) -> Vec<String> {
        let is_met = self.is_met.map_or("", |is_met| if is_met { "yes" } else { "no" });
        vec![self.work.clone(), self.target.clone(), self.measured.clone(), is_met.into()]
    }
}

impl Target {
    pub fn judge(self, row: &Row) -> Verdict {
        let ours = row.ours;
        match self {
            Self::Floor { times, megabytes: most } => {
                let verdict = Verdict::new(row.title, format!("{times} times the floor, in {most} MB"));
                let Some(floor) = row.floor else { return verdict.skipped("it wrote nothing") };
                let ratio = ours.wall.div_duration_f64(floor);
                let measured = format!("{} times, in {}", figure(ratio), megabytes(ours.peak));
                verdict.measured(measured, ratio <= times && ours.peak <= most * 1_000_000)
            }
            Self::Rival { times, megabytes: least } => {
                let (name, rival) = row.rivals[0];
                let work = format!("{} of {least} MB or more, against {name}", row.title);
                let verdict = Verdict::new(work, format!("{times} times as fast"));
                let Some(rival) = rival else { return verdict.skipped("give a --python that has it") };
                if row.input_bytes < least * 1_000_000 {
                    return verdict.skipped(&format!("the input has only {}", megabytes(row.input_bytes)));
                }
                let [ratio, cpu_ratio] = [rival.wall.div_duration_f64(ours.wall), rival.cpu.div_duration_f64(ours.cpu)];
                verdict
                    .measured(format!("{} times, and {} in CPU time", figure(ratio), figure(cpu_ratio)), ratio >= times)
            }
        }
    }
}
