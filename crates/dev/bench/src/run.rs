//! Runs each tool on a fresh copy of the input, so that none finds the work done.

use std::ffi::OsString;
use std::fs::File;
use std::iter::repeat_n;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use npuprof_format::layout::find_captures;
use tempfile::TempDir;

use crate::files::Files;
use crate::meter::{self, Cost};
use crate::peers::Peers;
use crate::rivals::Rivals;
use crate::scenario::{Case, Inputs, TORCH_TEXT, Workload};

pub struct Bench<'a> {
    pub ours: PathBuf,
    pub baseline: Option<PathBuf>,
    pub peers: Peers,
    pub inputs: Inputs,
    pub kernels: u64,
    pub runs: NonZeroUsize,
    pub peer_runs: NonZeroUsize,
    /// In seconds.
    pub advisor_limit: u64,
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
    pub baseline: Option<Cost>,
    /// General tools that read the same file. One that is not installed has no cost.
    pub rivals: Vec<(&'static str, Option<Cost>)>,
}

/// One run of one tool.
pub struct Trial {
    pub cost: Cost,
    /// The copy of the input, and what the tool wrote there. Both last as long as `_folder`.
    pub copy: PathBuf,
    pub output: Files,
    _folder: TempDir,
}

impl Bench<'_> {
    /// The folder that a tool is pointed at: a lone capture itself, since not every tool looks far for it.
    pub fn source(&self, workload: Workload) -> Result<PathBuf> {
        let given = self.inputs.of(workload);
        let folder = given.map_or_else(|| self.scratch.join(format!("{workload:?}")), Path::to_path_buf);
        if given.is_none() && !folder.exists() {
            workload.write(self.kernels, &folder)?;
        }
        match find_captures(&folder)?.as_slice() {
            [only] if workload != Workload::Torch => Ok(only.canonicalize()?),
            _ => Ok(folder.canonicalize()?),
        }
    }

    /// The text export of a PyTorch profile, which is made once.
    fn exported(&self, source: &Path) -> Result<Files> {
        let folder = self.scratch.join("exported");
        if !folder.exists() {
            let copy = folder.join(source.file_name().unwrap_or_default());
            Files::under(source)?.raw().copy_to(&copy)?;
            meter::measure(&command(&[self.ours.clone().into()], TORCH_TEXT.arguments, &copy))?;
        }
        Files::under(&folder)
    }

    pub fn case(&self, case: &Case) -> Result<Row> {
        eprintln!("{}", case.title);
        let source = &self.source(case.workload)?;
        let input = match case.exported {
            Some(name) => self.exported(source)?.only(name).with_context(|| format!("no {} was exported", name[0]))?,
            None => Files::under(source)?.raw(),
        };
        let trial = |tool: &[OsString]| self.trial(tool, case.arguments, source, &input);
        let (mut costs, mut baseline, mut rivals) = (Vec::new(), Vec::new(), Rivals::of(case, &input, &self.peers));
        let last = loop {
            match self.baseline.as_ref().map(|npuprof| trial(&[npuprof.into()])) {
                // An older build may read raw data only.
                Some(Err(_)) if case.exported.is_some() || case.workload == Workload::Gpu => {}
                done => baseline.extend(done.transpose()?.map(|trial| trial.cost)),
            }
            rivals.run(self.peer_runs.get())?;
            let ours = trial(&[self.ours.clone().into()])?;
            costs.push(ours.cost);
            if costs.len() == self.runs.get() {
                break ours;
            }
        };
        let output_bytes = last.output.bytes();
        let floor = (output_bytes > 0).then(|| self.floor(&input, &last.output)).transpose()?;
        let mut peer = Vec::new();
        let vendor = case.vendor.and_then(|vendor| self.peers.vendor(vendor));
        for tool in vendor.iter().flat_map(|tool| repeat_n(tool, self.peer_runs.get())) {
            let done = trial(tool)?;
            ensure!(done.output.bytes() > 0, "{}: the peer wrote nothing", case.title);
            peer.push(done.cost);
        }
        Ok(Row {
            title: case.title,
            input_bytes: input.bytes(),
            output_bytes,
            ours: Cost::median(&costs).context("nothing was run")?,
            floor,
            peer: Cost::median(&peer),
            baseline: Cost::median(&baseline),
            rivals: rivals.costs(),
        })
    }

    pub fn trial(&self, tool: &[OsString], arguments: &str, source: &Path, input: &Files) -> Result<Trial> {
        let folder = TempDir::new_in(self.scratch)?;
        let copy = folder.path().join(source.file_name().unwrap_or_default());
        input.copy_to(&copy)?;
        self.let_disk_rest()?;
        let cost = meter::measure(&command(tool, arguments, &copy))?;
        Ok(Trial { cost, output: Files::under(&copy)?.without(input), copy, _folder: folder })
    }

    /// Runs a command that leaves its input as it is, and so needs no copy. `OUT` stands for a path to write to.
    pub fn read_only(&self, npuprof: &Path, arguments: &str, input: &Path) -> Result<Cost> {
        let folder = TempDir::new_in(self.scratch)?;
        let mut words = command(&[npuprof.into()], arguments, input);
        words.iter_mut().filter(|word| *word == "OUT").for_each(|word| *word = folder.path().join("out").into());
        meter::measure(&words)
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

pub fn command(tool: &[OsString], arguments: &str, folder: &Path) -> Vec<OsString> {
    tool.iter().cloned().chain(shlex::Shlex::new(arguments).map(|word| with_folder(&word, folder))).collect()
}

fn with_folder(word: &str, folder: &Path) -> OsString {
    word.strip_suffix("DIR")
        .map_or_else(|| word.into(), |flag| [flag.as_ref(), folder.as_os_str()].into_iter().collect())
}

/// Of one value or more.
pub fn median<T: Ord>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}
