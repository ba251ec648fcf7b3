//! One HTML file that needs nothing else. Its data is JSON of bounded size, which the page draws.
//!
//! [`Panels`] are the answers around the timeline, and the viewer shows them too.

#![forbid(unsafe_code)]

mod health;
mod heat;
mod memory;
mod panels;
mod places;
mod rows;
mod timeline;

use std::path::Path;

use npuprof_base::{Error, Moment};
use npuprof_insight::{Question, Selection};
use npuprof_model::{StepPhase, Trace, TraceId};
use serde::Serialize;
use serde_json::Value;

pub use self::panels::Panels;
use self::timeline::StoredRank;
pub use self::timeline::{Frame, label_of};

/// What the file needs of some ranks.
#[derive(Default)]
pub struct Report {
    panels: Panels,
    ranks: Vec<StoredRank>,
}

#[derive(Serialize)]
struct Stored<'a> {
    title: &'a str,
    version: &'a str,
    selection: String,
    answers: Value,
    ranks: Vec<StoredRank>,
}

impl Report {
    /// The part of one of `ranks` ranks, which share the room in the file.
    pub fn of(trace: &Trace, question: &Question, ranks: usize) -> Self {
        let panels = Panels::of(trace, question);
        let stored = StoredRank::of(trace, &question.selection.scopes(trace), &panels.summary.gaps, ranks);
        Self { panels, ranks: stored.into_iter().collect() }
    }

    /// The order of merging does not matter.
    pub fn merge(&mut self, other: Self) {
        self.panels.merge(other.panels);
        self.ranks.extend(other.ranks);
        self.ranks.iter_mut().for_each(|rank| rank.keep_closeups_of(&self.panels.summary.gaps));
    }

    /// Fails if nothing was selected under `root`, and says what could have been.
    pub fn check(&self, root: &Path) -> Result<(), Error> {
        self.panels.summary.check(root)
    }

    /// `inputs` are all that were to be read. The file names no path, because it is made to be passed on.
    pub fn html(mut self, title: &str, inputs: &[TraceId], selection: &Selection) -> String {
        let origin = self.ranks.iter().map(StoredRank::origin).min().unwrap_or(0);
        self.ranks.sort_by_key(|rank| rank.capture);
        self.ranks.iter_mut().for_each(|rank| rank.count_from(origin));
        let answers = self.panels.into_json(&[], inputs, origin);
        let selection = options_of(selection);
        let stored = Stored { title, version: env!("CARGO_PKG_VERSION"), selection, answers, ranks: self.ranks };
        npuprof_page::report(&serde_json::to_string(&stored).expect("texts, numbers and lists are valid JSON"))
    }
}

/// The options that make a selection, such as `--step 5-8 --rank 2`.
fn options_of(selection: &Selection) -> String {
    fn text(value: &Option<impl ToString>) -> Option<String> {
        value.as_ref().map(ToString::to_string)
    }
    let Selection { steps, phase, ranks, devices, streams, marker, from, to, kernel, skip, last } = selection;
    let [from, to] = [from, to]
        .map(|moment| moment.map(|Moment(nanos)| format!("{}.{:06}ms", nanos / 1_000_000, nanos % 1_000_000)));
    let options = [
        ("step", text(steps)),
        ("phase", text(&phase.map(StepPhase::name))),
        ("rank", text(ranks)),
        ("device", text(devices)),
        ("stream", text(streams)),
        ("marker", text(marker)),
        ("from", from),
        ("to", to),
        ("kernel", text(kernel)),
        ("skip", text(skip)),
        ("last", text(last)),
    ];
    options.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?))).collect::<Vec<_>>().join(" ")
}
