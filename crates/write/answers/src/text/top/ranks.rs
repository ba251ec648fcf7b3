//! The section of `top` about several ranks.

use std::cmp::Reverse;

use npuprof_base::units::{count, duration};
use npuprof_insight::Top;

use crate::text::grid::{Cell, Grid};
use crate::text::{heading, more};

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
        cells.push(Cell::text(awaited.unwrap_or_default()));
        cells
    };
    let header = "Rank,Computing,Exposed,Idle,Came last,Others waited,It waited,Mostly for";
    Grid::append(text, header, places.iter().take(rows).map(row).collect());
    more(text, places.len(), rows);
}
