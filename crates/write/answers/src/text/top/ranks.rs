//! The sections of `top` about several ranks.

use std::cmp::Reverse;

use npuprof_base::ranges;
use npuprof_base::units::{bytes, count, duration, percent, three_digits};
use npuprof_causality::GroupTimes;
use npuprof_insight::Top;

use crate::text::grid::{Cell, Grid};
use crate::text::{heading, more};

/// With `has_sizes`, the bandwidth of each size of message follows.
pub(super) fn groups(top: &Top, text: &mut String, rows: usize, has_sizes: bool) {
    if top.groups.is_empty() {
        return;
    }
    heading(text, "Parallel groups", "on their mean rank");
    let mut groups: Vec<_> = top.groups.iter().collect();
    groups.sort_by_key(|group| Reverse(group.wait_ns.saturating_add(group.transfer_ns)));
    let row = |group: &&GroupTimes| {
        let unknown = if group.size > group.ranks.len() { format!(" of {}", group.size) } else { String::new() };
        let sizes = group.sizes.iter().filter(|_| has_sizes);
        let sizes = sizes.map(|class| {
            format!("≤ {}: {}", bytes(class.max_bytes.min(1 << 62) as i64), three_digits(class.bus_gb_per_s))
        });
        vec![
            Cell::text(format!("{}{}", group.role, if group.inferred { " (inferred)" } else { "" })),
            Cell::name(ranges(group.ranks.iter().copied()) + &unknown),
            Cell::number(count(group.count)),
            Cell::number(format!("{}{}", if group.unsplit { "≥ " } else { "" }, duration(group.wait_ns))),
            Cell::number(format!("{}{}", if group.unsplit { "≤ " } else { "" }, duration(group.transfer_ns))),
            Cell::number(group.bus_gb_per_s.map(three_digits).unwrap_or_default()),
            Cell::number(group.bubble.map(percent).unwrap_or_default()),
            Cell::number(group.expert_imbalance.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default()),
            Cell::text(sizes.collect::<Vec<_>>().join(", ")),
        ]
    };
    let header = "Role,Ranks,Count,Waiting,Transfer,Bus GB/s,Bubble,Busiest experts,GB/s by size";
    Grid::append(text, header, groups.iter().take(rows).map(row).collect());
    more(text, groups.len(), rows);
}

pub(super) fn who_waits(top: &Top, text: &mut String, rows: usize) {
    if top.devices.len() < 2 {
        return;
    }
    match top.waits.each.is_empty() {
        true => heading(text, "Ranks", "they share no collective, so none waits for another"),
        false => heading(text, "Who waits for whom", "in collectives"),
    }
    let mut places: Vec<_> = (0..top.devices.len()).collect();
    places.sort_by_key(|&place| Reverse((top.devices[place].kept_waiting_ns, top.devices[place].time.computing_ns)));
    let row = |&place: &usize| {
        let (device, waiting) = (&top.devices[place], top.waits.each.get(place));
        let mut cells = vec![Cell::number(device.label.clone())];
        cells.extend(device.time.parts().map(|(_, time)| Cell::number(duration(time))));
        let waits = waiting.map(|waiting| {
            let last = format!("{} of {}", count(waiting.last), count(waiting.meetings));
            [last, duration(waiting.kept_waiting), duration(waiting.waited)]
        });
        cells.extend(waits.unwrap_or_default().map(Cell::number));
        let awaited = waiting.and_then(|waiting| waiting.mostly_for);
        let awaited = awaited.map(|(other, time)| format!("rank {} ({})", top.devices[other].label, duration(time)));
        let absent = waiting.map(|waiting| waiting.for_absent).filter(|&time| time > 0);
        let absent = absent.map(|time| format!("a rank that is not profiled ({})", duration(time)));
        cells.push(Cell::text(awaited.or(absent).unwrap_or_default()));
        cells
    };
    let header = "Rank,Computing,Exposed,Idle,Came last,Others waited,It waited,Mostly for";
    Grid::append(text, header, places.iter().take(rows).map(row).collect());
    more(text, places.len(), rows);
}
