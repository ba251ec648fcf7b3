//! One HTML file that needs nothing else. Its data is JSON of bounded size, which the page's scripts draw.

#![forbid(unsafe_code)]

mod heat;
mod memory;
mod timeline;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use npuprof_answers::text::shortened;
use npuprof_base::Error;
use npuprof_base::health::{self, Severity, Status};
use npuprof_base::statistics::median;
use npuprof_insight::summary::{Group, Pipes, regroup};
use npuprof_insight::top::heaviest;
use npuprof_insight::{By, Question, Selection, Summary, Top};
use npuprof_model::{Pipe, Trace, TraceId};
use serde_json::{Value, json};

use self::memory::Series;
use self::timeline::Track;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/overview.js"),
    include_str!("page/kernels.js"),
    include_str!("page/ranks.js"),
    include_str!("page/timeline.js"),
    include_str!("page/memory.js"),
    include_str!("page/main.js"),
);

const MAX_ROWS: usize = 100;
const MAX_STEPS: usize = 400;
const MAX_LETTERS: usize = 400;

/// What the page needs of some ranks.
#[derive(Default)]
pub struct Report {
    summary: Summary,
    tracks: Vec<Track>,
    memory: Vec<Series>,
    /// By rank and repeat.
    health: BTreeMap<(u32, u32), Health>,
}

struct Health {
    chip: Option<String>,
    status: Status,
    findings: Vec<health::Finding>,
    absent: Vec<health::Absence>,
}

impl Report {
    /// The part of one of `ranks` ranks, which share the room in the file.
    pub fn of(trace: &Trace, selection: &Selection, ranks: usize) -> Self {
        let question = Question { selection: selection.clone(), by: None, ..Question::default() };
        let scopes = selection.scopes(trace);
        let (summary, memory) = (Summary::of(trace, &question), memory::of(&scopes));
        let tracks = scopes.iter().filter_map(|scope| Track::of(scope, ranks * scopes.len())).collect();
        let health::Report { status, findings, absent, .. } = trace.health.report();
        let chip = trace.devices.iter().find_map(|device| device.hardware.name.clone());
        let health = BTreeMap::from([((trace.id.rank, trace.id.repeat), Health { chip, status, findings, absent })]);
        Self { summary, tracks, memory, health }
    }

    /// The order of merging does not matter.
    pub fn merge(&mut self, other: Self) {
        self.summary.merge(other.summary);
        self.tracks.extend(other.tracks);
        self.memory.extend(other.memory);
        memory::keep_highest(&mut self.memory);
        self.health.extend(other.health);
    }

    /// Fails if nothing was selected under `root`, and says what could have been.
    pub fn check(&self, root: &Path) -> Result<(), Error> {
        self.summary.check(root)
    }

