//! A window of time on some lanes, in an answer of bounded size.

use npuprof_base::LATEST;
use npuprof_model::{Interval, Nanos};
use npuprof_tracks::{Names, Packed};
use serde::{Deserialize, Serialize};

use crate::Job;
use crate::api::Refusal;
use crate::job::Shelf;

/// Where the screen's resolution would take more than this, blocks get wider.
const MAX_BYTES: usize = 440_000;
const MAX_LANES: usize = 2000;

#[derive(Deserialize)]
pub(crate) struct Question {
    /// Nanoseconds for each block.
    resolution: Nanos,
    ranks: Vec<RankLanes>,
}

#[derive(Deserialize)]
struct RankLanes {
    capture: u32,
    from: Nanos,
    to: Nanos,
    /// The key of a track, and one of its lanes.
    lanes: Vec<(String, usize)>,
}

#[derive(Serialize)]
pub(crate) struct Window {
    resolution: Nanos,
    ranks: Vec<RankWindow>,
}

#[derive(Default, Serialize)]
struct RankWindow {
    names: Names,
    lanes: Vec<Packed>,
}

pub(crate) fn answer(job: &Job, question: Question) -> Result<Window, Refusal> {
    let lanes: usize = question.ranks.iter().map(|rank| rank.lanes.len().max(1)).sum();
    if lanes > MAX_LANES {
        return Err(Refusal(format!("A window may have up to {MAX_LANES} lanes. Fold some tracks.")));
    }
    let shelves: Vec<_> = question.ranks.iter().map(|rank| job.shelf(rank.capture)).collect::<Result<_, _>>()?;
    let mut resolution = question.resolution.max(1);
    loop {
        match pack(job, &question, &shelves, resolution)? {
            Packing::Fits(ranks) => return Ok(Window { resolution, ranks }),
            // The lanes that were not reached are likely as full as those that were.
            Packing::FullAfter(packed) => {
                resolution = resolution.saturating_mul(1 << (lanes / packed).clamp(2, 8).ilog2())
            }
        }
    }
}

enum Packing {
    Fits(Vec<RankWindow>),
    /// The answer reached its size limit after this many lanes.
    FullAfter(usize),
}

fn pack(job: &Job, question: &Question, shelves: &[Shelf], resolution: Nanos) -> Result<Packing, Refusal> {
    let (origin, mut ranks, mut bytes) = (job.origin(), Vec::new(), 0);
    for (asked, shelf) in question.ranks.iter().zip(shelves) {
        let [start, end] = [asked.from, asked.to].map(|time| origin.saturating_add(time).clamp(0, LATEST));
        let window = Interval { start, end: end.max(start) };
        // One lane alone must not be able to fill the memory.
        let resolution = resolution.max(window.duration() / 16_384);
        let mut rank = RankWindow::default();
        for (key, lane) in &asked.lanes {
            let packed = match shelf.curve(key)? {
                Some(curve) => Packed::curve(curve, window, resolution, origin),
                None => {
                    let (lane, strings) = shelf.lane(key, *lane)?;
                    Packed::blocks(lane.blocks(window, resolution), origin, strings, &mut rank.names)
                }
            };
            bytes += packed.bytes();
            rank.lanes.push(packed);
            if bytes + rank.names.bytes() > MAX_BYTES && resolution < window.duration() {
                let earlier: usize = ranks.iter().map(|rank: &RankWindow| rank.lanes.len()).sum();
                return Ok(Packing::FullAfter(earlier + rank.lanes.len()));
            }
        }
        bytes += rank.names.bytes();
        ranks.push(rank);
    }
    Ok(Packing::Fits(ranks))
}
