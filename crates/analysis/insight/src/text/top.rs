//! `top` for a terminal and as CSV.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use console::{Style, style};
use npuprof_sink::cells;

use super::grid::{Cell, Grid, printable};
use super::units::{count, counted, duration, percent};
use super::{Records, findings, heading, more};
use crate::summary::Gap;
use crate::top::Heavy;
use crate::{By, Top, median, share};

/// Unless more rows are asked for.
const ROWS: usize = 10;
const GAPS: usize = 5;

impl Top {
    /// `limit` is the most rows of each table.
    pub fn text(&self, root: &Path, by: By, limit: Option<usize>) -> String {
        let rows = limit.unwrap_or(ROWS);
        let mut text = format!("{}  {}", style(printable(&root.to_string_lossy())).bold(), self.extent());
        self.breakdown(&mut text);
        findings(&mut text, "What stands out", &self.findings);
        let is_untyped = self.kernels.iter().all(|group| group.key.core.is_none());
        let note = if is_untyped { "collected at level 0, so names stand in for types and shapes" } else { "" };
        groups(&mut text, [&format!("Heaviest kernels by {}", by.name()), note], &self.kernels, rows);
        groups(&mut text, ["Collectives", ""], &self.collectives, rows);
        self.idle_gaps(&mut text, limit.unwrap_or(GAPS));
        self.who_waits(&mut text, rows);
        text
    }

    /// How much was selected.
    pub(crate) fn extent(&self) -> String {
        let collectives = self.collectives.iter().map(|group| group.count).sum();
        let devices = if self.devices.len() == self.ranks { 0 } else { self.devices.len() as u64 };
        let sizes = [self.ranks as u64, devices, self.steps.len() as u64, self.kernel_count, collectives];
        let named = sizes.into_iter().zip(["rank", "device", "step", "kernel", "collective"]);
        named.filter(|&(size, _)| size > 0).map(|(size, noun)| counted(size, noun)).collect::<Vec<_>>().join(" · ")
    }

    fn breakdown(&self, text: &mut String) {
        let time = self.time.divided(self.devices.len());
        let mut note = duration(time.duration_ns);
        if self.devices.len() > 1 {
            note += " on the mean device";
        }
        if self.steps.len() > 1 {
            note += &format!(", median step {}", duration(median(self.steps.iter().map(|step| step.time.duration_ns))));
        }
        heading(text, "Where the time went", &note);
        let row = |((name, part), colour): ((&str, _), Style)| {
            let share = share(part, time.duration_ns);
            let bar = Cell::bar(share, 40).styled(colour);
            vec![Cell::text(name), Cell::number(duration(part)), Cell::number(percent(share)), bar]
        };
        let colours = [Style::new().blue(), Style::new().yellow(), Style::new().dim()];
        Grid::append(text, "", time.parts().into_iter().zip(colours).map(row).collect());
    }

    fn idle_gaps(&self, text: &mut String, rows: usize) {
        if self.gaps.is_empty() {
            return;
        }
        heading(text, "Longest idle gaps", "");
        let row = |gap: &Gap| {
            let device = self.device_of(gap).filter(|_| self.devices.len() > 1);
            vec![
                Cell::number(duration(gap.duration_ns)),
                Cell::number(device.map(|device| device.label.clone()).unwrap_or_default()),
                Cell::number(gap.step.map(|step| step.to_string()).unwrap_or_default()),
                Cell::number(duration(gap.start_ns - self.start_ns)),
                Cell::text(gap.explanation()),
                Cell::name(gap.next_kernel.as_deref().unwrap_or_default()),
            ]
        };
        let header = "Idle,Rank,Step,At,The host was,Next kernel";
        Grid::append(text, header, self.gaps.iter().take(rows).map(row).collect());
    }

    fn who_waits(&self, text: &mut String, rows: usize) {
        if self.devices.len() < 2 {
            return;
        }
        match self.waits.each.is_empty() {
            true => heading(text, "Ranks", "they share no collective, so none waits for another"),
            false => heading(text, "Who waits for whom", "in collectives"),
        }
        let mut places: Vec<_> = (0..self.devices.len()).collect();
        places.sort_by_key(|&place| {
            Reverse((self.devices[place].kept_waiting_ns, self.devices[place].time.computing_ns))
        });
        let row = |&place: &usize| {
            let (device, waiting) = (&self.devices[place], self.waits.each.get(place));
            let mut cells = vec![Cell::number(device.label.clone())];
            cells.extend(device.time.parts().map(|(_, time)| Cell::number(duration(time))));
            let waits = waiting.map(|waiting| {
                let last = format!("{} of {}", count(waiting.last), count(waiting.meetings));
                [last, duration(waiting.kept_waiting), duration(waiting.waited)]
            });
            cells.extend(waits.unwrap_or_default().map(Cell::number));
            let awaited = waiting.and_then(|waiting| waiting.mostly_for);
            let awaited =
                awaited.map(|(other, time)| format!("rank {} ({})", self.devices[other].label, duration(time)));
            cells.push(Cell::text(awaited.unwrap_or_default()));
            cells
        };
        let header = "Rank,Computing,Exposed,Idle,Came last,Others waited,It waited,Mostly for";
        Grid::append(text, header, places.iter().take(rows).map(row).collect());
        more(text, places.len(), rows);
    }

    /// The kernels, then the collectives.
    pub fn write(&self, mut records: Records) -> io::Result<()> {
        let columns = "type,core,name,input_shapes,count,total_ns,share,mean_ns,min_ns,p50_ns,p90_ns,p99_ns,max_ns,\
            bound,bound_ratio";
        records.begin(&columns.split(',').collect::<Vec<_>>())?;
        for group in self.kernels.iter().chain(&self.collectives) {
            let &Heavy { count, total_ns, share, mean_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns, bound, .. } = group;
            let ratio = group.bound_with_ratio().map(|(_, ratio)| ratio);
            group.key.cells().into_iter().for_each(|cell| records.cell(cell));
            records
                .row(cells![count, total_ns, share, mean_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns, bound, ratio])?;
        }
        records.finish()
    }
}

fn groups(text: &mut String, [title, note]: [&str; 2], groups: &[Heavy], rows: usize) {
    let Some(first) = groups.first() else { return };
    heading(text, title, note);
    let row = |group: &Heavy| {
        let bound = group.bound_with_ratio().map(|(pipe, ratio)| format!("{pipe} {:.0}%", 100.0 * ratio));
        let mut cells = vec![
            Cell::name(group.key.label()),
            Cell::text(group.key.core.as_deref().filter(|&core| core != "COMMUNICATION").unwrap_or_default()),
            Cell::number(count(group.count)),
            Cell::number(duration(group.total_ns)),
            Cell::number(percent(group.share)),
            Cell::bar(share(group.total_ns, first.total_ns), 8).styled(Style::new().blue()),
        ];
        cells.extend([group.p50_ns, group.p90_ns, group.p99_ns, group.max_ns].map(|time| Cell::number(duration(time))));
        cells.push(Cell::text(bound.unwrap_or_default()));
        cells
    };
    let header = "Name,Core,Count,Total,Share,,p50,p90,p99,Max,Bound by";
    Grid::append(text, header, groups.iter().take(rows).map(row).collect());
    more(text, groups.len(), rows);
}