    /// `inputs` are all that were to be read. `is_filtered` tells the reader that this is only a part of them.
    pub fn html(self, title: &str, inputs: &[TraceId], is_filtered: bool) -> String {
        let top = Top::new(&self.summary, By::Type);
        let kernels = [By::Type, By::Name, By::Shape].map(|by| (by.name(), table(&regroup(&self.summary.kernels, by))));
        let mut data = json!({
            "title": title,
            "version": env!("CARGO_PKG_VERSION"),
            "chip": self.health.values().find_map(|health| health.chip.as_ref()),
            "extent": top.extent(),
            "filtered": is_filtered,
            "time": top.time.divided(top.devices.len()),
            "findings": top.findings,
            "steps": steps(&top),
            "kernels": BTreeMap::from(kernels),
            "collectives": table(&self.summary.collectives),
            "pipes": pipes(&self.summary.kernels),
            "gaps": gaps(&top),
            "ranks": ranks(&top),
            "heat": heat::maps(&top, &self.summary.workers),
            "memory": memory::charts(self.memory, &top),
            "health": self::health(&self.health, inputs),
        });
        shorten_texts(&mut data);
        let timeline = timeline::json(self.tracks, &top, &self.summary.workers);
        // With no `<` in it, no text from a capture can end the element that holds the data.
        let data = format!(r#"{{"report":{data},"timeline":{timeline}}}"#).replace('<', "\\u003c");
        PAGE.replacen("{style}", STYLE, 1).replacen("{script}", SCRIPT, 1).replacen("{data}", &data, 1)
    }
}

fn table(groups: &[Group]) -> Value {
    let mut rows = heaviest(groups);
    rows.truncate(MAX_ROWS);
    json!({ "rows": rows, "all": groups.len() })
}

/// Of too many steps, the slowest of each run stands for it.
fn steps(top: &Top) -> Value {
    let run = top.steps.len().div_ceil(MAX_STEPS).max(1);
    let shown: Vec<_> =
        top.steps.chunks(run).flat_map(|run| run.iter().max_by_key(|step| step.time.duration_ns)).collect();
    let median = median(top.steps.iter().map(|step| step.time.duration_ns));
    json!({ "shown": shown, "run": run, "median_ns": median })
}

/// Each pipe, with the time of the kernels that it bounds.
fn pipes(groups: &[Group]) -> Value {
    let mut all = Pipes::default();
    groups.iter().for_each(|group| all.merge(&group.pipes));
    let counted = Pipe::ALL.into_iter().filter(|&pipe| all.busy[pipe as usize] > 0);
    counted.map(|pipe| json!({ "name": pipe.name(), "bounding_ns": all.bounding[pipe as usize] })).collect()
}

fn gaps(top: &Top) -> Value {
    let gaps = top.gaps.iter().map(|gap| {
        json!({
            "rank": top.device_of(gap).map(|device| &device.label),
            "step": gap.step,
            "at_ns": gap.start_ns - top.start_ns,
            "duration_ns": gap.duration_ns,
            "host": gap.explanation(),
            "next_kernel": gap.next_kernel,
        })
    });
    gaps.collect()
}

/// The devices that kept the others waiting longest.
fn ranks(top: &Top) -> Value {
    let mut devices: Vec<_> = top.devices.iter().collect();
    devices.sort_by_key(|device| Reverse(device.kept_waiting_ns));
    let rows = devices.iter().take(MAX_ROWS).map(|device| {
        let mut row = json!(device);
        row["label"] = json!(device.label);
        row
    });
    json!({ "rows": rows.collect::<Value>(), "all": devices.len() })
}

fn health(read: &BTreeMap<(u32, u32), Health>, inputs: &[TraceId]) -> Value {
    let (mut findings, mut absent, mut statuses) = (Vec::new(), BTreeMap::new(), Vec::new());
    for input in inputs {
        let health = read.get(&(input.rank, input.repeat));
        statuses.push(health.map_or(Status::Unusable, |health| health.status));
        let Some(health) = health else { continue };
        findings.extend(health.findings.iter().map(|finding| (input.rank, finding)));
        absent.extend(health.absent.iter().map(|absence| (&absence.output, &absence.why)));
    }
    findings.sort_by_key(|(_, finding)| finding.severity != Severity::Loss);
    let having = |wanted| {
        let theirs = inputs.iter().zip(&statuses).filter(|&(_, &status)| status == wanted);
        npuprof_base::ranges(theirs.map(|(input, _)| input.rank))
    };
    json!({
        "partial": having(Status::Partial),
        "unusable": having(Status::Unusable),
        "findings": findings[..findings.len().min(MAX_ROWS)],
        "all": findings.len(),
        "absent": absent.into_iter().take(MAX_ROWS).collect::<Vec<_>>(),
    })
}

fn shorten_texts(value: &mut Value) {
    match value {
        Value::String(text) => *text = shortened(text, MAX_LETTERS),
        Value::Array(items) => items.iter_mut().for_each(shorten_texts),
        Value::Object(fields) => fields.values_mut().for_each(shorten_texts),
        _ => {}
    }
}
