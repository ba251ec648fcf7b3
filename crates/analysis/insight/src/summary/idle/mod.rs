//! The times in which a device had nothing to do, and what kept the work from it.

mod causes;
mod rows;

use std::cmp::Reverse;

use npuprof_attribution::{LineId, ModuleId};
use npuprof_base::statistics::total;
use npuprof_model::{Category, Fact, Interval, Intervals, Nanos, Step};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::causes::{Behind, Cutter, Piece, Surroundings};
pub use self::rows::{Cause, Gap, Idle, IdleKind, Moment};
use super::Derived;
use super::time::SelectedTime;
use crate::diff::Sampling;
use crate::{Question, Scope};

const GAPS_PER_CHUNK: usize = 1 << 13;

pub(super) struct Idleness {
    pub sums: Vec<Idle>,
    pub after_synchronising: Vec<Idle>,
    pub longest: Vec<Gap>,
    /// The time in which the host had not yet submitted the next task, set-up included.
    pub starved: Nanos,
    /// The sums of each of the scope's steps with the gap before it, if a comparison wants them.
    pub of_steps: Vec<Vec<Idle>>,
    /// By the innermost module that the host was in.
    pub of_modules: FxHashMap<ModuleId, Nanos>,
}

type Reason = (IdleKind, Behind, Option<LineId>);

/// For each reason, its total and its longest stretch.
#[derive(Default)]
struct Sums(FxHashMap<Reason, (Nanos, Interval)>);

impl Sums {
    #[inline]
    fn add(&mut self, reason: Reason, time: Nanos, stretch: Interval) {
        let (sum, longest) = self.0.entry(reason).or_insert((0, stretch));
        *sum = sum.saturating_add(time);
        *longest = std::cmp::min_by_key(*longest, stretch, |one| (Reverse(one.duration()), one.start));
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(reason, (time, stretch))| self.add(reason, time, stretch));
    }
}

#[derive(Default)]
struct Tally {
    sums: Sums,
    after_synchronising: Sums,
    of_modules: FxHashMap<ModuleId, Nanos>,
}

struct Explainer<'a> {
    scope: &'a Scope<'a>,
    derived: &'a Derived<'a>,
    around: &'a Surroundings<'a>,
}

/// It keeps as many of the longest gaps as the question asks for, and as many of set-up.
pub(super) fn explain(scope: &Scope, derived: &Derived, time: &SelectedTime, question: &Question) -> Idleness {
    let count = question.gaps;
    let explainer = Explainer { scope, derived, around: &Surroundings::of(scope, derived) };
    let holes: Intervals = scope.device.holes.iter().copied().collect();
    // A gap that touches a hole may be far shorter than it looks.
    let lost: Intervals =
        time.idle.iter().copied().filter(|&gap| !holes.is_empty() && holes.time_within(gap) > 0).collect();
    let remaining = (!lost.is_empty()).then(|| time.idle.without(&lost));
    let known = remaining.as_ref().unwrap_or(&time.idle);
    let (setup, gaps) = (known.intersection(&time.setup), known.without(&time.setup));
    let mut tally = explainer.tally(&gaps);
    let in_setup = explainer.tally(&setup).sums.0;
    let of_host = tally.sums.0.iter().chain(&in_setup).filter(|((kind, ..), _)| kind.is_host());
    let starved = total(of_host.map(|(_, &(time, _))| time));
    for (kind, stretches) in [(IdleKind::Setup, &setup), (IdleKind::Lost, &lost)] {
        stretches.iter().for_each(|&gap| tally.sums.add((kind, Behind::Nothing, None), gap.duration(), gap));
    }
    if let Some(first) = scope.steps.first().filter(|_| time.stated_idle() > 0) {
        let somewhere = Interval { end: first.window.start, ..first.window };
        tally.sums.add((IdleKind::Unknown, Behind::Nothing, None), time.stated_idle(), somewhere);
    }
    let longest = [&gaps, &setup].map(|gaps| longest(gaps, &scope.device.steps, count)).concat();
    let sums = explainer.rows(tally.sums);
    let longest = longest.par_iter().map(|&gap| explainer.describe(gap, &sums, &time.setup)).collect();
    let of_step = |cutter: &mut Cutter, step: &Step| {
        let earlier = scope.device.steps.partition_point(|one| one.window.start < step.window.start);
        let start = scope.device.steps[..earlier].last().map_or(step.window.start, |before| before.window.end);
        // A gap belongs to the step whose work it delays.
        let [first, end] = [start, step.window.end].map(|time| gaps.partition_point(|gap| gap.end < time));
        explainer.rows(explainer.tally_in_order(cutter, &gaps[first..end]).sums)
    };
    let steps = if question.sampling == Sampling::All { &scope.steps[..] } else { &[] };
    Idleness {
        sums,
        // A cutter remembers where it stopped. A new one for each step would search from the start of the run.
        of_steps: steps.par_iter().map_init(|| Cutter::new(explainer.around), of_step).collect(),
        after_synchronising: explainer.rows(tally.after_synchronising),
        longest,
        starved,
        of_modules: tally.of_modules,
    }
}

