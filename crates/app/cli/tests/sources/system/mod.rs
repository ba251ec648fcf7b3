//! The samples of the device and the host as systems, under the simulator's steady load.

mod device;
mod faults;
mod host;

use npuprof_sim::system::PERIOD;
use npuprof_sim::{Capture, Clocks, Hardware, Setup};
use tempfile::TempDir;

use crate::support::{Exported, export};

const SAMPLES: i64 = 5;

/// A capture whose records are split between slices.
fn written(hardware: Hardware, fill: impl FnOnce(&mut Capture)) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path(), Setup { device: 3, slice_bytes: 500, ..Setup::on(hardware) });
    fill(&mut capture);
    capture.finish().unwrap();
    dir
}

fn exported(hardware: Hardware, fill: impl FnOnce(&mut Capture)) -> (TempDir, Exported) {
    let dir = written(hardware, fill);
    let exported = export(dir.path());
    (dir, exported)
}

/// When the sample with this number, from 1, was taken.
fn time_of(sample: i64) -> i64 {
    Clocks::default().epoch(sample * PERIOD)
}

/// Whether two rows of fields are the same, but for numbers that differ by a part in 10,000.
fn is_like(actual: &str, expected: &str) -> bool {
    let same = |(a, b): (&str, &str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= b.abs() * 1e-4,
        _ => a == b,
    };
    actual.split('|').count() == expected.split('|').count() && actual.split('|').zip(expected.split('|')).all(same)
}

impl Exported {
    /// The rows of a summary have these values in these columns. `|` separates fields.
    #[track_caller]
    fn has_summary(&self, stem: &str, columns: &str, expected: &[&str]) {
        let fields = |row: &crate::support::Row| columns.split('|').map(|name| row[name].clone()).collect();
        assert_rows(self.csv(stem).iter().map(fields).collect(), expected);
    }

    #[track_caller]
    fn has_rows(&self, sql: &str, expected: &[&str]) {
        assert_rows(self.select(sql), expected);
    }

    /// The last event of a counter has this value in one of its series.
    #[track_caller]
    fn has_counter(&self, lane: &str, name: &str, series: &str, expected: f64) {
        let events = self.events(lane, "C");
        let values = events.iter().filter(|event| event["name"] == name).filter_map(|event| event["args"].get(series));
        assert_rows(
            values.map(|value| vec![value.to_string()]).next_back().into_iter().collect(),
            &[&expected.to_string()],
        );
    }
}

#[track_caller]
fn assert_rows(actual: Vec<Vec<String>>, expected: &[&str]) {
    let actual: Vec<_> = actual.iter().map(|row| row.join("|")).collect();
    let is_same = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| is_like(a, b));
    assert!(is_same, "  actual: {actual:?}\nexpected: {expected:?}");
}
