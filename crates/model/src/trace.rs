//! The profile of one rank.

use std::path::PathBuf;

use npuprof_base::{Health, LargeVec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Category, Device, Has, Host, Interval, Kernel, Marker, Nanos, Op, OpId, ParallelGroup, Series, Step, Strings,
};

/// The kind of file that a trace was read from, from the richest to the poorest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[default]
    Raw,
    Database,
    Text,
    Opprof,
    Kineto,
}

impl Source {
    pub fn name(self) -> &'static str {
        ["raw", "database", "text", "opprof", "kineto"][self as usize]
    }
}

/// Which of the profiles that a command was given a trace is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceId {
    /// Its place among all the profiles that were found, in order of rank.
    pub capture: u32,
    /// The number of its process in the job. Profiles that record none get the lowest free numbers.
    pub rank: u32,
    /// How many profiles before this one have the same rank, as when a schedule profiles again and again.
    pub repeat: u32,
    /// Profiles that were not taken together, such as variants or reruns, differ in this number.
    #[serde(default)]
    pub job: u32,
    /// The folder or file, as the user would name it.
    pub path: PathBuf,
    pub source: Source,
}

pub struct Trace {
    pub id: TraceId,
    pub has: Has,
    pub strings: Strings,
    pub health: Health,
    /// When the collection began, or else the first event.
    pub start: Nanos,
    pub host: Host,
    /// What the kernels compute. The order differs from run to run.
    pub ops: Vec<Op>,
    /// In order of id.
    pub devices: Vec<Device>,
    /// The steps that the program marked on the host, in order. [`Device::steps`] has those that answers use.
    pub marked_steps: Vec<Step>,
    /// In order of start.
    pub markers: Vec<Marker>,
    pub groups: Vec<ParallelGroup>,
    /// Samples of the host, such as its CPU use.
    pub series: Vec<Series>,
}

impl Trace {
    pub fn new(id: TraceId, strings: Strings, health: Health) -> Self {
        Self {
            id,
            has: Has::default(),
            strings,
            health,
            start: 0,
            host: Host::default(),
            ops: Vec::new(),
            devices: Vec::new(),
            marked_steps: Vec::new(),
            markers: Vec::new(),
            groups: Vec::new(),
            series: Vec::new(),
        }
    }

    #[inline]
    pub fn op(&self, kernel: &Kernel) -> &Op {
        &self.ops[kernel.op.index()]
    }

    /// Stores an op. The importer sees to it that equal ones are added once.
    pub fn add_op(&mut self, op: Op) -> OpId {
        self.ops.push(op);
        OpId::new(self.ops.len() - 1)
    }

    /// The device with this id, which is added if it is new.
    pub fn device_mut(&mut self, id: u16) -> &mut Device {
        let place = self.devices.binary_search_by_key(&id, |device| device.id).unwrap_or_else(|place| {
            self.devices.insert(place, Device::new(id));
            place
        });
        &mut self.devices[place]
    }

    /// Puts everything in order and derives what follows from it. An importer calls it once, last.
    ///
    /// Steps that PyTorch marked on the host replace those that the importer gave a device, unless there are no
    /// launches to place them by.
    pub fn finish(&mut self) {
        self.devices.iter_mut().for_each(|device| device.finish(&self.host));
        self.markers.sort_by_key(|marker| marker.span.start);
        self.marked_steps = self.find_marked_steps();
        for device in self.devices.iter_mut().filter(|_| !self.marked_steps.is_empty()) {
            if device.steps.is_empty() || device.work().any(|(_, launched)| launched.cause.is_some()) {
                device.steps = self.marked_steps.clone();
                device.start_after_backlog();
            }
        }
        self.has = self.has.with_contents_of(self);
        if self.start == 0 {
            self.start = self.extent().map_or(0, |extent| extent.start);
        }
    }

    fn find_marked_steps(&self) -> Vec<Step> {
        let host = &self.host;
        let number_of = |kind: &crate::SpanKind| {
            (kind.category == Category::Annotation).then(|| Step::number_in(&self.strings[kind.name])).flatten()
        };
        let numbers: Vec<_> = host.kinds().iter().map(number_of).collect();
        if numbers.iter().all(Option::is_none) {
            return Vec::new();
        }
        let marks = host.spans().par_iter().filter_map(|span| Some((numbers[span.kind.index()]?, span.span())));
        let marks = marks.collect::<Vec<_>>().into_iter();
        let work = self.devices.iter().flat_map(Device::work).filter(|(_, launched)| launched.graph.is_none());
        let caused: LargeVec<_> = work.filter_map(|(ran, launched)| Some((launched.cause?, ran))).collect();
        Step::marked_on_host(marks, caused.map_in_place(|(cause, ran)| (host.asked_at(cause), ran)))
    }

    /// From the first event to the last, on the host or on a device.
    pub fn extent(&self) -> Option<Interval> {
        let on_host = self.host.spans().iter().map(|span| span.span());
        let marked = self.markers.iter().map(|marker| marker.span);
        on_host.chain(marked).chain(self.devices.iter().filter_map(Device::extent)).reduce(Interval::hull)
    }

    /// The steps with their windows on the host: the marked ones, or else those of the first device that has some.
    pub fn host_steps(&self) -> Vec<Step> {
        let of_devices = self.devices.iter().map(|device| &device.steps);
        let steps = [&self.marked_steps].into_iter().chain(of_devices).find(|steps| !steps.is_empty());
        let on_host =
            steps.into_iter().flatten().map(|step| Step { window: step.host.unwrap_or(step.window), ..*step });
        Step::disjoint(on_host)
    }
}
