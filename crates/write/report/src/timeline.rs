//! The timeline of one rank, in bounded size. Neighbours that are too short to keep apart become one block.
//!
//! The longest idle gaps are where a reader looks first, so the blocks around them are stored again, more finely.

use npuprof_base::LATEST;
use npuprof_insight::Scope;
use npuprof_insight::summary::Gap;
use npuprof_model::{Interval, Nanos, Trace, TraceId};
use npuprof_tracks::{Block, Lane, Names, Packed, Track, TrackKind, Tracks};
use serde::Serialize;
use serde_json::{Value, json};

/// For all ranks together. A block takes about 20 bytes of the file.
const MAX_BLOCKS: usize = 80_000;
const LEAST_BLOCKS_PER_RANK: usize = 48;
const MAX_CLOSEUP_BLOCKS: usize = 1500;
const SAMPLES_PER_CURVE: Nanos = 500;
/// With more ranks than this, each has only the tracks of a folded rank.
const MAX_RANKS_IN_DETAIL: usize = 8;

/// `Rank 2`, or `Rank 2 (profile 3)` for a rank that was profiled again.
pub fn label_of(id: &TraceId) -> String {
    let repeat = if id.repeat > 0 { format!(" (profile {})", id.repeat + 1) } else { String::new() };
    format!("Rank {}{repeat}", id.rank)
}

/// What the page needs of a rank beside its tracks.
pub struct Frame {
    /// From the start to the end of all that is drawn.
    pub extent: Option<Interval>,
    /// Each with its device's place.
    holes: Vec<(usize, Interval)>,
    loss: Option<String>,
}

impl Frame {
    pub fn of(trace: &Trace) -> Self {
        let devices = || trace.devices.iter();
        let steps = devices().flat_map(|device| &device.steps).map(|step| step.window);
        let tasks = devices().flat_map(|device| &device.tasks).map(|task| task.span);
        let samples = || {
            let points =
                devices().flat_map(|device| &device.series).chain(&trace.series).flat_map(|series| &series.points);
            points.map(|&(time, _)| Interval { start: time, end: time }).reduce(Interval::hull)
        };
        let holes =
            devices().enumerate().flat_map(|(place, device)| device.holes.iter().map(move |&hole| (place, hole)));
        Self {
            extent: steps.chain(tasks).chain(trace.extent()).reduce(Interval::hull).or_else(samples),
            holes: holes.collect(),
            loss: trace.health.report().losses().next().map(|loss| format!("{}: {}", loss.file, loss.cause)),
        }
    }

    /// When the collection began, unless an event is earlier.
    pub fn origin(&self, trace: &Trace) -> Nanos {
        let starts =
            self.extent.map(|extent| extent.start).into_iter().chain(Some(trace.start).filter(|&start| start > 0));
        starts.min().unwrap_or(0)
    }

    pub fn to_json(&self, origin: Nanos) -> Value {
        let holes = self
            .holes
            .iter()
            .map(|(device, hole)| json!({ "device": device, "start": hole.start - origin, "end": hole.end - origin }));
        json!({
            "extent": self.extent.map(|extent| json!({ "start": extent.start - origin, "end": extent.end - origin })),
            "holes": holes.collect::<Value>(),
            "loss": self.loss,
        })
    }
}

#[derive(Serialize)]
pub(crate) struct StoredRank {
    pub capture: u32,
    rank: u32,
    label: String,
    #[serde(skip)]
    frame: Frame,
    #[serde(flatten)]
    frame_json: Value,
    /// What the times of the lanes count from.
    #[serde(skip)]
    origin: Nanos,
    tracks: Value,
    names: Names,
    /// One for each lane or curve of each track.
    lanes: Vec<Packed>,
    /// The longest gap first.
    closeups: Vec<Closeup>,
}

#[derive(Serialize)]
#[serde(transparent)]
struct Closeup {
    #[serde(skip)]
    gap_start: Nanos,
    /// Each with its place among the rank's lanes.
    lanes: Vec<(usize, Packed)>,
}

/// The finest resolution at which some lanes have at most `most` blocks in a window, or else one block for it all.
fn resolution_for(lanes: &[&Lane], window: Interval, most: usize) -> Nanos {
    let fits = |shift: &u32| lanes.iter().flat_map(|lane| lane.blocks(window, 1 << shift)).nth(most).is_none();
    let shifts: Vec<_> = (0..=window.duration().max(1).ilog2()).collect();
    1 << shifts.partition_point(|shift| !fits(shift))
}

