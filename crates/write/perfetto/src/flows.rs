//! Turns the points of arrows into links between slices.
//!
//! In JSON one start may have many ends, as when a graph is replayed. Perfetto would chain those, so each pair gets an
//! id of its own. An arrow with an end outside any slice is left out.

use std::hash::BuildHasher;

use npuprof_base::Nanos;
use npuprof_sink::{Event, Phase, Value};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::layout::Layout;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Start,
    Step,
    End,
}

#[derive(Clone, Copy)]
pub struct Point {
    /// Hashes of the category and the id.
    arrow: (u32, u64),
    role: Role,
    thread: i64,
    time: Nanos,
}

impl Point {
    pub fn of(event: &Event) -> Option<Self> {
        let (role, id) = match event.phase {
            Phase::FlowStart { id } => (Role::Start, id),
            Phase::FlowStep { id } => (Role::Step, id),
            Phase::FlowEnd { id } => (Role::End, id),
            _ => return None,
        };
        let id = match id {
            Value::Int(id) => id as u64,
            Value::Uint(id) | Value::Numbered(_, id) => id,
            other => FxBuildHasher.hash_one(format!("{other:?}")),
        };
        Some(Self {
            arrow: (FxBuildHasher.hash_one(event.category) as u32, id),
            role,
            thread: event.thread,
            time: event.time,
        })
    }
}

/// Fills each layout's arrows with ids above `last_id`, and returns the last one taken.
pub fn connect(layouts: &mut [Layout], mut last_id: u64) -> u64 {
    let mut touches = Vec::new();
    for (place, layout) in layouts.iter_mut().enumerate() {
        let points = std::mem::take(&mut layout.points);
        let touch = |point: Point| {
            Some((point.arrow, point.time, point.role, place as u32, layout.slice_at(point.thread, point.time)?))
        };
        touches.par_extend(points.into_par_iter().filter_map(touch));
    }
    touches.par_sort_unstable();
    let mut links = Vec::new();
    for arrow in touches.chunk_by(|a, b| a.0 == b.0) {
        // A drifting clock can put an end before its start.
        let Some(mut from) = arrow.iter().find(|touch| touch.2 == Role::Start) else { continue };
        for touch in arrow {
            if touch.2 != Role::Start && (from.3, from.4) != (touch.3, touch.4) {
                links.push((touch.1, [(from.3, from.4), (touch.3, touch.4)]));
            }
            if touch.2 != Role::End {
                from = touch;
            }
        }
    }
    // Hashes of symbols differ from run to run, and times don't.
    links.par_sort_unstable();
    for (_, ends) in links {
        last_id += 1;
        ends.into_iter().for_each(|(layout, slice)| layouts[layout as usize].arrows.push((slice, last_id)));
    }
    layouts.par_iter_mut().for_each(|layout| layout.arrows.sort_unstable());
    last_id
}
