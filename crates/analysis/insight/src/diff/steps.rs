//! Which steps of two runs are alike, and by how much their time changed.

use std::collections::{BTreeMap, BTreeSet};

use npuprof_base::LATEST;
use npuprof_base::statistics::{median, share};
use npuprof_base::units::counted;
use npuprof_model::{Breakdown, Nanos, StepPhase};

use super::noise::{self, Part, time_of};
use super::run::StepRow;

/// Steps whose phase is not known fall into two classes if the longer all take this many times as long as the others.
const LEAST_JUMP: f64 = 1.15;

/// Steps that do the same work, of each run. Neither list is empty.
pub(super) type Alike = [Vec<StepRow>; 2];

pub(super) struct MatchedSteps {
    pub classes: Vec<Alike>,
    /// What the steps of a class have in common, as the end of a sentence.
    likeness: &'static str,
    /// How many steps of both runs have no like in the other.
    unmatched: usize,
}

/// The mean step of each run, with the classes weighted as in the first.
pub(super) struct MeanStep {
    pub times: [Breakdown; 2],
    pub noise: Option<f64>,
    /// How many steps were left out as one-offs.
    one_offs: usize,
}

impl MatchedSteps {
    /// Takes the closest likeness that the two runs have.
    pub fn of(sides: [&[StepRow]; 2]) -> Self {
        let [has_tokens, has_phases] =
            [|step: &StepRow| step.tokens.is_some(), |step: &StepRow| step.phase != StepPhase::Step]
                .map(|is_known: fn(&StepRow) -> bool| sides.map(|steps| steps.iter().any(is_known)));
        let phase = |step: &StepRow| if has_phases == [true; 2] { step.phase } else { StepPhase::Step };
        let by_tokens =
            if has_tokens == [true; 2] { shared(sides, |step| (phase(step), step.tokens)) } else { Vec::new() };
        let (classes, likeness) = match has_phases {
            [true, true] if !by_tokens.is_empty() => (by_tokens, ", matched by phase and token count"),
            _ if !by_tokens.is_empty() => (by_tokens, ", matched by token count"),
            [true, true] if has_tokens == [true; 2] => {
                (shared(sides, phase), ", matched by phase only, as no token count is in both")
            }
            [true, true] => (shared(sides, phase), ", matched by phase"),
            [true, false] => (by_times(sides, 1), ", matched by their times, as B has no phases"),
            [false, true] => (by_times(sides, 0), ", matched by their times, as A has no phases"),
            [false, false] if has_tokens == [true; 2] => (shared(sides, phase), ", although their token counts differ"),
            [false, false] => (shared(sides, phase), ""),
        };
        let (classes, likeness) = match classes.is_empty() {
            true => (shared(sides, |_| ()), ", although their phases differ"),
            false => (classes, likeness),
        };
        let unmatched = sides[0].len() + sides[1].len() - classes.iter().flatten().map(Vec::len).sum::<usize>();
        Self { classes, likeness, unmatched }
    }

    /// One-offs widen the interval until it hides any change. They count only if the change stands out with them.
    pub fn mean_step(&self) -> MeanStep {
        let all = mean_step(&self.classes, &self.classes);
        let change = (all.times[1].duration_ns - all.times[0].duration_ns).abs() as f64;
        let one_offs = [0, 1].map(|side| self.one_offs(side));
        let typical = |alike: &Alike| {
            [0, 1].map(|side| alike[side].iter().copied().filter(|step| !one_offs[side].contains(&step.step)).collect())
        };
        let kept: Vec<Alike> = self.classes.iter().map(typical).collect();
        let typical = mean_step(&self.classes, &kept);
        let typical_change = (typical.times[1].duration_ns - typical.times[0].duration_ns).abs() as f64;
        let stands_out = all.noise.is_some_and(|noise| change > noise && change + noise >= typical_change);
        if typical.one_offs == 0 || typical.times[0].duration_ns == 0 || stands_out { all } else { typical }
    }

    /// The numbers of the steps that take far more or less than their class does.
    fn one_offs(&self, side: usize) -> BTreeSet<u64> {
        let usual_idle = median(self.classes.iter().flat_map(|alike| &alike[side]).map(|step| step.time.idle_ns));
        let mut shares = Vec::new();
        for alike in &self.classes {
            let usual = median(durations(&alike[side]));
            let idle = median(alike.iter().flatten().map(|step| step.time.idle_ns)).max(usual_idle);
            for StepRow { step, time, .. } in &alike[side] {
                // One or two steps have no usual duration, but a stall still shows in their idle time.
                let usual = if alike[side].len() > 2 { usual } else { time.duration_ns - (time.idle_ns - idle).max(0) };
                shares.push((*step, (1e6 * share(time.duration_ns, usual)).min(1e12) as Nanos));
            }
        }
        shares.sort_unstable();
        let is_typical = noise::typical(&shares.iter().map(|&(_, share)| share).collect::<Vec<_>>(), 4);
        shares.into_iter().zip(is_typical).filter(|&(_, is_typical)| !is_typical).map(|((step, _), _)| step).collect()
    }

    pub fn description(&self, mean: &MeanStep) -> String {
        let [before, after] = [0, 1].map(|side| self.classes.iter().map(|alike| alike[side].len() as u64).sum::<u64>());
        let left_out = [(self.unmatched, "unmatched step"), (mean.one_offs, "one-off")];
        let left_out: Vec<_> = left_out
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, noun)| counted(count as u64, noun))
            .collect();
        let left_out =
            if left_out.is_empty() { String::new() } else { format!(", without {}", left_out.join(" and ")) };
        format!("{} of A with {after} of B{}{left_out}", counted(before, "step"), self.likeness)
    }
}

