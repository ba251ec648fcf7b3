//! The ranks of a job, which are read when they are needed and dropped when memory runs short.
//!
//! A rank's [`Outline`] is small and serves it folded, so many stay. Its [`Loaded`] trace is ten times as large, and
//! serves its other tracks and every answer about one event.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use npuprof_base::Progress;
use npuprof_input::{Budget, Input};
use npuprof_insight::Preparation;
use npuprof_memory::Spill;
use npuprof_model::{Nanos, Needs, Strings, Trace};
use npuprof_tracks::{Curve, Lane, Track, Tracks};

use crate::api::Refusal;
use crate::cache::{Cache, Weighed};
use crate::outline::Outline;
use crate::summary::Answers;

/// Traces that were read only for an answer about the whole job are kept while all traces take less than this.
const SPARE_BYTES: usize = 256 << 20;

pub struct Job {
    pub(crate) title: String,
    /// As the user gave them.
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) inputs: Vec<Input>,
    preparation: Preparation,
    budget: Budget,
    pub(crate) progress: Progress,
    pub(crate) answers: Answers,
    /// The bytes that the caches may hold. The rest of the limit is for reading a rank and for the answers.
    pub(crate) room: usize,
    origin: OnceLock<Nanos>,
    kept: Mutex<Kept>,
    /// Ranks are read one at a time, each on all cores.
    reading: Mutex<()>,
    /// A rank that is too large for memory stays in files while it is looked at, and so do its tracks.
    spill: OnceLock<Spill>,
}

#[derive(Default)]
struct Kept {
    outlines: Cache<Outline>,
    traces: Cache<Loaded>,
    failures: BTreeMap<u32, Refusal>,
}

pub(crate) struct Loaded {
    pub trace: Trace,
    trace_bytes: usize,
    tracks: OnceLock<Tracks>,
}

impl Loaded {
    pub fn tracks(&self) -> &Tracks {
        self.tracks.get_or_init(|| Tracks::detail(&self.trace))
    }
}

impl Weighed for Loaded {
    fn bytes(&self) -> usize {
        self.trace_bytes + self.tracks.get().map_or(0, Tracks::bytes)
    }
}

/// The long lists of a trace, which are nearly all of it.
fn bytes_of(trace: &Trace) -> usize {
    fn held<T>(list: &[T]) -> usize {
        size_of_val(list)
    }
    let on_devices = trace.devices.iter().map(|device| {
        let counters = device.counters.all.iter().map(|counter| held(&counter.values));
        let series = device.series.iter().map(|series| held(&series.points));
        let lists = [held(&device.kernels), held(&device.tasks), held(&device.collectives), held(&device.allocations)];
        counters.chain(series).chain(lists).sum::<usize>()
    });
    let spans = size_of_val(trace.host.spans()) + 4 * trace.host.spans().len();
    on_devices.sum::<usize>() + spans + 2 * (size_of_val(trace.host.kinds()) + held(&trace.ops) + held(&trace.markers))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    /// There must be at least one input.
    pub fn new(
        title: String,
        paths: Vec<PathBuf>,
        inputs: Vec<Input>,
        preparation: Preparation,
        budget: Budget,
        progress: Progress,
    ) -> Self {
        let half = budget.memory.unwrap_or_else(npuprof_memory::available) / 2;
        let (room, budget) = (usize::try_from(half).unwrap_or(usize::MAX), Budget { memory: Some(half), ..budget });
        let (answers, origin, kept, reading, spill) = Default::default();
        Self { title, paths, inputs, preparation, budget, progress, answers, room, origin, kept, reading, spill }
    }

    /// Time zero of the page: the beginning of the first rank that can be read.
    pub(crate) fn origin(&self) -> Nanos {
        *self.origin.get_or_init(|| self.first_outline().map_or(0, |outline| outline.start))
    }

    pub(crate) fn first_outline(&self) -> Option<Arc<Outline>> {
        self.inputs.iter().find_map(|input| self.outline(input.capture).ok())
    }

    pub(crate) fn input(&self, capture: u32) -> Result<&Input, Refusal> {
        let place = self.inputs.binary_search_by_key(&capture, |input| input.capture);
        place.map(|place| &self.inputs[place]).map_err(|_| Refusal(format!("This job has no capture {capture}.")))
    }

    pub(crate) fn outline(&self, capture: u32) -> Result<Arc<Outline>, Refusal> {
        let kept = locked(&self.kept).outlines.get(capture);
        kept.map_or_else(|| Ok(self.read(capture, true)?.0), Ok)
    }

    /// A trace that the user is looking at.
    pub(crate) fn loaded(&self, capture: u32) -> Result<Arc<Loaded>, Refusal> {
        let kept = locked(&self.kept).traces.get(capture);
        kept.map_or_else(|| Ok(self.read(capture, true)?.1), Ok)
    }

    /// A trace for an answer about many ranks, which must not push out those on the screen.
    pub(crate) fn in_passing(&self, capture: u32) -> Result<Arc<Loaded>, Refusal> {
        let kept = locked(&self.kept).traces.peek(capture);
        kept.map_or_else(|| Ok(self.read(capture, false)?.1), Ok)
    }

    pub(crate) fn shelf(&self, capture: u32) -> Result<Shelf<'_>, Refusal> {
        Ok(Shelf { job: self, capture, outline: self.outline(capture)?, loaded: OnceCell::new() })
    }

    fn read(&self, capture: u32, is_watched: bool) -> Result<(Arc<Outline>, Arc<Loaded>), Refusal> {
        let (input, _reading) = (self.input(capture)?, locked(&self.reading));
        let (outline, loaded) = {
            let kept = locked(&self.kept);
            kept.failures.get(&capture).cloned().map_or(Ok(()), Err)?;
            (kept.outlines.peek(capture), kept.traces.peek(capture))
        };
        let loaded = match loaded {
            Some(loaded) => loaded,
            None => Arc::new(
                self.load(input)
                    .inspect_err(|failure| drop(locked(&self.kept).failures.insert(capture, failure.clone())))?,
            ),
        };
        let outline = outline.unwrap_or_else(|| Arc::new(Outline::of(&loaded.trace)));

        let Kept { outlines, traces, .. } = &mut *locked(&self.kept);
        outlines.insert(capture, outline.clone());
        if is_watched || traces.bytes() + loaded.bytes() <= SPARE_BYTES {
            traces.insert(capture, loaded.clone());
        }
        if is_watched {
            outlines.get(capture);
            traces.get(capture);
        }
        traces.shrink_to(self.room.saturating_sub(outlines.bytes()).max(self.room / 3));
        outlines.shrink_to(self.room.saturating_sub(traces.bytes()).max(self.room / 3));
        Ok((outline, loaded))
    }

    fn load(&self, input: &Input) -> Result<Loaded, Refusal> {
        if Budget::need(input.bytes()) > self.room as u64 {
            self.spill.get_or_init(|| Spill::within(2 * self.room as u64));
        }
        let load = |input: &Input| {
            self.progress.check()?;
            let mut trace = input.load(Needs::ALL, &self.progress)?;
            self.preparation.apply(&mut trace)?;
            Ok(Loaded { trace_bytes: bytes_of(&trace), trace, tracks: OnceLock::new() })
        };
        self.budget.map(std::slice::from_ref(input), Input::bytes, load).swap_remove(0)
    }
}

