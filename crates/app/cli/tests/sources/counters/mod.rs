//! Counters, frequency, caches and instruction traces. Each expected value is worked out from what was simulated.

mod faults;
mod kernels;
mod lanes;
mod samples;

use npuprof_sim::{Capture, Core, Counters, Hardware, MS, Operator, Setup, Span, TaskId, US};
use tempfile::TempDir;

use crate::support::{Exported, Row, export};

const STREAM: u16 = 2;

struct Scene {
    capture: Capture,
    kernels: i64,
    folder: TempDir,
}

/// An export, for as long as its folder lasts.
struct Done {
    out: Exported,
    _folder: TempDir,
}

impl Scene {
    fn on(hardware: Hardware) -> Self {
        Self::with(Setup::on(hardware))
    }

    fn with(setup: Setup) -> Self {
        let folder = TempDir::new().unwrap();
        Self { capture: Capture::new(folder.path().join("PROF_1"), setup), kernels: 0, folder }
    }

    fn counting_pipes(hardware: Hardware) -> Self {
        let mut scene = Self::on(hardware);
        scene.capture.select_counters(hardware.pipe_metrics);
        scene
    }

    /// The n-th kernel runs for 100 us, from 50 us after the n-th millisecond.
    fn run(&mut self, operator: &Operator) -> (TaskId, Span) {
        self.kernels += 1;
        let (launch, run) = (Span::new(self.kernels * MS, 20 * US), Span::new(self.kernels * MS + 50 * US, 100 * US));
        (self.capture.kernel(&operator.clone().input(&[8]), STREAM, launch, run), run)
    }

    fn count(&mut self, operator: &Operator, leading: Counters) {
        let (id, run) = self.run(operator);
        self.capture.count(operator, id, run, &leading, &Counters::default());
    }

    fn export(self) -> Done {
        Done { out: export(&self.capture.finish().unwrap()), _folder: self.folder }
    }
}

impl Done {
    fn why_absent(&self, output: &str) -> String {
        let health = self.out.health();
        let absence = health["absent"].as_array().unwrap().iter().find(|absence| absence["output"] == output);
        absence.unwrap_or_else(|| panic!("{health}"))["why"].as_str().unwrap().into()
    }
}

fn matmul(blocks: u16) -> Operator {
    Operator::new("MatMul", Core::Cube).blocks(blocks)
}

fn counts(cycles: u64, events: &[u64]) -> Counters {
    Counters { cycles, events: std::array::from_fn(|slot| events.get(slot).copied().unwrap_or(0)) }
}

/// Checks cells given as `column=value column=value`.
#[track_caller]
fn assert_cells(row: &Row, expected: &str) {
    for (column, value) in expected.split_whitespace().map(|cell| cell.split_once('=').unwrap()) {
        assert_eq!(row.get(column).map(String::as_str), Some(value), "{column} in {row:?}");
    }
}
