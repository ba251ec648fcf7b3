//! Runs the commands inside another program: on profiles that were parsed once, and with their output returned.
//!
//! The Python package answers through this, so it has every option and every answer of the command line. While a
//! [`Session`] is entered on a thread, `terminal` writes to it, and `commands::ranks` takes the traces from it.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clap::{Args, FromArgMatches};
use npuprof_base::{Error, Ids, Progress};
use npuprof_input::{Budget, Input};
use npuprof_insight::Preparation;
use npuprof_model::{Needs, Trace};

use crate::commands::PreparationArgs;
use crate::exit;

/// What any command may need, apart from the samples that only a timeline shows.
const NEEDS: Needs = Needs { memory: true, all_counters: true, series: false };

/// The profiles under some paths. Each is parsed when it is first needed, and kept if all fit into memory.
pub struct OpenJob {
    pub paths: Vec<PathBuf>,
    pub inputs: Vec<Input>,
    preparation: Preparation,
    /// One for each input, or none.
    kept: Vec<Mutex<Option<Arc<Trace>>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl OpenJob {
    /// From options such as `--step-at=GLOB`.
    pub fn preparation(options: &[String]) -> Result<Preparation, String> {
        let parser = PreparationArgs::augment_args(clap::Command::new("open").no_binary_name(true));
        let parsed =
            parser.try_get_matches_from(options).and_then(|matches| PreparationArgs::from_arg_matches(&matches));
        parsed.map(Into::into).map_err(|error| exit::message(&error.into()))
    }

    pub fn find(paths: Vec<PathBuf>, ranks: Option<&Ids>, preparation: Preparation) -> Result<Self, Error> {
        let inputs = Input::find_ranks(&paths, ranks)?;
        // A trace takes less than half the size of its input.
        let fits = inputs.iter().map(Input::bytes).sum::<u64>() <= npuprof_memory::available();
        let kept = inputs.iter().filter(|_| fits).map(|_| Mutex::default()).collect();
        Ok(Self { paths, inputs, preparation, kept })
    }

    /// The prepared trace of one of its inputs.
    pub fn trace(&self, input: &Input, progress: &Progress) -> Result<Arc<Trace>, Error> {
        let place = self.inputs.binary_search_by_key(&input.capture, |input| input.capture).ok();
        let mut slot = place.and_then(|place| self.kept.get(place)).map(locked);
        if let Some(trace) = slot.as_deref().cloned().flatten() {
            return Ok(trace);
        }
        let check = || progress.check().map_err(|_| Error::Interrupted);
        let mut trace = check().and_then(|()| input.load(NEEDS, progress))?;
        check().and_then(|()| self.preparation.apply(&mut trace))?;
        let trace = Arc::new(trace);
        if let Some(slot) = &mut slot {
            **slot = Some(trace.clone());
        }
        Ok(trace)
    }
}

/// What a command printed, and how it ended.
#[derive(Default)]
pub struct Printed {
    pub stdout: String,
    pub warnings: Vec<String>,
    pub code: u8,
    pub error: Option<String>,
}

pub struct Session {
    jobs: Vec<Arc<OpenJob>>,
    /// The job that the command asked for last.
    asked: AtomicUsize,
    progress: Progress,
    printed: Mutex<Printed>,
}

thread_local! {
    static ENTERED: RefCell<Option<Arc<Session>>> = const { RefCell::new(None) };
}

impl Session {
    /// Runs a command line, in which the paths of each job stand for that job.
    pub fn run(jobs: Vec<Arc<OpenJob>>, line: &[OsString], progress: &Progress) -> Printed {
        let bytes = jobs.iter().flat_map(|job| &job.inputs).map(Input::bytes).sum();
        let asked = AtomicUsize::new(jobs.len().saturating_sub(1));
        let session = Arc::new(Self { jobs, asked, progress: progress.clone(), printed: Mutex::default() });
        // A pool of its own, because the global one has no threads in a forked process.
        let run = |line: &&[OsString]| Self::within(Some(&session), || crate::run_command(line.to_vec()));
        let outcome = Budget::default().map(&[line], |_| bytes, run).remove(0);
        let printed = std::mem::take(&mut *locked(&session.printed));
        match outcome {
            Ok(code) => Printed { code, ..printed },
            Err(error) => {
                let code = if error.is::<clap::Error>() { exit::USAGE } else { exit::FAILED };
                Printed { code, error: Some(exit::message(&error)), ..printed }
            }
        }
    }

    /// The one that this thread has entered.
    pub(crate) fn entered() -> Option<Arc<Self>> {
        ENTERED.with_borrow(Clone::clone)
    }

    pub(crate) fn within<T>(session: Option<&Arc<Self>>, work: impl FnOnce() -> T) -> T {
        let outer = ENTERED.replace(session.cloned());
        let result = work();
        ENTERED.set(outer);
        result
    }

    pub(crate) fn printed(&self) -> MutexGuard<'_, Printed> {
        locked(&self.printed)
    }

    /// The inputs of the job that has these paths. Two jobs with the same paths take turns.
    pub(crate) fn inputs(&self, paths: &[PathBuf]) -> Option<Vec<Input>> {
        let mut places =
            (1..=self.jobs.len()).map(|step| (self.asked.load(Ordering::Relaxed) + step) % self.jobs.len());
        let place = places.find(|&place| self.jobs[place].paths == paths)?;
        self.asked.store(place, Ordering::Relaxed);
        Some(self.jobs[place].inputs.clone())
    }

    /// `None` if the input is not one of the job that was asked for last.
    pub(crate) fn trace(&self, input: &Input) -> Option<Result<Arc<Trace>, Error>> {
        let job = self.jobs.get(self.asked.load(Ordering::Relaxed)).filter(|job| job.inputs.contains(input))?;
        Some(job.trace(input, &self.progress))
    }
}
