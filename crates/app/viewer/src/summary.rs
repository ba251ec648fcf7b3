//! The panels' answers, for the whole job or for a range of time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use npuprof_base::{LATEST, Moment};
use npuprof_input::Input;
use npuprof_insight::{Question, Selection};
use npuprof_model::Nanos;
use npuprof_report::Panels;
use npuprof_tracks::Tracks;
use serde::Deserialize;
use serde_json::Value;

use crate::Job;
use crate::api::Refusal;
use crate::meetings::{Meetings, Participant};

/// What is computed from every rank, once and when it is first asked for.
#[derive(Default)]
pub(crate) struct Answers {
    whole: OnceLock<WholeJob>,
    ranks_summed: AtomicUsize,
    /// The critical path, by capture.
    pub path: OnceLock<BTreeMap<u32, Tracks>>,
    ranges: Turns,
    pub queries: Turns,
}

pub(crate) struct WholeJob {
    /// As JSON.
    pub panels: String,
    pub meetings: Meetings,
}

/// Lets a long answer notice that the page has asked another question of its kind.
#[derive(Default)]
pub(crate) struct Turns(AtomicUsize);

impl Turns {
    /// The function fails once a later turn has begun.
    pub fn begin(&self) -> impl Fn() -> Result<(), Refusal> + Sync {
        let turn = self.0.fetch_add(1, Ordering::Relaxed) + 1;
        move || {
            if self.0.load(Ordering::Relaxed) == turn {
                Ok(())
            } else {
                Err("A later question replaced this one.".into())
            }
        }
    }
}

impl Answers {
    pub fn ranks_summed(&self) -> usize {
        self.ranks_summed.load(Ordering::Relaxed)
    }

    pub fn meetings_if_known(&self) -> Option<&Meetings> {
        self.whole.get().map(|whole| &whole.meetings)
    }

    pub fn path_if_known(&self, capture: u32) -> Option<&Tracks> {
        self.path.get()?.get(&capture)
    }
}

fn to_json<'a>(job: &Job, panels: Panels, inputs: impl IntoIterator<Item = &'a Input>) -> Value {
    let paths: Vec<_> = job.paths.iter().map(PathBuf::as_path).collect();
    panels.into_json(&paths, &inputs.into_iter().map(Input::id).collect::<Vec<_>>(), job.origin())
}

/// A rank that cannot be read is listed in the health.
pub(crate) fn of_job(job: &Job) -> &WholeJob {
    job.answers.whole.get_or_init(|| {
        let (mut panels, mut participants) = (Panels::default(), Vec::new());
        for input in &job.inputs {
            if let Ok(loaded) = job.in_passing(input.capture) {
                panels.merge(Panels::of(&loaded.trace, &Question::default()));
                participants.extend(Participant::all_of(&loaded.trace));
            }
            job.answers.ranks_summed.fetch_add(1, Ordering::Relaxed);
        }
        WholeJob { meetings: Meetings::among(participants), panels: to_json(job, panels, &job.inputs).to_string() }
    })
}

#[derive(Deserialize)]
pub(crate) struct Range {
    windows: Vec<RankWindow>,
}

#[derive(Deserialize)]
struct RankWindow {
    capture: u32,
    from: Nanos,
    to: Nanos,
}

pub(crate) fn of_range(job: &Job, Range { windows }: Range) -> Result<Value, Refusal> {
    let (check, mut panels, mut inputs) = (job.answers.ranges.begin(), Panels::default(), Vec::new());
    for RankWindow { capture, from, to } in windows {
        check()?;
        inputs.push(job.input(capture)?);
        let Ok(loaded) = job.in_passing(capture) else { continue };
        // A moment counts from the start of the collection, unless it is as large as a time since 1970.
        let moment = |time: Nanos| {
            let time = job.origin().saturating_add(time).clamp(0, LATEST);
            Some(if Moment(time).time(loaded.trace.start) == time {
                Moment(time)
            } else {
                Moment(time - loaded.trace.start)
            })
        };
        let selection = Selection { from: moment(from), to: moment(to), ..Selection::default() };
        panels.merge(Panels::of(&loaded.trace, &Question { selection, ..Question::default() }));
    }
    Ok(to_json(job, panels, inputs))
}
