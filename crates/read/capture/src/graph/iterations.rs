//! The iterations of a device's graphs, and the steps that the application marked.

use std::collections::{BTreeMap, BTreeSet};

use npuprof_base::intervals::Interval;
use npuprof_base::units::agreeing;
use npuprof_format::graph::tag;
use npuprof_format::marker::{MARK_TAG, RANGE_TAG};
use rustc_hash::FxHashMap;

use super::tracker::Tracker;
use crate::device::Point;
use crate::{Code, NO_ID, Nanos, Reader, Site};

const SOURCE: &str = "ts_track";

const NO_END: Code =
    Code::loss("iteration-half-logged", "they are left out, and the others keep their ids; the device dropped records");

/// The time between two trace points on a stream.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub span: Interval,
    pub stream: u16,
}

#[derive(Clone, Debug, Default)]
pub struct Iteration {
    /// [`NO_ID`] for a step of the application.
    pub model: u32,
    /// A model's iterations count from 1. A step has the number that the application gave it.
    pub id: u32,
    pub span: Interval,
    pub forward_start: Option<Nanos>,
    pub backward_end: Option<Nanos>,
    /// The time from the end of the previous iteration, of any model, to the start of this one's forward pass.
    pub data_gap: Option<Nanos>,
    /// In order of start.
    pub collectives: Vec<Stretch>,
    /// The runs of GetNext.
    pub fetches: Vec<Stretch>,
    pub(super) is_hidden: bool,
}

impl Iteration {
    pub fn is_step(&self) -> bool {
        self.model == NO_ID
    }

    pub fn forward_to_backward(&self) -> Option<Nanos> {
        Some(self.backward_end? - self.forward_start?)
    }

    /// The time after the backward pass, in which gradients are exchanged and applied.
    pub fn refresh(&self) -> Option<Nanos> {
        Some(self.span.end - self.backward_end?)
    }
}

/// In order of end.
#[derive(Default)]
pub struct Iterations(pub(super) Vec<Iteration>);

impl Iterations {
    pub(super) fn new<'a>(reader: &Reader, site: &Site, points: impl Iterator<Item = &'a Point>) -> Self {
        let mut points: Vec<_> = points.filter(|point| !matches!(point.tag, MARK_TAG | RANGE_TAG)).collect();
        points.sort_by_key(|point| point.time);
        points.dedup_by_key(|point| (point.time, point.model, point.index, point.stream, point.tag));
        let (mut all, mut steps, mut models) = (Vec::new(), FxHashMap::default(), BTreeMap::<u32, Tracker>::new());
        for point in points {
            match point.tag {
                tag::STEP_START => drop(steps.insert(point.index, point.time)),
                tag::STEP_END => all.extend(steps.remove(&point.index).map(|start| Iteration {
                    model: NO_ID,
                    id: point.index as u32,
                    span: Interval { start, end: point.time },
                    ..Iteration::default()
                })),
                _ => models.entry(point.model as u32).or_default().add(point),
            }
        }
        let unfinished = steps.len() + models.values().map(Tracker::unfinished).sum::<usize>();
        reader.skip(site, SOURCE, "iteration with no end", unfinished as u64);
        for (model, tracker) in models {
            if tracker.lost > 0 && !tracker.finished.is_empty() {
                let cause =
                    format!("model {model} has {} with no end", agreeing(tracker.lost, "iteration", "iterations"));
                reader.find(&NO_END, site, SOURCE, cause);
            }
            all.extend(tracker.finished);
        }
        all.sort_by_key(|iteration| iteration.span.end);
        for index in 0..all.len() {
            let Some(forward) = all[index].forward_start else { continue };
            let before = &all[..all[..index].partition_point(|other| other.span.end < forward)];
            all[index].data_gap = before.last().map(|other| forward - other.span.end);
        }
        reader.drop_early(site, SOURCE, &mut all, |iteration| iteration.span.start);
        Self(all)
    }

    pub fn all(&self) -> &[Iteration] {
        &self.0
    }

    /// The iterations that a [`Selection`](super::Selection) has not left out.
    pub fn shown(&self) -> impl Iterator<Item = &Iteration> {
        self.0.iter().filter(|iteration| !iteration.is_hidden)
    }

    /// The first shown iteration that had not ended at `time`.
    pub fn shown_at(&self, time: Nanos) -> Option<&Iteration> {
        self.0[self.0.partition_point(|iteration| iteration.span.end < time)..]
            .iter()
            .find(|iteration| !iteration.is_hidden)
    }

    pub fn of(&self, model: u32) -> impl Iterator<Item = &Iteration> {
        self.0.iter().filter(move |iteration| iteration.model == model)
    }

    pub fn models(&self) -> BTreeSet<u32> {
        self.0.iter().map(|iteration| iteration.model).collect()
    }

    /// The model with the most iterations on some devices. Of equals it is the one with the lowest id.
    pub fn busiest_model<'a>(devices: impl IntoIterator<Item = &'a Self>) -> Option<u32> {
        let mut counts = BTreeMap::<u32, usize>::new();
        devices.into_iter().flat_map(Self::all).for_each(|iteration| *counts.entry(iteration.model).or_default() += 1);
        counts.into_iter().rev().max_by_key(|&(_, count)| count).map(|(model, _)| model)
    }
}
