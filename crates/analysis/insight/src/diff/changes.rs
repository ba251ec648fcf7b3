//! The change of each group, and the groups that explain the change of the whole.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_model::Nanos;
use serde::Serialize;

use super::comparison::Comparison;
use super::groups::{Group, regrouped};
use super::noise;
use super::partners::Replacement;
use super::places::classes_in;
use super::samples::Aspect;
use super::sampling::named;
use crate::summary::{Key, UNATTRIBUTED};

/// A group is unchanged within this share of its own time, however small its noise.
const LEAST_CHANGE: f64 = 0.02;
/// A change that is within the noise is called unclear, and not unchanged, from this share on.
const LEAST_UNCLEAR: f64 = 0.1;
const CAUSES_OF_A_KIND: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Verdict {
    Slower,
    Faster,
    Appeared,
    Went,
    Unchanged,
    /// It changed much, but varies even more.
    Unclear,
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        ["slower", "faster", "appeared", "went", "unchanged", "unclear"][verdict as usize]
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub key: Key,
    pub verdict: Verdict,
    pub before_ns: Nanos,
    pub after_ns: Nanos,
    pub effect_ns: Nanos,
    pub before_count: f64,
    pub after_count: f64,
    /// The true effect is within so much of `effect_ns`, with 99% confidence. `None` with too few samples.
    pub noise_ns: Option<Nanos>,
    /// The mean time of one run, where launches are compared.
    pub before_launch_ns: Option<Nanos>,
    pub after_launch_ns: Option<Nanos>,
    /// For a group that went or appeared, what the other run has in its place.
    pub partner: Option<String>,
}

/// A group, of another aspect than the one asked for, that has a good share of the whole change.
#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    pub by: Aspect,
    #[serde(flatten)]
    pub change: Change,
}

impl Change {
    fn of(group: &Group, per_launch: bool) -> Self {
        let [before_ns, after_ns] = [0, 1].map(|side| group.time(side).round() as Nanos);
        let (effect_ns, noise) = (after_ns - before_ns, noise::of_difference(&group.parts));
        let noise = noise.map(|noise| noise::towards_no_change(noise, [before_ns, after_ns]));
        let is_noise = noise.is_some_and(|noise| effect_ns.abs() as f64 <= noise);
        let share = effect_ns.abs() as f64 / before_ns.max(1) as f64;
        let verdict = match effect_ns {
            _ if group.is_only_in(1) => Verdict::Appeared,
            _ if group.is_only_in(0) => Verdict::Went,
            _ if is_noise && share > LEAST_UNCLEAR => Verdict::Unclear,
            _ if is_noise || share <= LEAST_CHANGE => Verdict::Unchanged,
            1.. => Verdict::Slower,
            _ => Verdict::Faster,
        };
        let [before_launch_ns, after_launch_ns] = [0, 1].map(|side| {
            let launches: f64 = group.parts[side].iter().map(|part| part.weight).sum();
            (per_launch && launches > 0.0).then(|| (group.time(side) / launches).round() as Nanos)
        });
        // Weights that sum to 1 leave a whole count off in its last digit.
        let [before_count, after_count] = group.runs.map(|runs| (runs * 1e6).round() / 1e6 + 0.0);
        let noise_ns = noise.map(|noise| noise.round() as Nanos);
        let key = group.key.clone();
        Self {
            key,
            verdict,
            before_ns,
            after_ns,
            effect_ns,
            before_count,
            after_count,
            noise_ns,
            before_launch_ns,
            after_launch_ns,
            partner: None,
        }
    }

    pub fn is_unpaired(&self) -> bool {
        matches!(self.verdict, Verdict::Appeared | Verdict::Went) && self.partner.is_none()
    }
}

/// The greatest effect first, and the unchanged last.
pub(super) fn of_groups(groups: &[Group], per_launch: bool) -> Vec<Change> {
    let mut changes: Vec<_> = groups.iter().map(|group| Change::of(group, per_launch)).collect();
    changes.sort_by_key(|change| {
        (change.verdict == Verdict::Unchanged, Reverse(change.effect_ns.abs()), change.effect_ns)
    });
    changes
}

/// `label` gives a group the name that it has in the replacements.
pub(super) fn name_partners(changes: &mut [Change], replacements: &[Replacement], label: impl Fn(&Key) -> String) {
    let mut partners = BTreeMap::new();
    for Replacement { before, after, .. } in replacements {
        for (is_new, own, others) in [(false, before, after), (true, after, before)] {
            own.iter().for_each(|name| _ = partners.entry((is_new, name.clone())).or_insert(others));
        }
    }
    for change in changes.iter_mut().filter(|change| change.is_unpaired()) {
        let others = partners.get(&(change.verdict == Verdict::Appeared, label(&change.key)));
        change.partner = others.map(|others| others.join(" + "));
    }
}

/// Joins the modules of alike layers.
pub(super) fn by_class(modules: &[Group]) -> Vec<Group> {
    regrouped(modules, |module| named(&module.site.as_deref().map_or_else(|| module.key.label(), classes_in)))
}

/// What explains the change, in the terms of each aspect but `main`. A change within the noise has no causes.
pub(super) fn causes(comparison: &Comparison, main: Aspect) -> Vec<Cause> {
    let [before, after] = comparison.times;
    let (whole, computing) = (after.duration_ns - before.duration_ns, after.computing_ns - before.computing_ns);
    let is_whole = whole.abs() as f64 > comparison.noise.unwrap_or(0.0).max(before.duration_ns as f64 / 100.0);
    // Ranks that wait for each other take equally long, however their work differs.
    if !is_whole && computing.abs() <= before.duration_ns / 20 {
        return Vec::new();
    }
    let effect = if is_whole { whole } else { computing };
    let others = [Aspect::Module, Aspect::Layer, Aspect::Operator, Aspect::Shape, Aspect::Idle];
    let of = |by| causes_by(by, &comparison.groups(by), effect, comparison.per_launch(by));
    others.into_iter().filter(|&by| by != main).flat_map(of).collect()
}

/// The groups that changed in the direction of the whole, each by a fifth of its `effect` or more.
fn causes_by(by: Aspect, groups: &[Group], effect: Nanos, per_launch: bool) -> Vec<Cause> {
    let explains = move |change: &Change| {
        let is_large = change.effect_ns.signum() == effect.signum() && change.effect_ns.abs() >= effect.abs() / 5;
        let is_told = change.key.name.as_deref() != Some(UNATTRIBUTED)
            && (by != Aspect::Shape || change.key.input_shapes.is_some());
        is_large && is_told && !matches!(change.verdict, Verdict::Unchanged | Verdict::Unclear)
    };
    let changes =
        if by == Aspect::Module { of_groups(&by_class(groups), false) } else { of_groups(groups, per_launch) };
    // A replayed graph's work has no operator, and has the module that replays it. If only one run replays, the work
    // moves between such a group and those inside it, and would pass for a change of theirs.
    let opposed = changes.iter().filter(|change| -effect.signum() * change.effect_ns >= effect.abs() / 5);
    let opposed: Vec<_> = opposed.map(|change| change.key.label()).collect();
    let is_moved = |change: &Change| {
        let is_inside = |outer: &String| by == Aspect::Module && change.key.label().starts_with(&format!("{outer}/"));
        opposed.iter().any(|outer| outer == UNATTRIBUTED || is_inside(outer))
    };
    changes
        .into_iter()
        .filter(|change| explains(change) && !is_moved(change))
        .take(CAUSES_OF_A_KIND)
        .map(move |change| Cause { by, change })
        .collect()
}