/// Adds the gap before each step to it, and the usual gap to the first. Marked steps may leave time between them that
/// inferred ones include, and a slowdown may lie there.
pub(super) fn with_gaps(sides: [&[StepRow]; 2]) -> [Vec<StepRow>; 2] {
    let are_known = sides.iter().all(|steps| steps.iter().any(|step| step.gap_ns.is_some()));
    sides.map(|steps| {
        let usual = median(steps.iter().filter_map(|step| step.gap_ns));
        let lengthened = |step: &StepRow| {
            let gap = if are_known { step.gap_ns.unwrap_or(usual).clamp(0, LATEST - step.time.duration_ns) } else { 0 };
            let gap = Breakdown { duration_ns: gap, idle_ns: gap, ..Breakdown::default() };
            StepRow { time: Breakdown::sum([step.time, gap].into_iter()), ..*step }
        };
        steps.iter().map(lengthened).collect()
    })
}

fn durations(steps: &[StepRow]) -> Vec<Nanos> {
    steps.iter().map(|step| step.time.duration_ns).collect()
}

fn shared<K: Ord>(sides: [&[StepRow]; 2], class: impl Fn(&StepRow) -> K) -> Vec<Alike> {
    let mut classes = BTreeMap::<K, Alike>::new();
    for (side, steps) in sides.into_iter().enumerate() {
        steps.iter().for_each(|step| classes.entry(class(step)).or_default()[side].push(*step));
    }
    classes.into_values().filter(|alike| alike.iter().all(|steps| !steps.is_empty())).collect()
}

/// The steps of the side `unclassed` are either all of one phase, or short ones that decode and long ones that do not.
fn by_times(sides: [&[StepRow]; 2], unclassed: usize) -> Vec<Alike> {
    let (decodes, others): (Vec<_>, Vec<_>) =
        sides[1 - unclassed].iter().partition(|step| step.phase == StepPhase::Decode);
    let phases: Vec<Vec<StepRow>> = [decodes, others].into_iter().filter(|steps| !steps.is_empty()).collect();
    // Where the host or the links set the pace, a prefill lasts hardly longer than a decode, but it computes longer.
    let own = short_and_long(sides[unclassed], |time| time.computing_ns)
        .or_else(|| short_and_long(sides[unclassed], |time| time.duration_ns))
        .unwrap_or_else(|| vec![sides[unclassed].to_vec()]);
    let pair = |own: &Vec<StepRow>, other: &Vec<StepRow>| {
        if unclassed == 0 { [own.clone(), other.clone()] } else { [other.clone(), own.clone()] }
    };
    if own.len() == phases.len() {
        return own.iter().zip(&phases).map(|(own, other)| pair(own, other)).collect();
    }
    let pairs = own.iter().flat_map(|own| phases.iter().map(move |other| pair(own, other)));
    pairs
        .min_by_key(|[before, after]| median(durations(before)).abs_diff(median(durations(after))))
        .into_iter()
        .collect()
}

/// The steps below and above the greatest jump in one of their times, if that is large enough.
fn short_and_long(steps: &[StepRow], pick: fn(&Breakdown) -> Nanos) -> Option<Vec<Vec<StepRow>>> {
    let mut sorted: Vec<_> = steps.iter().map(|step| pick(&step.time)).collect();
    sorted.sort_unstable();
    let jumps = sorted.windows(2).map(|pair| (pair[1] as f64 / pair[0].max(1) as f64, pair[0]));
    let (_, longest_short) = jumps.filter(|&(jump, _)| jump >= LEAST_JUMP).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let (short, long) = steps.iter().partition(|step| pick(&step.time) <= longest_short);
    Some(vec![short, long])
}

/// `kept` has those steps of each class that count.
fn mean_step(classes: &[Alike], kept: &[Alike]) -> MeanStep {
    let left = classes.iter().zip(kept).filter(|(_, kept)| kept.iter().all(|steps| !steps.is_empty()));
    let steps: usize = left.clone().map(|([before, _], _)| before.len()).sum();
    let weighted = || left.clone().map(|([before, _], kept)| (before.len() as f64 / steps as f64, kept));
    let parts = |side: usize, pick: fn(&Breakdown) -> Nanos| -> Vec<_> {
        let values = |steps: &[StepRow]| steps.iter().map(|step| pick(&step.time)).collect::<Vec<_>>();
        weighted().map(|(weight, alike)| Part::of(weight, &values(&alike[side]))).collect()
    };
    let time = |side: usize| Breakdown::from_each_part(|pick| time_of(&parts(side, pick)).round() as Nanos);
    let apart = noise::of_difference(&[0, 1].map(|side| parts(side, |time| time.duration_ns)));
    let is_paired =
        |[before, after]: &Alike| before.iter().map(|step| step.step).eq(after.iter().map(|step| step.step));
    let pairs =
        weighted().map(|(weight, [before, after])| Part::of_pairs(weight, &durations(before), &durations(after)));
    let paired = kept.iter().all(is_paired).then(|| noise::of_difference(&[pairs.collect(), Vec::new()])).flatten();
    let count = |classes: &[Alike]| classes.iter().flatten().map(Vec::len).sum::<usize>();
    let (times, noise) = ([0, 1].map(time), apart.into_iter().chain(paired).reduce(f64::min));
    let noise = noise.map(|noise| noise::towards_no_change(noise, times.map(|time| time.duration_ns)));
    MeanStep { times, noise, one_offs: count(classes) - count(kept) }
}
