//! One side of a comparison. A saved `top --json` has the same fields, as far as its release wrote them.

use npuprof_model::{Breakdown, Fact, Has, Nanos, StepPhase};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Refusal;
use super::samples::{Aspect, Class, Samples};
use super::saved::Row;
use crate::summary::{StepTime, Worker};
use crate::top::DeviceTime;
use crate::{By, Selection, Summary, Top};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Run {
    pub(super) schema_version: u32,
    pub(super) ranks: usize,
    #[serde(default)]
    pub(super) setup: Breakdown,
    pub(super) by: Option<By>,
    pub(super) findings: Vec<StatedFinding>,
    pub(super) kernels: Vec<Row>,
    pub(super) collectives: Vec<Row>,
    /// Without set-up.
    pub(super) devices: Vec<DeviceRow>,
    pub(super) steps: Vec<StepRow>,
    #[serde(default, rename = "baseline")]
    pub(super) samples: Samples,
    #[serde(skip)]
    host_samples: Samples,
    /// What the profiles recorded. It is `None` for a saved run.
    #[serde(skip)]
    pub(super) has: Option<Has>,
}

/// A [finding](crate::Finding) as JSON has it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct StatedFinding {
    pub code: String,
    pub subject: Option<String>,
    pub title: String,
    pub evidence: Vec<String>,
    pub advice: String,
    pub time_ns: Nanos,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct DeviceRow {
    pub rank: u32,
    pub device: u16,
    #[serde(skip)]
    pub label: String,
    #[serde(flatten)]
    pub time: Breakdown,
    pub steps: usize,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(super) struct StepRow {
    pub step: u64,
    #[serde(flatten)]
    pub time: Breakdown,
    #[serde(default)]
    pub phase: StepPhase,
    pub tokens: Option<u64>,
    pub gap_ns: Option<Nanos>,
}

impl StepRow {
    pub fn class(&self) -> Class {
        (self.phase, self.tokens)
    }
}

impl Run {
    /// The summary must have been made with [`Sampling::All`](super::Sampling) and the same `by`.
    pub fn of(summary: &Summary, by: By) -> Self {
        let top = Top::new(summary, by);
        let device = |(device, worker): (&DeviceTime, &Worker)| DeviceRow {
            rank: device.rank,
            device: device.device,
            label: device.label.clone(),
            time: without(device.time, worker.setup),
            steps: device.steps,
        };
        let step = |one: &StepTime| StepRow {
            step: one.step,
            time: one.time,
            phase: one.phase,
            tokens: one.tokens,
            gap_ns: one.gap_ns,
        };
        Self {
            ranks: top.ranks,
            findings: serde_json::to_value(&top.findings).and_then(serde_json::from_value).unwrap_or_default(),
            devices: top.devices.iter().zip(&summary.workers).map(device).collect(),
            steps: top.steps.iter().map(step).collect(),
            samples: summary.samples.clone(),
            host_samples: summary.host_samples.clone(),
            has: Some(top.has),
            ..Self::default()
        }
    }

    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// Whether it has kernels, collectives or step times of a device.
    pub(super) fn has_device(&self) -> bool {
        !self.devices.is_empty()
    }

    /// The same run, measured by the time that its operators took on the host.
    pub(super) fn on_host(&self) -> Option<Self> {
        let samples = Some(&self.host_samples).filter(|samples| samples.devices > 0)?.clone();
        let mean = |alike: &[(u64, Nanos)]| {
            let times = alike.iter().map(|&(_, duration_ns)| Breakdown { duration_ns, ..Breakdown::default() });
            StepRow { step: alike[0].0, time: Breakdown::sum(times).divided(alike.len()), ..StepRow::default() }
        };
        let steps = samples.host_steps.chunk_by(|a, b| a.0 == b.0).map(mean).collect();
        Some(Self { ranks: samples.devices as usize, steps, samples, has: Some(Has::default()), ..Self::default() })
    }

    pub(super) fn selected_steps(&self, selection: &Selection, on_host: bool) -> Vec<StepRow> {
        let has_phase = |step: &StepRow| on_host || selection.phase.is_none_or(|phase| phase == step.phase);
        self.steps.iter().copied().filter(|step| has_phase(step) && selection.has_step(step.step)).collect()
    }

    /// Fails if it has no groups of an aspect, and says how to get them.
    pub(super) fn require(&self, aspect: Aspect, by: By, side: usize) -> Result<(), Refusal> {
        if self.samples.has(aspect) {
            return Ok(());
        }
        let (what, by) = if aspect == Aspect::Launch { ("kernel", By::Type) } else { (aspect.name(), by) };
        let remedy = match (self.has, by.needs()) {
            (None, _) => format!("save it again with `npuprof top DIR --by {} --json`", by.name()),
            (Some(mut has), Some(fact)) => {
                has.add(Fact::Framework);
                format!("they need {}", has.how_to_record(fact))
            }
            (Some(_), None) if by == By::Layer => "no layers were found among its kernels; try --by module".into(),
            (Some(has), None) => format!("it needs {}", has.how_to_record(Fact::Kernels)),
        };
        Err(Refusal { side, cause: format!("it has no times by {what}"), remedy })
    }

    /// Whether its steps say how fast it is. A benchmark's one or two hold its start-up, and empty ones hold nothing.
    pub(super) fn has_steps(&self) -> bool {
        let Samples { devices, benchmarks, ref steps, .. } = self.samples;
        !self.steps.is_empty() && (devices == 0 || benchmarks < devices && !steps.is_empty())
    }
}

pub(super) fn without(all: Breakdown, part: Breakdown) -> Breakdown {
    Breakdown::from_each_part(|pick| pick(&all).saturating_sub(pick(&part)).max(0))
}
