//! Which group each collective belongs to.

use npuprof_exported::group_digits;
use npuprof_model::{Sym, Trace};
use rustc_hash::FxHashMap;

/// Gives each collective its group's whole hash where any file has it, and what the framework says of that group.
pub fn describe_groups(trace: &mut Trace) {
    let (strings, rank) = (&trace.strings, trace.id.rank);
    let described: FxHashMap<_, _> = trace.groups.iter().map(|group| (strings.intern(&group.key), group)).collect();
    let used = trace.devices.iter().flat_map(|device| &device.collectives).filter_map(|collective| collective.group);
    let mut by_digits = FxHashMap::<&str, Option<Sym>>::default();
    for hash in used.chain(described.keys().copied()).filter(|&hash| strings[hash].len() > 3) {
        let digits = strings[hash].get(strings[hash].len() - 3..).unwrap_or_default();
        by_digits.entry(digits).and_modify(|only| *only = only.filter(|&known| known == hash)).or_insert(Some(hash));
    }
    let whole = |group: Sym| by_digits.get(&strings[group]).copied().flatten().unwrap_or(group);
    for device in &mut trace.devices {
        device.traffic.iter_mut().for_each(|link| link.group = whole(link.group));
        for collective in &mut device.collectives {
            let named = || group_digits(&strings[collective.name]).map(|digits| strings.intern(digits));
            collective.group = collective.group.or_else(named).map(whole);
            let Some(group) = collective.group.and_then(|group| described.get(&group)) else { continue };
            let own = group.ranks.iter().position(|&member| member == rank).map(|place| place as u32);
            collective.group_name = collective.group_name.or_else(|| Some(strings.intern(&group.name)));
            collective.group_size = collective.group_size.or(Some(group.ranks.len() as u32));
            collective.group_rank = collective.group_rank.or(own);
            if collective.is_point_to_point && group.ranks.len() == 2 {
                collective.peer = collective.peer.or(own.map(|own| 1 - own));
            }
        }
    }
}
