//! Runs each tool on a fresh copy of the input, so that none finds the work done.

use std::ffi::OsString;
use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use npuprof_format::layout::find_captures;
use tempfile::TempDir;

use crate::files::Files;
use crate::meter::{self, Cost};
use crate::scenario::{Case, Scenario, Workload};

pub struct Bench<'a> {
    pub ours: Vec<OsString>,
    pub peer: Option<Vec<OsString>>,
    pub input: Option<PathBuf>,
    pub kernels: u64,
    pub runs: NonZeroUsize,
    pub peer_runs: NonZeroUsize,
    pub scratch: &'a Path,
}

pub struct Row {
    pub title: &'static str,
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub ours: Cost,
    /// The time to copy the input and our output, if there is one.
    pub floor: Option<Duration>,
    pub peer: Option<Cost>,
}

/// The runs of one tool.
struct Trial {
    cost: Cost,
    /// What the last run wrote, which lasts as long as `_folder`.
    output: Files,
    _folder: TempDir,
}

impl Bench<'_> {
    pub fn scenario(&self, scenario: Scenario) -> Result<Vec<Row>> {
        let given = self.input.as_deref().filter(|_| scenario != Scenario::Scale);
        scenario.cases().iter().map(|case| self.case(case, &self.source(case.workload, given)?)).collect()
    }

    /// The folder that a tool is pointed at: a lone capture itself, since not every tool looks far for it.
    fn source(&self, workload: Workload, given: Option<&Path>) -> Result<PathBuf> {
        let folder = given.map_or_else(|| self.scratch.join(format!("{workload:?}")), Path::to_path_buf);
        if given.is_none() && !folder.exists() {
            workload.write(self.kernels, &folder)?;
        }
        match find_captures(&folder)?.as_slice() {
            [only] if workload != Workload::Torch => Ok(only.canonicalize()?),
            _ => Ok(folder.canonicalize()?),
        }
    }

    fn case(&self, case: &Case, source: &Path) -> Result<Row> {
        eprintln!("{}", case.title);
        let input = Files::under(source)?.raw();
        let trial = |tool, runs| self.trial(tool, case, source, &input, runs);
        let ours = trial(&self.ours, self.runs)?;
        let output_bytes = ours.output.bytes();
        let floor = (output_bytes > 0).then(|| self.floor(&input, &ours.output)).transpose()?;
        let peer = self.peer.as_ref().filter(|_| case.for_peer).map(|peer| trial(peer, self.peer_runs)).transpose()?;
        ensure!(peer.as_ref().is_none_or(|peer| peer.output.bytes() > 0), "{}: the peer wrote nothing", case.title);
        let (ours, peer) = (ours.cost, peer.map(|peer| peer.cost));
        Ok(Row { title: case.title, input_bytes: input.bytes(), output_bytes, ours, floor, peer })
    }

    fn trial(&self, tool: &[OsString], case: &Case, source: &Path, input: &Files, runs: NonZeroUsize) -> Result<Trial> {
        let mut costs = Vec::new();
        loop {
            let folder = TempDir::new_in(self.scratch)?;
            let copy = folder.path().join(source.file_name().unwrap_or_default());
            input.copy_to(&copy)?;
            self.let_disk_rest()?;
            let arguments = case.arguments.split(' ').map(|word| with_folder(word, &copy));
            costs.push(meter::measure(&tool.iter().cloned().chain(arguments).collect::<Vec<_>>())?);
            if costs.len() == runs.get() {
                let cost = Cost {
                    wall: median(costs.iter().map(|cost| cost.wall)),
                    cpu: median(costs.iter().map(|cost| cost.cpu)),
                    peak: median(costs.iter().map(|cost| cost.peak)),
                };
                return Ok(Trial { cost, output: Files::under(&copy)?.without(input), _folder: folder });
            }
        }
    }

    fn floor(&self, input: &Files, output: &Files) -> Result<Duration> {
        let copy = |_| {
            let folder = TempDir::new_in(self.scratch)?;
            self.let_disk_rest()?;
            let began = Instant::now();
            input.copy_to(folder.path())?;
            output.copy_to(folder.path())?;
            Ok(began.elapsed())
        };
        Ok(median((0..self.runs.get()).map(copy).collect::<Result<Vec<_>>>()?))
    }

    /// Keeps the writing back of earlier files out of the next measurement.
    fn let_disk_rest(&self) -> Result<()> {
        Ok(rustix::fs::syncfs(File::open(self.scratch)?)?)
    }
}

fn with_folder(word: &str, folder: &Path) -> OsString {
    word.strip_suffix("DIR")
        .map_or_else(|| word.into(), |flag| [flag.as_ref(), folder.as_os_str()].into_iter().collect())
}

/// Of one value or more.
fn median<T: Ord>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}
