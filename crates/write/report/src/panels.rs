//! The answers that the page shows around the timeline. `panels/types.d.ts` describes their JSON.

use std::collections::BTreeMap;
use std::path::Path;

use npuprof_answers::text::shortened;
use npuprof_base::health;
use npuprof_insight::summary::regroup;
use npuprof_insight::top::{Heavy, heaviest};
use npuprof_insight::{By, Question, Summary, Top};
use npuprof_model::{Fact, Has, Nanos, Trace, TraceId};
use serde_json::{Value, json};

use crate::heat;
use crate::memory::{self, MemoryUse};
use crate::places::Places;
use crate::rows::{Writer, first_rows, placed};

const MAX_LETTERS: usize = 400;

/// What the panels need of some ranks.
#[derive(Default)]
pub struct Panels {
    pub(crate) summary: Summary,
    places: Places,
    memory: Vec<MemoryUse>,
    /// By capture.
    health: BTreeMap<u32, health::Report>,
    has: Has,
}

impl Panels {
    pub fn of(trace: &Trace, question: &Question) -> Self {
        let scopes = question.selection.scopes(trace);
        // A profile of the CPU alone has no answer but its modules.
        let by = (!trace.has.contains(Fact::Kernels) && trace.has.contains(Fact::Modules)).then_some(By::Module);
        let (summary, (places, memory)) = rayon::join(
            || Summary::of(trace, &Question { by, ..question.clone() }),
            || (Places::of(trace, &scopes), MemoryUse::all_of(trace, &question.selection, &scopes)),
        );
        Self { summary, places, memory, health: [(trace.id.capture, trace.health.report())].into(), has: trace.has }
    }

    /// The order of merging does not matter.
    pub fn merge(&mut self, other: Self) {
        self.summary.merge(other.summary);
        self.places.merge(other.places);
        self.memory.extend(other.memory);
        memory::keep_highest(&mut self.memory);
        self.health.extend(other.health);
        self.has = self.has.union(other.has);
    }

    /// `inputs` are all that were to be read under `paths`, which the findings' commands name. Times count from `origin`.
    pub fn into_json(mut self, paths: &[&Path], inputs: &[TraceId], origin: Nanos) -> Value {
        // The time that a finding tells must agree with the ruler, which all ranks share.
        self.summary.gaps.iter_mut().for_each(|gap| gap.elapsed_ns = gap.start_ns - origin);
        let mut top = Top::new(&self.summary, By::Type);
        if !paths.is_empty() {
            top.name_inputs(paths);
        }
        let (summary, places) = (&self.summary, &self.places);
        let writer = Writer { top: &top, summary, places, origin };
        let kernel = |row: &Heavy| places.kernel(&row.key, origin);
        let kernels = [By::Type, By::Name, By::Shape]
            .map(|by| (by.name(), first_rows(&heaviest(&regroup(&summary.kernels, by)), kernel)));
        let mut json = json!({
            "chip": top.devices.iter().find_map(|device| device.chip.as_ref()),
            "extent": top.extent(),
            "time": top.mean_time(),
            "mfu": top.mfu,
            "findings": placed(&top.findings, |finding| places.finding(finding, &top, origin)),
            "steps": writer.steps(),
            "phases": writer.phases(),
            "kernels": BTreeMap::from(kernels),
            "collectives": first_rows(&top.collectives, |row| places.collective(Some(&row.key.op_type), origin)),
            "pipes": writer.pipes(),
            "roofline": writer.roofline(),
            "modules": writer.modules(),
            "idle": writer.idle(),
            "gaps": writer.gaps(),
            "ranks": writer.ranks(),
            "groups": writer.groups(),
            "heat": heat::maps(&top, &summary.workers, places, origin),
            "memory": self.memory.iter().map(|one| one.to_json(origin)).collect::<Value>(),
            "lacks": lacks(self.has, top.devices.iter().any(|device| device.is_gpu)),
            "health": crate::health::to_json(&self.health, inputs),
        });
        shorten_texts(&mut json);
        json
    }
}

/// What a panel says when it is empty.
fn lacks(has: Has, is_gpu: bool) -> Value {
    let why = |fact, although: &str| {
        if has.contains(fact) { although.into() } else { format!("not recorded; it needs {}", has.how_to_record(fact)) }
    };
    json!({
        "counters": match is_gpu {
            true => "a trace of a GPU has no counters of pipes".into(),
            false => why(Fact::Counters, "the counters of these kernels tell nothing of the pipes"),
        },
        "launches": why(Fact::Launches, ""),
        "modules": why(Fact::Modules, "no module ran in this part of the job"),
        "shapes": why(if is_gpu { Fact::OperatorShapes } else { Fact::KernelShapes }, "no kernel here is a matrix product, an attention or a convolution of known size"),
        "memory": why(Fact::Allocations, "nothing was recorded in this part of the job"),
    })
}

/// A query must stay whole to match, and a command to run.
fn shorten_texts(value: &mut Value) {
    match value {
        Value::String(text) => *text = shortened(text, MAX_LETTERS),
        Value::Array(items) => items.iter_mut().for_each(shorten_texts),
        Value::Object(fields) => {
            fields.retain(|name, text| {
                !matches!(&**name, "query" | "next") || text.as_str().is_none_or(|text| text.len() <= MAX_LETTERS)
            });
            fields.values_mut().for_each(shorten_texts);
        }
        _ => {}
    }
}
