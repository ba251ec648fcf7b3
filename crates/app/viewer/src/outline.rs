//! The tracks of one rank, as the page lays them out.

use npuprof_model::{Nanos, Trace};
use npuprof_report::Frame;
use npuprof_tracks::Tracks;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Refusal;
use crate::cache::Weighed;
use crate::{Job, path, summary};

/// What the table of strings spends on each, beside its letters.
const BYTES_PER_STRING: usize = 80;

/// What is kept of a rank when its trace is dropped.
pub(crate) struct Outline {
    pub tracks: Tracks,
    frame: Frame,
    pub start: Nanos,
    bytes: usize,
}

impl Outline {
    pub fn of(trace: &Trace) -> Self {
        let (tracks, frame) = (Tracks::outline(trace), Frame::of(trace));
        let bytes =
            tracks.bytes() + trace.strings.all().map(|text| text.as_str().len() + BYTES_PER_STRING).sum::<usize>();
        Self { tracks, start: frame.origin(trace), frame, bytes }
    }

    /// The start of its first kernel or collective, or else of its first event.
    fn first_work(&self) -> Option<Nanos> {
        let tracks = self.tracks.all.iter().filter(|track| track.kind != npuprof_tracks::TrackKind::Steps);
        let starts = tracks.filter_map(|track| Some(track.lanes.first()?.events().first()?.span.start));
        starts.min().or(self.frame.extent.map(|extent| extent.start))
    }
}

impl Weighed for Outline {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Alignment {
    Clock,
    Collectives,
    Start,
}

#[derive(Deserialize)]
pub(crate) struct Question {
    capture: u32,
    /// The rank is unfolded.
    detail: bool,
    /// The critical path is lit.
    path: bool,
    align: Alignment,
}

pub(crate) fn answer(job: &Job, Question { capture, detail, path, align }: Question) -> Result<Value, Refusal> {
    let (origin, shelf) = (job.origin(), job.shelf(capture)?);
    let path = path.then(|| path::of_job(job).get(&capture)).flatten();
    let detail = if detail { Some(shelf.loaded()?.tracks()) } else { None };
    let tracks: Vec<_> =
        [path, Some(&shelf.outline.tracks), detail].into_iter().flatten().flat_map(|tracks| &tracks.all).collect();
    let mut json = shelf.outline.frame.to_json(origin);
    json["tracks"] = json!(tracks);
    json["shift"] = json!(match align {
        Alignment::Clock => Some(0),
        Alignment::Collectives => summary::of_job(job).meetings.shift(capture),
        Alignment::Start =>
            job.first_outline().and_then(|first| Some(first.first_work()? - shelf.outline.first_work()?)),
    });
    Ok(json)
}