/// Which share of the room a track draws on. Steps have their own, so that they keep their numbers longest.
fn purse_of(track: &Track) -> usize {
    match track.kind {
        TrackKind::Steps => 0,
        TrackKind::Kernels | TrackKind::Collectives => 1,
        _ => 2,
    }
}

/// What is selected, and the calls that launched it. `None` is everything.
pub(crate) fn selected_window(scopes: &[Scope]) -> Option<Interval> {
    let mut spans = Vec::new();
    for scope in scopes {
        let windows = scope.windows.as_ref()?;
        let launches = scope.kernels().map(|(_, kernel)| kernel.launched.at).filter(|&at| at > 0).min();
        spans.extend(windows.first().into_iter().chain(windows.last()));
        spans.extend(launches.map(|at| Interval { start: at, end: at }));
    }
    (!scopes.is_empty()).then(|| spans.into_iter().reduce(Interval::hull).unwrap_or_default())
}

impl StoredRank {
    /// One of `ranks` ranks. `None` if nothing of it is selected.
    pub fn of(trace: &Trace, scopes: &[Scope], gaps: &[Gap], ranks: usize) -> Option<Self> {
        let mut frame = Frame::of(trace);
        let origin = frame.origin(trace);
        let window = selected_window(scopes).or(frame.extent).filter(|window| window.end > 0)?;
        frame.extent = Some(window);
        let sets = [Some(Tracks::outline(trace)), (ranks <= MAX_RANKS_IN_DETAIL).then(|| Tracks::detail(trace))];
        let is_selected = |place: usize| scopes.iter().any(|scope| scope.device.id == trace.devices[place].id);
        let all = sets.iter().flatten().flat_map(|set| &set.all);
        let tracks: Vec<_> =
            all.filter(|track| track.kind != TrackKind::Counter && track.device.is_none_or(is_selected)).collect();

        let room = (MAX_BLOCKS / ranks).max(LEAST_BLOCKS_PER_RANK);
        let shares = if ranks <= MAX_RANKS_IN_DETAIL {
            [room / 10, room / 2, room * 2 / 5]
        } else {
            [room / 4, room * 3 / 4, 0]
        };
        let lanes_of = |purse| {
            tracks.iter().filter(|track| purse_of(track) == purse).flat_map(|track| &track.lanes).collect::<Vec<_>>()
        };
        let resolutions = [0, 1, 2].map(|purse| resolution_for(&lanes_of(purse), window, shares[purse]));

        let (mut names, mut lanes, mut coarse) = (Names::default(), Vec::new(), Vec::new());
        for track in &tracks {
            let resolution = resolutions[purse_of(track)];
            lanes.extend(
                track
                    .curve(trace)
                    .map(|curve| Packed::curve(curve, window, window.duration() / SAMPLES_PER_CURVE, origin)),
            );
            for lane in &track.lanes {
                let blocks: Vec<_> = lane.blocks(window, resolution).collect();
                lanes.push(Packed::blocks(blocks.iter().cloned(), origin, &trace.strings, &mut names));
                coarse.push(CoarseLane { place: lanes.len() - 1, lane, blocks, resolution });
            }
        }
        let mut closeup = |gap: &Gap| {
            let pack = |(place, blocks): (usize, Vec<Block>)| {
                (place, Packed::blocks(blocks, origin, &trace.strings, &mut names))
            };
            Closeup { gap_start: gap.start_ns, lanes: finer_blocks(&coarse, gap).into_iter().map(pack).collect() }
        };
        let closeups = gaps.iter().map(&mut closeup).collect();
        let TraceId { capture, rank, .. } = trace.id;
        let (label, tracks) = (label_of(&trace.id), json!(tracks));
        Some(Self { capture, rank, label, frame, frame_json: Value::Null, origin, tracks, names, lanes, closeups })
    }

    pub fn origin(&self) -> Nanos {
        self.origin
    }

    pub fn keep_closeups_of(&mut self, gaps: &[Gap]) {
        self.closeups
            .retain(|closeup| gaps.iter().any(|gap| (gap.capture, gap.start_ns) == (self.capture, closeup.gap_start)));
    }