/// The tracks of one rank for one request. The trace is read only if a track needs it.
pub(crate) struct Shelf<'a> {
    job: &'a Job,
    pub capture: u32,
    pub outline: Arc<Outline>,
    loaded: OnceCell<Arc<Loaded>>,
}

impl Shelf<'_> {
    pub fn loaded(&self) -> Result<&Loaded, Refusal> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let loaded = self.job.loaded(self.capture)?;
        Ok(self.loaded.get_or_init(|| loaded))
    }

    pub fn origin(&self) -> Nanos {
        self.job.origin()
    }

    /// A track, with the strings that name its events.
    pub fn track(&self, key: &str) -> Result<(&Track, &Strings), Refusal> {
        let mut at_hand = [&self.outline.tracks].into_iter().chain(self.job.answers.path_if_known(self.capture));
        let tracks =
            at_hand.find(|tracks| tracks.named(key).is_some()).map_or_else(|| self.loaded().map(Loaded::tracks), Ok)?;
        let track = tracks.named(key).ok_or_else(|| Refusal(format!("This rank has no track {key}.")))?;
        Ok((track, &tracks.strings))
    }

    pub fn lane(&self, key: &str, lane: usize) -> Result<(&Lane, &Strings), Refusal> {
        let (track, strings) = self.track(key)?;
        Ok((track.lanes.get(lane).ok_or_else(|| Refusal(format!("The track {key} has no lane {lane}.")))?, strings))
    }

    pub fn curve(&self, key: &str) -> Result<Option<&Curve>, Refusal> {
        let (track, _) = self.track(key)?;
        Ok(if track.lanes.is_empty() { track.curve(&self.loaded()?.trace) } else { None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tracks_of_a_rank_that_is_too_large_for_memory_lie_in_files() {
        let folder = tempfile::tempdir().unwrap();
        npuprof_sim::Job { kernels: 3000, ..Default::default() }.write(folder.path()).unwrap();
        let files = || std::fs::read_to_string("/proc/self/maps").unwrap().matches("(deleted)").count();
        let files_for_tracks = |memory| {
            let (inputs, budget) = (Input::find(folder.path()).unwrap(), Budget { memory, ..Budget::default() });
            let job = Job::new(String::new(), Vec::new(), inputs, Preparation::default(), budget, Progress::default());
            let (loaded, before) = (job.loaded(0).unwrap(), files());
            loaded.tracks();
            files() - before
        };
        assert_eq!(files_for_tracks(Some(1 << 40)), 0);
        assert!(files_for_tracks(Some(64 << 10)) > 0);
    }
}
