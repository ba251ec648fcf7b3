//! The tables of kernels and collectives.

use console::Style;
use npuprof_base::statistics::share;
use npuprof_base::units::{count, duration, percent, three_digits};
use npuprof_insight::top::{Heavy, Variant};
use npuprof_insight::{By, Top};
use npuprof_model::Fact;

use crate::text::grid::{Cell, Grid};
use crate::text::{heading, more, remark};

pub(super) fn table(top: &Top, text: &mut String, rows: usize) {
    let mut note = String::new();
    let has_shapes = top.has.contains(Fact::KernelShapes) || top.has.contains(Fact::OperatorShapes);
    let is_on_gpu = top.devices.iter().any(|device| device.is_gpu);
    let is_from_msprof_op = top.kernels.iter().any(|group| !group.blocks.is_empty());
    if !has_shapes && !top.by.is_place() && !is_from_msprof_op {
        let option = top.has.how_to_record(if is_on_gpu { Fact::OperatorShapes } else { Fact::KernelShapes });
        // A timeline has no shapes at any level.
        let file = if top.is_from_text && !top.has.contains(Fact::KernelTypes) {
            "the table of kernels of a run with "
        } else {
            ""
        };
        note = format!("it has no shapes, and so no rates; they need {file}{option}");
    }
    groups(top, text, [&format!("Heaviest kernels by {}", top.by.name()), &note], &top.kernels, rows);
}

pub(super) fn collectives(top: &Top, text: &mut String, rows: usize) {
    groups(top, text, ["Collectives", ""], &top.collectives, rows);
}

/// The share that has no place, and the option that would give it one.
pub(super) fn unattributed(top: &Top, text: &mut String) {
    let Some(share) = top.unattributed_share.filter(|_| !top.kernels.is_empty()) else { return };
    let lacking =
        top.by.needs().into_iter().flat_map(|fact| [Fact::Launches, fact]).find(|&fact| !top.has.contains(fact));
    let why = match lacking {
        Some(fact) => format!(" That needs {}.", top.has.how_to_record(fact)),
        None if top.by == By::Layer && share == 1.0 => " No repeating layers were found.".into(),
        None => String::new(),
    };
    remark(text, &format!("{} of the kernel time has no {}.{why}", percent(share), top.by.name()));
}

fn groups(top: &Top, text: &mut String, [title, note]: [&str; 2], groups: &[Heavy], rows: usize) {
    let Some(first) = groups.first() else { return };
    heading(text, title, note);
    let is_place = top.by.is_place();
    let row = |group: &Heavy| {
        let bound = group.bound_with_ratio().map(|(pipe, ratio)| format!("{pipe} {:.0}%", 100.0 * ratio));
        let core = group.key.core.as_deref().filter(|&core| core != "COMMUNICATION").unwrap_or_default();
        let mut cells = vec![
            Cell::name(group.key.label()),
            if is_place { Cell::short_name(&group.key.op_type) } else { Cell::text(core) },
            Cell::number(count(group.count)),
            Cell::number(duration(group.total_ns)),
            Cell::number(percent(group.share)),
            Cell::bar(share(group.total_ns, first.total_ns), 8).styled(Style::new().blue()),
        ];
        let numbers = [
            (is_place && top.steps.len() > 1).then(|| duration(top.per_step(group.total_ns))),
            (!is_place).then(|| duration(group.p50_ns)),
            (!is_place).then(|| duration(group.p99_ns)),
            group.tflops.map(three_digits),
            group.gb_per_s.filter(|_| !is_place).map(three_digits),
            group.peak_share.map(|share| format!("{:.0}%", 100.0 * share)),
            group.saves_ns.filter(|&saves| top.by == By::Shape && saves > 0).map(duration),
        ];
        cells.extend(numbers.map(|number| Cell::number(number.unwrap_or_default())));
        cells.push(Cell::text(bound.filter(|_| !is_place).unwrap_or_default()));
        cells
    };
    let second = if is_place { "Mostly" } else { "Core" };
    let header = format!("Name,{second},Count,Total,Share,,Per step,p50,p99,TFLOPS,GB/s,Roofline,Could save,Bound by");
    Grid::append(text, &header, groups.iter().take(rows).map(row).collect());
    more(text, groups.len(), rows);
}

pub(super) fn variants(top: &Top, text: &mut String, rows: usize) {
    let Some(first) = top.captures.first() else { return };
    heading(
        text,
        "Captures",
        &format!("the time of one {}; the spread is from the 10th to the 90th percentile", first.per),
    );
    let kernels: std::collections::HashMap<_, _> =
        top.kernels.iter().map(|group| (group.key.name.as_ref(), group)).collect();
    let row = |variant: &Variant| {
        let group = kernels.get(&Some(&variant.name));
        let mut cells = vec![Cell::name(&variant.name), Cell::short_name(group.map_or("", |group| &group.key.op_type))];
        let rate =
            |rate: fn(&Heavy) -> Option<f64>| group.and_then(|group| rate(group)).map(three_digits).unwrap_or_default();
        let numbers = [
            count(variant.samples),
            duration(variant.median_ns),
            duration(variant.spread_ns),
            format!("{:.2}×", variant.speed_up),
            rate(|group| group.tflops),
            rate(|group| group.gb_per_s),
        ];
        cells.extend(numbers.map(Cell::number));
        cells.push(Cell::text(group.and_then(|group| group.bound).unwrap_or_default()));
        cells
    };
    let header = "Name,Mostly,Samples,Median,Spread,Speed-up,TFLOPS,GB/s,Bound by";
    Grid::append(text, header, top.captures.iter().take(rows).map(row).collect());
    more(text, top.captures.len(), rows);
}
