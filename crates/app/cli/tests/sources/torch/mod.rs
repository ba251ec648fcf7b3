//! PyTorch profiles.

mod capture;
mod folders;
mod framework;
mod mindspore;
mod options;
mod steps;
mod wrapped;

use std::path::{Path, PathBuf};

use npuprof_sim::torch::Recorder;
use npuprof_sim::{Capture, Core, Job, Operator, Rank, Setup, Span, Step, Time, US};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Row, npuprof, read_csv, read_json, select};

/// An `ASCEND_PROFILER_OUTPUT` folder.
struct Analysed(PathBuf);

impl Analysed {
    fn of(profile: &Path) -> Self {
        Self(profile.join("ASCEND_PROFILER_OUTPUT"))
    }

    fn has(&self, file: &str) -> bool {
        self.0.join(file).exists()
    }

    #[track_caller]
    fn csv(&self, stem: &str) -> Vec<Row> {
        read_csv(&self.0.join(format!("{stem}.csv")))
    }

    /// Some columns of each row, with `|` between.
    #[track_caller]
    fn columns(&self, stem: &str, names: &[&str]) -> Vec<String> {
        self.csv(stem).iter().map(|row| names.iter().map(|&name| &*row[name]).collect::<Vec<_>>().join("|")).collect()
    }

    #[track_caller]
    fn json(&self, stem: &str) -> Value {
        read_json(&self.0.join(format!("{stem}.json")))
    }

    #[track_caller]
    fn select(&self, sql: &str) -> Vec<String> {
        select(&self.0.join("ascend_pytorch_profiler.db"), sql).iter().map(|row| row.join("|")).collect()
    }

    /// The timeline's events of one category and phase.
    fn events(&self, category: &str, phase: &str) -> Vec<Value> {
        let all = self.json("trace_view");
        all.as_array()
            .unwrap()
            .iter()
            .filter(|event| event["cat"] == category && event["ph"] == phase)
            .cloned()
            .collect()
    }

    fn codes(&self) -> Vec<String> {
        let health = self.json("capture_health");
        health["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap().into()).collect()
    }
}

/// The folder of each rank of a job, and all steps.
fn simulate(job: &Job, parent: &Path) -> (Vec<PathBuf>, Vec<Rank>, Vec<Step>) {
    let mut steps = Vec::new();
    let ranks = npuprof_sim::torch::stream(job, parent, |_, step| steps.push(step)).unwrap();
    (ranks.iter().map(|rank| rank.path.parent().unwrap().into()).collect(), ranks, steps)
}

fn micros(start: Time, end: Time) -> Span {
    Span { start: start * US, end: end * US }
}

/// A profile with exactly the records of a test.
struct Scene {
    root: TempDir,
    capture: Capture,
    torch: Recorder,
}

const QUEUE_THREAD: u32 = 5000;

impl Scene {
    fn new() -> Self {
        let (root, setup) = (tempfile::tempdir().unwrap(), Setup::default());
        let torch = Recorder::new(root.path(), &setup);
        Self { capture: Capture::new(root.path().join("PROF_1_2_A"), setup), torch, root }
    }

    /// Puts a kernel into the queue at `asked` microseconds. It is launched 50 later.
    fn queue_kernel(&mut self, name: &str, core: Core, asked: Time, run: Span) {
        self.torch.queue(name, micros(asked, asked + 1), QUEUE_THREAD, micros(asked + 49, asked + 56));
        self.capture.thread = QUEUE_THREAD;
        self.capture.kernel(&Operator::new(name, core).input(&[8, 16]), 2, micros(asked + 50, asked + 55), run);
    }

    fn analyse(self) -> (TempDir, Analysed) {
        self.capture.finish().unwrap();
        let profile = self.torch.finish().unwrap();
        npuprof("torch DIR", &profile).exits(0);
        (self.root, Analysed::of(&profile))
    }
}
