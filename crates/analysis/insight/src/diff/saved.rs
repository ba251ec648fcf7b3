//! A run from the saved output of `top --json`, of this release or an earlier one.

use npuprof_model::{Breakdown, Nanos, Op};
use serde::Deserialize;

use super::run::{Run, without};
use super::samples::{Aspect, Class, Series, Tally};
use super::sampling::named;
use crate::summary::Key;
use crate::{By, SCHEMA_VERSION};

/// The 90th percentile of a normal distribution, in standard deviations.
const NORMAL_P90: f64 = 1.2816;

/// A row of its `kernels` or `collectives`.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Row {
    #[serde(flatten)]
    key: Key,
    count: u64,
    total_ns: Nanos,
    p50_ns: Nanos,
    p90_ns: Nanos,
}

impl Run {
    /// Whether a file that begins like this holds the JSON of `top` or another command, and not a timeline.
    pub fn is_saved(beginning: &str) -> bool {
        let opened = beginning.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        opened
            && !beginning.contains("\"traceEvents\"")
            && ["schema_version", "kernel_count", "baseline", "collectives"]
                .iter()
                .any(|field| beginning.contains(&format!("\"{field}\"")))
    }

    /// From the output of `top --json`. The error says what is wrong with it.
    pub fn saved(json: &str) -> Result<Self, String> {
        let mut run: Self =
            serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
        if run.schema_version > SCHEMA_VERSION {
            return Err(format!("its schema_version is {}, which a later npuprof wrote", run.schema_version));
        }
        let mut times =
            run.steps.iter().map(|step| step.time).chain(run.devices.iter().map(|one| one.time)).chain([run.setup]);
        let is_time = |time: Nanos| (0..=npuprof_base::LATEST).contains(&time);
        let is_sound = |time: Breakdown| {
            is_time(time.duration_ns) && time.parts().iter().all(|&(_, part)| is_time(part.saturating_abs()))
        };
        if run.devices.iter().all(|device| device.time.duration_ns == 0) || !times.all(is_sound) {
            return Err("it has no time on a device, or a time that cannot be".into());
        }
        let has_several = run.devices.windows(2).any(|pair| pair[0].rank == pair[1].rank);
        let setup = run.setup.divided(run.devices.len());
        for one in &mut run.devices {
            one.label = if has_several { format!("{}/{}", one.rank, one.device) } else { one.rank.to_string() };
            one.time = without(one.time, setup);
        }
        run.fill_in_from_rows();
        Ok(run)
    }

    /// Gives a saved run the samples that it lacks, as far as its tables of kernels tell them.
    fn fill_in_from_rows(&mut self) {
        if self.by.is_some_and(By::is_place) {
            return;
        }
        let rows = || self.kernels.iter().chain(&self.collectives).zip(0..);
        let series = |aspect: Aspect, tally: fn(&Row) -> Tally| {
            rows().map(move |(row, first)| {
                let key = if aspect == Aspect::Launch { typed(&row.key) } else { aspect.reduce(&typed(&row.key)) };
                Series { aspect, key, site: None, first, tallies: vec![tally(row)] }
            })
        };
        let mut added = Vec::new();
        if !self.samples.has(Aspect::Launch) {
            let is_benchmark = self.steps.is_empty() && self.kernels.len() <= 8;
            added.extend(series(Aspect::Launch, if is_benchmark { Row::typical_launches } else { Row::launches }));
        }
        if self.samples.devices == 0 {
            let finer = [
                (Aspect::Name, rows().any(|(row, _)| row.key.name.is_some())),
                (Aspect::Shape, rows().any(|(row, _)| row.key.input_shapes.is_some())),
            ];
            for aspect in [(Aspect::Type, true)]
                .into_iter()
                .chain(finer)
                .filter(|&(_, is_there)| is_there)
                .map(|(aspect, _)| aspect)
            {
                added.extend(series(aspect, |row| Tally {
                    runs: row.count,
                    sum: row.total_ns.max(0),
                    ..Tally::default()
                }));
            }
            let steps = self.devices.iter().fold(0u64, |sum, device| sum.saturating_add(device.steps as u64));
            self.samples.devices = self.devices.len() as u32;
            self.samples.steps.extend((steps > 0).then_some((Class::default(), steps)));
        }
        self.samples.series.extend(added);
    }
}

impl Row {
    fn launches(&self) -> Tally {
        self.with_mean(self.total_ns as f64 / self.count.max(1) as f64)
    }

    fn typical_launches(&self) -> Tally {
        self.with_mean(self.p50_ns as f64)
    }

    fn with_mean(&self, mean: f64) -> Tally {
        let (count, mean) = (self.count as f64, mean.max(0.0));
        // With a warm-up of more than a tenth of the launches, the 90th percentile says nothing of the others.
        let deviation = ((self.p90_ns as f64 - self.p50_ns as f64) / NORMAL_P90).min(mean / 4.0);
        let squares = count * mean * mean + (count - 1.0) * deviation * deviation;
        Tally { class: Class::default(), runs: self.count, sum: (count * mean) as Nanos, squares: squares as u128 }
    }
}

/// Earlier releases gave a kernel of level 0 its name as its type.
fn typed(key: &Key) -> Key {
    match Op::type_in(&key.op_type) {
        Some(op_type) => Key { op_type: op_type.into(), core: key.core.clone(), ..named(&key.op_type) },
        None => key.clone(),
    }
}
