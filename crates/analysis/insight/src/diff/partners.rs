//! Pairs what went with what appeared in its place: a renamed kernel, or a fused operator and those that it replaces.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use npuprof_model::Nanos;
use serde::Serialize;

use super::groups::Group;
use super::places::classes_in;
use crate::summary::UNATTRIBUTED;

/// More groups than this between the same neighbours are another program, and no replacement.
const MOST_IN_ONE_POSITION: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Through {
    Operator,
    Module,
    Position,
}

/// Work that B does under other names than A.
#[derive(Clone, Debug, Serialize)]
pub struct Replacement {
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub through: Through,
    /// The operator, or the classes along the path of the module, in which it happens.
    pub within: Option<String>,
    pub before_ns: Nanos,
    pub after_ns: Nanos,
    pub effect_ns: Nanos,
}

/// The groups of one site that run less often in B, and those that run more often.
pub(super) struct Swap {
    through: Through,
    site: Option<String>,
    /// Places in the list of groups.
    pub members: [Vec<usize>; 2],
}

/// Finds swaps among some groups.
pub(super) struct Pairing<'a> {
    pub groups: &'a [Group],
    /// The runs have been made equally long, so that a group which runs less often has in part been replaced.
    pub counts_compare: bool,
}

impl Pairing<'_> {
    /// Pairs the groups that have the same site.
    pub fn by_site(&self, through: Through, site: impl Fn(&Group) -> Option<String>) -> Vec<Swap> {
        let mut sites = BTreeMap::<String, Vec<usize>>::new();
        for (place, group) in self.groups.iter().enumerate() {
            if let Some(site) = site(group) {
                sites.entry(site).or_default().push(place);
            }
        }
        let swap = |(site, places): (String, Vec<usize>)| {
            Some(Swap { through, site: Some(site), members: self.members([&places, &places])? })
        };
        sites.into_iter().filter_map(swap).collect()
    }

    /// Pairs the groups that are first launched after the same unchanged group. Taken ones already have a partner.
    pub fn by_position(&self, is_taken: impl Fn(&Group) -> bool) -> Vec<Swap> {
        let mut positions = BTreeMap::<Option<usize>, [Vec<usize>; 2]>::new();
        for side in [0, 1] {
            let mut order: Vec<_> =
                self.groups.iter().enumerate().filter_map(|(place, group)| Some((group.first[side]?, place))).collect();
            order.sort_unstable();
            let mut follows = None;
            for (_, place) in order {
                let group = &self.groups[place];
                if group.is_in_both() && self.surplus(group, 0) + self.surplus(group, 1) < 0.5 {
                    follows = Some(place);
                } else if !is_taken(group) && group.key.name.as_deref() != Some(UNATTRIBUTED) {
                    positions.entry(follows).or_default()[side].push(place);
                }
            }
        }
        let members = positions.into_values().filter_map(|[before, after]| self.members([&before, &after]));
        // A position is weaker evidence than a site, so something must be wholly gone and something wholly new.
        let is_plausible = |members: &[usize], side| {
            members.len() <= MOST_IN_ONE_POSITION && members.iter().any(|&place| self.groups[place].is_only_in(side))
        };
        let few = members.filter(|[before, after]| is_plausible(before, 0) && is_plausible(after, 1));
        few.map(|members| Swap { through: Through::Position, site: None, members }).collect()
    }

    /// How many more runs a group has on one side than on the other.
    fn surplus(&self, group: &Group, side: usize) -> f64 {
        let is_told = self.counts_compare || !group.is_in_both();
        if is_told { (group.runs[side] - group.runs[1 - side]).max(0.0) } else { 0.0 }
    }

    /// At least one group must be wholly new or gone. Counts that only waver beside it are left out.
    fn members(&self, places: [&[usize]; 2]) -> Option<[Vec<usize>; 2]> {
        let groups = |side: usize| places[side].iter().map(|&place| (place, &self.groups[place]));
        let whole = [0, 1].into_iter().flat_map(|side| {
            groups(side).filter(move |(_, group)| group.is_only_in(side)).map(move |(_, group)| group.runs[side])
        });
        let least = whole.reduce(f64::min)?;
        let members = [0, 1].map(|side| {
            let takes_part = |(_, group): &(usize, &Group)| {
                group.is_only_in(side) || self.surplus(group, side) >= (least / 2.0).max(f64::MIN_POSITIVE)
            };
            let mut members: Vec<_> = groups(side).filter(takes_part).map(|(place, _)| place).collect();
            members.sort_by_key(|&place| self.groups[place].first[side]);
            members
        });
        members.iter().all(|side| !side.is_empty()).then_some(members)
    }

    pub fn replacement(&self, swap: &Swap, label: impl Fn(&Group) -> String) -> Replacement {
        let groups = |side: usize| swap.members[side].iter().map(|&place| &self.groups[place]);
        let [before_ns, after_ns] = [0, 1].map(|side| {
            let share =
                |group: &Group| if group.is_only_in(side) { 1.0 } else { self.surplus(group, side) / group.runs[side] };
            groups(side).map(|group| group.time(side) * share(group)).sum::<f64>().round() as Nanos
        });
        let [before, after] = [0, 1].map(|side| {
            let mut seen = BTreeSet::new();
            groups(side).map(&label).filter(|name| seen.insert(name.clone())).collect()
        });
        let within = swap
            .site
            .as_deref()
            .map(|site| if swap.through == Through::Module { classes_in(site) } else { site.into() });
        Replacement {
            before,
            after,
            through: swap.through,
            within,
            before_ns,
            after_ns,
            effect_ns: after_ns - before_ns,
        }
    }
}

/// Sums the same replacement in alike modules. The greatest effect comes first.
pub(super) fn folded(mut replacements: Vec<Replacement>) -> Vec<Replacement> {
    replacements.retain(|replacement| replacement.before != replacement.after);
    let absorb = |kept: &mut Replacement, next: &Replacement| {
        kept.before_ns = kept.before_ns.saturating_add(next.before_ns);
        kept.after_ns = kept.after_ns.saturating_add(next.after_ns);
        kept.effect_ns = kept.after_ns - kept.before_ns;
    };
    let order =
        |a: &Replacement, b: &Replacement| (&a.before, &a.after, &a.within).cmp(&(&b.before, &b.after, &b.within));
    crate::summary::coalesce(&mut replacements, order, absorb);
    replacements.sort_by_key(|replacement| Reverse(replacement.effect_ns.abs()));
    replacements
}

/// For a module that only one run has, the nearest module around it that both have. The root is the empty path.
pub(super) fn shared_ancestors(modules: &[Group]) -> impl Fn(&Group) -> Option<String> {
    fn ancestors(group: &Group) -> impl Iterator<Item = &str> {
        let parent = |path: &&str| Some(path.rfind('/').unwrap_or(0)).filter(|_| !path.is_empty());
        std::iter::successors(group.site.as_deref(), move |path| Some(&path[..parent(path)?]))
    }
    let known = [0, 1].map(|side| {
        modules.iter().filter(|module| !module.parts[side].is_empty()).flat_map(ancestors).collect::<BTreeSet<_>>()
    });
    move |module| {
        let is_shared = |path: &&str| known.iter().all(|known| known.contains(path));
        ancestors(module).find(is_shared).filter(|&path| Some(path) != module.site.as_deref()).map(String::from)
    }
}
