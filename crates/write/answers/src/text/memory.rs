//! `memory` for a terminal and as CSV.

use std::cmp::Reverse;
use std::io;

use console::{Style, style};
use npuprof_allocations::{DeviceMemory, Holder, Memory};
use npuprof_base::units::{bytes, count, duration, percent};
use npuprof_insight::By;
use npuprof_model::Fact;

use super::grid::{Cell, Grid, printable};
use super::{Records, heading, more, remark};

/// Unless more rows are asked for.
const ROWS: usize = 12;
const DEVICES: usize = 8;

fn size(size: u64) -> String {
    bytes(size.try_into().unwrap_or(i64::MAX))
}

/// The device with the highest peak in full, and the others in a table. `limit` is the most rows of each table.
pub fn text(memory: &Memory, title: &str, limit: Option<usize>) -> String {
    let mut text = style(printable(title)).bold().to_string();
    let mut devices: Vec<_> = memory.devices.iter().collect();
    devices.sort_by_key(|device| Reverse(device.peak_bytes));
    let Some(&highest) = devices.first() else { return text };
    peak(highest, &mut text);
    if highest.pool.is_none() {
        remark(
            &mut text,
            &format!(
                "These are samples of the whole process. Its holders need {}.",
                memory.has.how_to_record(Fact::Allocations)
            ),
        );
    } else {
        holders(memory, highest, &mut text, limit.unwrap_or(ROWS));
    }
    growth(highest, &mut text, limit.unwrap_or(ROWS / 2));
    if devices.len() > 1 {
        others(&devices, &mut text, limit.unwrap_or(DEVICES));
    }
    text
}

fn peak(device: &DeviceMemory, text: &mut String) {
    let step = device.step.map(|step| format!(" in step {step}")).unwrap_or_default();
    let operator = device.operator.as_ref().map(|name| format!(", in {name}")).unwrap_or_default();
    let line = device.line.as_ref().map(|line| format!(", from {line}")).unwrap_or_default();
    let note = format!(
        "on rank {}, device {}, at {}{step}{operator}{line}",
        device.rank,
        device.device,
        duration(device.elapsed)
    );
    heading(text, &format!("Peak of {}", size(device.peak_bytes)), &note);
    let tracked = device.pool.map(|_| device.peak_bytes - device.untracked_bytes);
    let rows = [
        ("Allocated while profiling", tracked),
        ("Allocated before, such as weights", tracked.map(|_| device.untracked_bytes)),
        (
            "Reserved but unused at the peak",
            device.reserved_bytes.map(|reserved| reserved.saturating_sub(device.peak_bytes)),
        ),
        ("Reserved at most", device.peak_reserved_bytes),
        ("Workspaces at most, apart from these", device.workspace_peak_bytes),
    ];
    let row = |(name, bytes): (&str, Option<u64>)| Some(vec![Cell::text(name), Cell::number(size(bytes?))]);
    Grid::append(text, "", rows.into_iter().filter_map(row).collect());
}

fn holders(memory: &Memory, device: &DeviceMemory, text: &mut String, rows: usize) {
    heading(text, &format!("Alive at the peak by {}", memory.by.name()), "of what was allocated while profiling");
    let row = |holder: &Holder| {
        let share = holder.bytes as f64 / device.peak_bytes.max(1) as f64;
        let numbers = [size(holder.bytes), count(holder.blocks), percent(share)].map(Cell::number);
        [Cell::name(&holder.name)]
            .into_iter()
            .chain(numbers)
            .chain([Cell::bar(share, 24).styled(Style::new().blue())])
            .collect()
    };
    Grid::append(text, "Name,Size,Blocks,Of the peak,", device.holders.iter().take(rows).map(row).collect());
    more(text, device.holders.len(), rows);
    let needed =
        memory.by.needs().filter(|_| memory.by != By::Operator).into_iter().flat_map(|fact| [Fact::Operators, fact]);
    if let Some(fact) = needed.into_iter().find(|&fact| !memory.has.contains(fact)) {
        remark(text, &format!("No block has a {}. That needs {}.", memory.by.name(), memory.has.how_to_record(fact)));
    }
}

fn growth(device: &DeviceMemory, text: &mut String, rows: usize) {
    let note = match device.growth_bytes {
        None => "it takes two steps to tell, and three to name what grows".into(),
        Some(0) => "each step ends with as much allocated as the one before".into(),
        Some(growth) => format!("{}{} a step", if growth > 0 { "+" } else { "" }, bytes(growth)),
    };
    heading(text, "Growth", &note);
    let row = |holder: &Holder| vec![Cell::name(&holder.name), Cell::number(format!("+{}", size(holder.bytes)))];
    Grid::append(text, "Name,A step", device.growing.iter().take(rows).map(row).collect());
    more(text, device.growing.len(), rows);
}

fn others(devices: &[&DeviceMemory], text: &mut String, rows: usize) {
    heading(text, "Ranks", "--rank shows another one in full");
    let row = |device: &&DeviceMemory| {
        let numbers = [
            device.rank.to_string(),
            device.device.to_string(),
            size(device.peak_bytes),
            size(device.untracked_bytes),
            device.peak_reserved_bytes.map(size).unwrap_or_default(),
            device.growth_bytes.map(bytes).unwrap_or_default(),
        ];
        numbers
            .map(Cell::number)
            .into_iter()
            .chain([Cell::short_name(device.operator.as_deref().unwrap_or_default())])
            .collect()
    };
    Grid::append(
        text,
        "Rank,Device,Peak,Before profiling,Reserved,Growth,Peak in",
        devices.iter().take(rows).map(row).collect(),
    );
    more(text, devices.len(), rows);
}

/// The holders of each device's peak.
pub fn write(memory: &Memory, mut records: Records) -> io::Result<()> {
    records.begin(&["capture", "rank", "device", "peak_bytes", "at_ns", "name", "bytes", "blocks"])?;
    for device in &memory.devices {
        let DeviceMemory { capture, rank, peak_bytes, at_ns, .. } = *device;
        let untracked = Holder { name: "(before profiling)".into(), bytes: device.untracked_bytes, blocks: 0 };
        for Holder { name, bytes, blocks } in device.holders.iter().chain([&untracked]) {
            let place = [capture.into(), rank.into(), device.device.into(), peak_bytes.into(), at_ns.into()];
            place.into_iter().for_each(|cell| records.cell(cell));
            records.row(&[name.into(), (*bytes).into(), Some(*blocks).filter(|&blocks| blocks > 0).into()])?;
        }
    }
    records.finish()
}
