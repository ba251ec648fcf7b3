//! The tree of modules.

use std::cmp::Reverse;

use console::Style;
use npuprof_base::statistics::{share, total};
use npuprof_base::units::{count, duration, percent};
use npuprof_insight::Top;
use npuprof_insight::top::FoldedModule;

use crate::text::grid::{Cell, Grid};
use crate::text::{heading, more};

/// Adds each module with its depth, a parent before its children.
fn flatten<'a>(modules: &'a [FoldedModule], depth: usize, lines: &mut Vec<(usize, &'a FoldedModule)>) {
    for module in modules {
        lines.push((depth, module));
        flatten(&module.children, depth + 1, lines);
    }
}

/// Above `rows`, the modules with the most device time are kept. That keeps the parents of each too.
pub(super) fn tree(top: &Top, text: &mut String, rows: usize) {
    let (roots, mut lines) = (FoldedModule::tree(&top.modules), Vec::new());
    flatten(&roots, 0, &mut lines);
    let mut places: Vec<_> = (0..lines.len()).collect();
    places
        .sort_by_key(|&place| (Reverse((lines[place].1.time.device_ns, lines[place].1.time.host_ns)), lines[place].0));
    places.truncate(rows);
    places.sort_unstable();
    let per = if top.steps.is_empty() { "in the whole run" } else { "per step" };
    heading(text, "Modules", &format!("{per}, each with the modules inside it"));
    let all = total(top.kernels.iter().map(|group| group.total_ns));
    let row = |(depth, FoldedModule { name, instances, time, .. }): (usize, &FoldedModule)| {
        let times = if *instances > 1 { format!(" ×{instances}") } else { String::new() };
        let each_step = |time| Cell::number(if time > 0 { duration(top.per_step(time)) } else { String::new() });
        vec![
            Cell::text(format!("{}{}{times}", "  ".repeat(depth), crate::text::shortened(name, 48))),
            each_step(time.device_ns),
            Cell::number(if all > 0 { percent(share(time.device_ns, all)) } else { String::new() }),
            Cell::bar(share(time.device_ns, all), 8).styled(Style::new().blue()),
            each_step(time.backward_ns),
            each_step(time.communication_ns),
            each_step(time.host_ns),
            each_step(time.idle_ns),
            Cell::number(if all > 0 { count(top.per_step(time.kernels as i64) as u64) } else { String::new() }),
        ]
    };
    let header = "Module,Device,Share,,Backward,Collectives,Host,Idle,Kernels";
    Grid::append(text, header, places.iter().map(|&place| row(lines[place])).collect());
    more(text, lines.len(), rows);
}
