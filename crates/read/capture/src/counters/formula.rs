//! The types and constructors of the formulas in `groups.rs`.

pub use npuprof_model::Pipe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoreKind {
    Cube,
    Vector,
}

impl CoreKind {
    pub const BOTH: [Self; 2] = [Self::Cube, Self::Vector];

    pub(super) fn vector_if(on_vector: bool) -> Self {
        Self::BOTH[usize::from(on_vector)]
    }
}

/// How a metric's value is computed from the weighted sum of its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The sum as a share of the cycles, and as the time that the pipe was busy.
    Busy(Pipe),
    /// The sum as a share of the cycles.
    Share,
    /// The sum as a share of another event's count.
    ShareOf(u16),
    /// The sum divided by another event's count. It may be above 1.
    Per(u16),
    /// The weights are bytes, and the result is GiB per second of one core.
    Bandwidth,
    /// The weights are bytes, and the result is KiB.
    Volume,
    /// The weights are floating-point operations.
    Operations,
    Count,
}

impl Measure {
    /// The event that the sum is divided by.
    pub(super) fn divisor(self) -> Option<u16> {
        match self {
            Self::ShareOf(event) | Self::Per(event) => Some(event),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Formula {
    pub name: &'static str,
    pub measure: Measure,
    pub events: &'static [u16],
    /// One for each event. The last one also stands for the events after it.
    pub weights: &'static [f64],
    /// On chips with separate cube and vector cores, the only kind of core that has this unit.
    pub only_on: Option<CoreKind>,
    /// Whether the metric is in the text files too. The database has every metric.
    pub is_listed: bool,
}

impl Formula {
    pub const fn new(name: &'static str, measure: Measure, events: &'static [u16], weights: &'static [f64]) -> Self {
        Self { name, measure, events, weights, only_on: None, is_listed: true }
    }

    pub const fn cube(self) -> Self {
        Self { only_on: Some(CoreKind::Cube), ..self }
    }

    pub const fn vector(self) -> Self {
        Self { only_on: Some(CoreKind::Vector), ..self }
    }

    pub const fn unlisted(self) -> Self {
        Self { is_listed: false, ..self }
    }

    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub const fn of(self, events: &'static [u16]) -> Self {
        Self { events, ..self }
    }

    pub const fn weighing(self, weights: &'static [f64]) -> Self {
        Self { weights, ..self }
    }
}

pub(super) const fn busy(name: &'static str, pipe: Pipe, events: &'static [u16]) -> Formula {
    Formula::new(name, Measure::Busy(pipe), events, &[1.0])
}

pub(super) const fn share(name: &'static str, events: &'static [u16]) -> Formula {
    Formula::new(name, Measure::Share, events, &[1.0])
}

pub(super) const fn share_of(name: &'static str, events: &'static [u16], whole: u16) -> Formula {
    Formula::new(name, Measure::ShareOf(whole), events, &[1.0])
}

pub(super) const fn per(name: &'static str, events: &'static [u16], other: u16) -> Formula {
    Formula::new(name, Measure::Per(other), events, &[1.0])
}

pub(super) const fn bandwidth(name: &'static str, events: &'static [u16], bytes: &'static [f64]) -> Formula {
    Formula::new(name, Measure::Bandwidth, events, bytes)
}

pub(super) const fn volume(name: &'static str, events: &'static [u16], bytes: &'static [f64]) -> Formula {
    Formula::new(name, Measure::Volume, events, bytes)
}

pub(super) const fn operations(name: &'static str, events: &'static [u16], each: &'static [f64]) -> Formula {
    Formula::new(name, Measure::Operations, events, each)
}

pub(super) const fn count(name: &'static str, events: &'static [u16]) -> Formula {
    Formula::new(name, Measure::Count, events, &[1.0])
}
