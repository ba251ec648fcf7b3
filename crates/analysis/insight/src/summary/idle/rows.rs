//! Idle time as answers show it: summed by cause, and its longest gaps.

use std::cmp::Reverse;

use npuprof_attribution::Occupation;
use npuprof_base::units::duration;
use npuprof_model::Nanos;
use serde::{Deserialize, Serialize};

use crate::summary::coalesce;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The host was in calls to CANN.
    Call,
    /// The host was in its own code.
    OutsideCann,
    /// The work had been submitted, and the device copied or waited.
    Device,
    /// The work had been asked for and was on its way. A gap calls this `Device`.
    Launch,
    /// The host reported nothing about the next task.
    Unknown,
}

/// The cause more closely. Advice follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdleKind {
    Python,
    Operator,
    Call,
    Synchronisation,
    Compilation,
    DataLoader,
    GarbageCollection,
    /// The host was in code of which the profile has no spans.
    Unrecorded,
    Launch,
    Device,
    Setup,
    /// The device's records of this time are lost, so it may have been busy.
    Lost,
    Unknown,
}

impl From<Occupation> for IdleKind {
    fn from(occupation: Occupation) -> Self {
        match occupation {
            Occupation::Python => Self::Python,
            Occupation::Operator => Self::Operator,
            Occupation::Call => Self::Call,
            Occupation::Synchronisation => Self::Synchronisation,
            Occupation::Compilation => Self::Compilation,
            Occupation::DataLoader => Self::DataLoader,
            Occupation::GarbageCollection => Self::GarbageCollection,
        }
    }
}

impl IdleKind {
    /// Whether the device waited for the host.
    pub fn is_host(self) -> bool {
        self <= Self::Unrecorded
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::Operator => "operator",
            Self::Call => "runtime call",
            Self::Synchronisation => "synchronising",
            Self::Compilation => "compiling",
            Self::DataLoader => "data loader",
            Self::GarbageCollection => "garbage collection",
            Self::Unrecorded => "host",
            Self::Launch => "launch latency",
            Self::Device => "device",
            Self::Setup => "set-up",
            Self::Lost => "lost records",
            Self::Unknown => "unknown",
        }
    }
}

/// Where to look on the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub capture: u32,
    pub device: u16,
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
}

impl Moment {
    pub(super) fn longer(self, other: Self) -> Self {
        std::cmp::min_by_key(self, other, |one| (Reverse(one.duration_ns), one.capture, one.device, one.start_ns))
    }
}

/// All idle time of one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Idle {
    pub cause: Cause,
    pub kind: IdleKind,
    /// The call, operator, Python function or task on the device.
    pub behind: Option<String>,
    /// The line of the user's from which it was called.
    pub line: Option<String>,
    pub total_ns: Nanos,
    /// Its longest stretch.
    pub longest: Moment,
}

impl Idle {
    pub fn absorb(&mut self, other: &Self) {
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.longest = self.longest.longer(other.longest);
    }

    pub(in crate::summary) fn merge_all(rows: &mut Vec<Self>, others: Vec<Self>) {
        rows.extend(others);
        coalesce(
            rows,
            |a, b| (a.kind, a.cause, &a.behind, &a.line).cmp(&(b.kind, b.cause, &b.behind, &b.line)),
            Self::absorb,
        );
    }

    /// Joins the lines of each cause and keeps the one with the most time. The greatest sum comes first.
    pub fn by_cause(rows: &[Self]) -> Vec<Self> {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|row| Reverse(row.total_ns));
        coalesce(&mut rows, |a, b| (a.cause, &a.behind).cmp(&(b.cause, &b.behind)), Self::absorb);
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }

    pub fn label(&self) -> &str {
        self.behind.as_deref().unwrap_or(self.kind.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub rank: u32,
    pub device: u16,
    pub step: Option<u64>,
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
    pub cause: Cause,
    /// The call, operator, Python function or task on the device that took most of the time, and how much.
    pub behind: Option<String>,
    pub behind_ns: Nanos,
    /// The outermost call that submitted the next task.
    pub next_call: Option<String>,
    pub next_kernel: Option<String>,
    pub capture: u32,
    pub kind: IdleKind,
    pub line: Option<String>,
    /// From the start of the collection, from which `--from` counts too.
    pub elapsed_ns: Nanos,
    pub setup: bool,
    /// The same cause takes several times as much of this device's time, or about as much in every step.
    pub recurs: bool,
}

impl Gap {
    /// What the host or the device was doing meanwhile.
    pub fn explanation(&self) -> String {
        let behind = self.behind.as_ref().map(|name| format!("in {name} for {}", duration(self.behind_ns)));
        let next = self.next_call.as_ref().filter(|&call| Some(call) != self.behind.as_ref());
        let next = next.map(|call| format!(", then in {call}")).unwrap_or_default();
        match (self.cause, behind) {
            (Cause::Unknown, _) => "not recorded".into(),
            (Cause::Device | Cause::Launch, Some(behind)) => format!("ahead; the device was {behind}"),
            (Cause::Device | Cause::Launch, None) => "ahead; the task was already queued".into(),
            (_, Some(behind)) => behind + &next,
            (_, None) => format!("outside CANN{next}"),
        }
    }
}