    /// Call it once, before it is written.
    pub fn count_from(&mut self, origin: Nanos) {
        let finer = self.closeups.iter_mut().flat_map(|closeup| &mut closeup.lanes).map(|(_, lane)| lane);
        self.lanes.iter_mut().chain(finer).for_each(|lane| lane.delay(self.origin - origin));
        (self.origin, self.frame_json) = (origin, self.frame.to_json(origin));
    }
}

struct CoarseLane<'a> {
    place: usize,
    lane: &'a Lane,
    blocks: Vec<Block>,
    resolution: Nanos,
}

/// For each lane with merged blocks near a gap, finer blocks that hold exactly the events of those.
fn finer_blocks(lanes: &[CoarseLane], gap: &Gap) -> Vec<(usize, Vec<Block>)> {
    let reach = gap.duration_ns.saturating_mul(3).min(LATEST / 2);
    let near = Interval { start: (gap.start_ns - reach / 2).max(0), end: (gap.start_ns + reach).min(LATEST) };
    let resolution =
        resolution_for(&lanes.iter().map(|coarse| coarse.lane).collect::<Vec<_>>(), near, MAX_CLOSEUP_BLOCKS);
    let finer = |coarse: &CoarseLane| {
        let later = &coarse.blocks[coarse.blocks.partition_point(|block| block.span.end < near.start)..];
        let touched = &later[..later.partition_point(|block| block.span.start <= near.end)];
        let (first, last) = touched.first().zip(touched.last())?;
        if resolution >= coarse.resolution || touched.iter().all(|block| block.places.len() == 1) {
            return None;
        }
        // A coarse block may reach far beyond the gap. Away from it, the blocks widen again.
        let span = first.span.hull(last.span);
        let (places, mut blocks) = (first.places.start..last.places.end, Vec::<Block>::new());
        for block in coarse.lane.blocks(span, resolution).filter(|block| places.contains(&block.places.start)) {
            let is_far = |block: &Block| block.span.end < near.start || block.span.start > near.end;
            let joins = |kept: &&mut Block| {
                is_far(&block) && is_far(kept) && 32 * (block.span.end - kept.span.start) < coarse.resolution
            };
            match blocks.last_mut().filter(joins) {
                Some(kept) => kept.absorb(&block),
                None => blocks.push(block),
            }
        }
        (!blocks.is_empty()).then_some((coarse.place, blocks))
    };
    lanes.iter().filter_map(finer).collect()
}

#[cfg(test)]
mod tests {
    use npuprof_base::Health;
    use npuprof_insight::{Question, Summary};
    use npuprof_model::{Kernel, Op, Strings};

    use super::*;

    #[test]
    fn the_kernels_around_a_gap_stay_apart_where_all_others_are_merged() {
        let mut trace = Trace::new(TraceId::default(), Strings::default(), Health::new("".as_ref()));
        let op = trace.add_op(Op::default());
        trace.device_mut(0).kernels.extend((0..20_000).map(|place| {
            let start = 1000 + place * 100 + if place < 12_345 { 0 } else { 5000 };
            let (span, launched) = (Interval { start, end: start + 90 }, Default::default());
            Kernel { span, launched, op, stream: 0, task: None, layer: None, communicates: false }
        }));
        trace.finish();
        let question = Question { gaps: 1, ..Question::default() };
        let stored =
            StoredRank::of(&trace, &question.selection.scopes(&trace), &Summary::of(&trace, &question).gaps, 1000)
                .unwrap();
        let blocks = |lane: &Packed| match lane {
            Packed::Blocks { first, numbers } => (*first as i64, numbers.as_chunks::<5>().0.to_vec()),
            Packed::Curve { .. } => unreachable!(),
        };
        let ((_, coarse), (first, fine)) = (blocks(&stored.lanes[0]), blocks(&stored.closeups[0].lanes[0].1));
        let edges: Vec<_> = coarse.iter().scan(0, |sum, block| Some(std::mem::replace(sum, *sum + block[3]))).collect();
        assert!(coarse.len() <= 60 && coarse.iter().map(|block| block[3]).sum::<i64>() == 20_000, "{}", coarse.len());
        assert!(edges.contains(&first) && edges.contains(&(first + fine.iter().map(|block| block[3]).sum::<i64>())));
        let gap = fine.iter().position(|block| block[0] == 5010).unwrap();
        assert!(fine[gap - 50..gap + 50].iter().all(|block| (block[1], block[3]) == (90, 1)));
    }
}