/// A gap that reaches from one step into the next is cut there, so that each step has only its own idle time.
fn longest(gaps: &Intervals, steps: &[Step], count: usize) -> Vec<Interval> {
    let windows: Intervals = steps.iter().map(|step| step.window).collect();
    let mut parts: Vec<_> =
        steps.iter().flat_map(|step| gaps.within(step.window)).filter(|part| part.duration() > 0).collect();
    parts.extend(gaps.without(&windows).iter());
    if count < parts.len() {
        parts.select_nth_unstable_by_key(count, |gap| (Reverse(gap.duration()), gap.start));
        parts.truncate(count);
    }
    parts
}

impl Explainer<'_> {
    fn reason(&self, piece: &Piece) -> Reason {
        (piece.kind, piece.behind, piece.span.and_then(|span| self.derived.attribution.line_id(span)))
    }

    fn tally_in_order(&self, cutter: &mut Cutter, gaps: &[Interval]) -> Tally {
        let mut tally = Tally::default();
        for &gap in gaps {
            cutter.cut(gap);
            for piece in &cutter.pieces {
                tally.sums.add(self.reason(piece), piece.time.duration(), piece.time);
                if let Some(module) = piece.span.and_then(|span| self.derived.attribution.module(span)) {
                    *tally.of_modules.entry(module).or_default() += piece.time.duration();
                }
            }
            if let Some(call) = cutter.synchronising(gap) {
                tally.after_synchronising.add(self.reason(call), gap.duration(), gap);
            }
        }
        tally
    }

    fn tally(&self, gaps: &[Interval]) -> Tally {
        let of_chunk = |gaps| self.tally_in_order(&mut Cutter::new(self.around), gaps);
        gaps.par_chunks(GAPS_PER_CHUNK).map(of_chunk).reduce(Tally::default, |mut tally, other| {
            tally.sums.merge(other.sums);
            tally.after_synchronising.merge(other.after_synchronising);
            other
                .of_modules
                .into_iter()
                .for_each(|(module, time)| *tally.of_modules.entry(module).or_default() += time);
            tally
        })
    }

    fn rows(&self, sums: Sums) -> Vec<Idle> {
        let Scope { trace, device, .. } = *self.scope;
        let row = |((kind, behind, line), (total_ns, longest)): (Reason, (Nanos, Interval))| {
            let is_call =
                matches!(behind, Behind::Span(kind) if trace.host.kinds()[kind.index()].category == Category::Call);
            let cause = match kind {
                IdleKind::Launch => Cause::Launch,
                IdleKind::Device => Cause::Device,
                IdleKind::Lost | IdleKind::Unknown => Cause::Unknown,
                _ if is_call => Cause::Call,
                _ => Cause::OutsideCann,
            };
            let behind = match (behind, kind) {
                (Behind::Span(kind), _) => Some(&trace.strings[trace.host.kinds()[kind.index()].name]),
                (Behind::Task(name), _) => Some(&trace.strings[name]),
                (_, IdleKind::Unrecorded) if trace.has.contains(Fact::Operators) => Some("Python between operators"),
                (_, IdleKind::Unrecorded) => Some("host code between calls"),
                (_, IdleKind::Setup | IdleKind::Lost) => Some(kind.name()),
                _ => None,
            };
            let line = line.map(|line| self.derived.attribution.line_text(line)).filter(|line| Some(&**line) != behind);
            let longest = Moment {
                capture: trace.id.capture,
                device: device.id,
                start_ns: longest.start,
                duration_ns: longest.duration(),
            };
            Idle { cause, kind, behind: behind.map(String::from), line, total_ns, longest }
        };
        let mut rows = Vec::new();
        Idle::merge_all(&mut rows, sums.0.into_iter().map(row).collect());
        rows
    }

    /// `all` has the sums of all the device's gaps.
    fn describe(&self, gap: Interval, all: &[Idle], setup: &Intervals) -> Gap {
        let Scope { trace, device, ref steps, .. } = *self.scope;
        let (host, mut cutter, mut sums) = (&trace.host, Cutter::new(self.around), Sums::default());
        cutter.cut(gap);
        cutter.pieces.iter().for_each(|piece| sums.add(self.reason(piece), piece.time.duration(), piece.time));
        let rows = Idle::by_cause(&self.rows(sums));
        let is_hosts =
            2 * total(rows.iter().filter(|row| row.kind.is_host()).map(|row| row.total_ns)) >= gap.duration();
        let main = rows.iter().find(|row| row.kind.is_host() == is_hosts).unwrap_or(&rows[0]);
        let in_all = total(
            all.iter().filter(|row| (row.cause, &row.behind) == (main.cause, &main.behind)).map(|row| row.total_ns),
        );
        let is_named = main.behind.is_some() && main.kind != IdleKind::Unrecorded;
        let times = in_all as f64 / main.total_ns as f64;
        let calls =
            cutter.awaited(gap).0.and_then(|launched| launched.cause).into_iter().flat_map(|cause| host.lineage(cause));
        let next_call = calls.take_while(|&span| host.kind(span).category == Category::Call).last();
        let kernel = device.kernels.get(device.kernels.partition_point(|one| one.span.start < gap.end));
        let collective = device.collectives.get(device.collectives.partition_point(|one| one.span.start < gap.end));
        let next = [kernel.map(|one| (one.span, trace.op(one).name)), collective.map(|one| (one.span, one.name))];
        Gap {
            rank: trace.id.rank,
            device: device.id,
            // A gap between two steps delays the second.
            step: Step::at(steps, gap.start).or_else(|| Step::at(steps, gap.end)).map(|step| step.id),
            start_ns: gap.start,
            duration_ns: gap.duration(),
            cause: if main.cause == Cause::Launch { Cause::Device } else { main.cause },
            behind: main.behind.clone().filter(|_| is_named),
            behind_ns: if is_named { main.total_ns } else { 0 },
            next_call: next_call.map(|call| trace.strings[host.kind(call).name].into()),
            next_kernel: next
                .into_iter()
                .flatten()
                .find(|(ran, _)| ran.start == gap.end)
                .map(|(_, name)| trace.strings[name].into()),
            capture: trace.id.capture,
            kind: main.kind,
            line: main.line.clone(),
            elapsed_ns: gap.start - trace.start,
            setup: setup.place_of(gap.start).is_some(),
            recurs: times >= 4.0 || steps.len() > 1 && times >= (0.75 * (steps.len() - 1) as f64).max(1.35),
        }
    }
}
