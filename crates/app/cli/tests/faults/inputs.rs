//! Simulated captures in temporary folders, and the means to damage them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use npuprof_sim::{Capture, Clocks, Core, Job, Operator, Rank, Setup, Span, TaskId, Time, US};
use serde_json::Value;
use tempfile::TempDir;

use crate::export::{Kernel, sorted};
use crate::support::{files_under, read_json};

pub const STREAM: u16 = 5;
pub const TASK_LOG: &str = "device_0/data/stars_soc.data.0.slice_0";

/// A capture, and the kernels that an export of it should show.
pub struct Input {
    pub path: PathBuf,
    pub kernels: Vec<Kernel>,
    pub folder: TempDir,
}

/// A capture that a test writes record by record.
pub struct Script {
    pub capture: Capture,
    kernels: Vec<Kernel>,
}

/// When the kernel in the `slot`th place of a script is launched.
pub fn launch_in(slot: Time) -> Span {
    Span::new((1 + slot) * 1000 * US, 20 * US)
}

/// When that kernel runs. No two take the same time.
pub fn run_in(slot: Time) -> Span {
    Span::new(launch_in(slot).end + 30 * US, 10 * US + 20 * slot)
}

pub fn operator(name: &str) -> Operator {
    Operator::new("Add", Core::Vector).named(name).input(&[8, 128]).output(&[8, 128])
}

/// Nanoseconds since 1970 of a time in a script.
pub fn epoch(time: Time) -> i64 {
    Clocks::default().epoch(time)
}

fn expected(setup: &Setup, name: &str, id: TaskId, run: Span) -> Kernel {
    let task = if setup.hardware.chip().task_ids_wrap() { id.task & 0xFFFF } else { id.task };
    let (start, duration) = (setup.clocks.epoch(run.start), run.duration());
    Kernel { start, duration, stream: id.stream.into(), task: task.into(), name: name.into() }
}

pub fn kernels_of(rank: &Rank) -> Vec<Kernel> {
    sorted(rank.kernels().map(|(task, operator)| expected(&rank.setup, &operator.name, task.id, task.run)))
}

impl Script {
    /// A sound kernel with a name of its own.
    pub fn kernel(&mut self, slot: Time) {
        self.named(&format!("kernel{slot}"), slot);
    }

    pub fn named(&mut self, name: &str, slot: Time) {
        let id = self.capture.kernel(&operator(name), STREAM, launch_in(slot), run_in(slot));
        self.expect(name, id, run_in(slot));
    }

    /// Only the host's side of a kernel.
    pub fn launch(&mut self, name: &str, slot: Time) -> TaskId {
        let id = self.capture.next_task(STREAM, launch_in(slot).start);
        self.capture.launch(&operator(name), id, launch_in(slot));
        id
    }

    pub fn expect(&mut self, name: &str, id: TaskId, run: Span) {
        self.kernels.push(expected(&self.capture.setup, name, id, run));
    }
}

impl Input {
    pub fn scripted(setup: Setup, play: impl FnOnce(&mut Script)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut script = Script { capture: Capture::new(folder.path().join("PROF_1"), setup), kernels: Vec::new() };
        play(&mut script);
        Self { path: script.capture.finish().unwrap(), kernels: sorted(script.kernels), folder }
    }

    /// Kernels one after the other, so the `n`th has records `2n` and `2n + 1` of the task log.
    pub fn plain(kernels: Time) -> Self {
        Self::sliced(kernels, Setup::default().slice_bytes)
    }

    pub fn sliced(kernels: Time, slice_bytes: usize) -> Self {
        let setup = Setup { slice_bytes, ..Setup::default() };
        Self::scripted(setup, |script| (0..kernels).for_each(|slot| script.kernel(slot)))
    }

    /// The first rank of a job, and what happened in it.
    pub fn of(job: &Job) -> (Self, Rank) {
        let folder = TempDir::new().unwrap();
        let rank = job.write(folder.path()).unwrap().swap_remove(0);
        (Self { path: rank.path.clone(), kernels: kernels_of(&rank), folder }, rank)
    }

    pub fn without(&self, lost: &[usize]) -> Vec<Kernel> {
        let kept = self.kernels.iter().enumerate().filter(|(place, _)| !lost.contains(place));
        kept.map(|(_, kernel)| kernel.clone()).collect()
    }

    /// Changes a file, and leaves its `.done` file as it is.
    pub fn edit(&self, file: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path.join(file)).unwrap();
        change(&mut bytes);
        fs::write(self.path.join(file), bytes).unwrap();
    }

    /// Changes a file as if the collector had written it so.
    pub fn rewrite(&self, file: &str, change: impl FnOnce(&mut Vec<u8>)) {
        self.edit(file, change);
        let size = fs::metadata(self.path.join(file)).unwrap().len();
        fs::write(self.path.join(format!("{file}.done")), format!("filesize:{size}\n")).unwrap();
    }

    pub fn rewrite_json(&self, file: &str, change: impl FnOnce(&mut Value)) {
        let mut document = read_json(&self.path.join(file));
        change(&mut document);
        self.rewrite(file, |bytes| *bytes = document.to_string().into());
    }

    /// Removes a file with its `.done` file.
    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path.join(file)).unwrap();
        fs::remove_file(self.path.join(format!("{file}.done"))).unwrap();
    }
}

/// Every file under `root` by its path from there.
pub fn contents(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let name = |path: &Path| path.strip_prefix(root).unwrap().display().to_string();
    files_under(root).iter().map(|path| (name(path), fs::read(path).unwrap())).collect()
}

pub fn put(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}
