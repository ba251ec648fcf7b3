//! `whatif` for a terminal.

use std::fmt::Write;

use console::{Style, style};
use npuprof_base::ranges;
use npuprof_base::statistics::{share, total};
use npuprof_base::units::{counted, duration, growth, percent};
use npuprof_causality::{PathEntry, PathKind};
use npuprof_insight::whatif::WhatIf;

use super::grid::{Cell, Grid, printable};
use super::{heading, more, remark};

const ROWS: usize = 12;
const FEWER_ROWS: usize = 5;

/// `title` names the input. `limit` is the most rows of each table.
pub fn text(WhatIf { answer, .. }: &WhatIf, title: &str, limit: Option<usize>) -> String {
    let steps = if answer.has_steps { counted(answer.steps as u64, "step") } else { "no steps".into() };
    let mut text = format!("{}  {} · {steps}", style(printable(title)).bold(), counted(answer.ranks as u64, "rank"));
    let (whole, unit) = if answer.has_steps { ("The mean step", "Each step") } else { ("The whole run", "Time") };
    let (before, many_ranks) = (duration(answer.before_ns), answer.ranks > 1);
    let table =
        |text: &mut String, entries: &[PathEntry], rows| path(text, entries, unit, many_ranks, limit.unwrap_or(rows));
    if let Some((after_ns, path_after)) = answer.after_ns.zip(answer.critical_path_after.as_ref()) {
        heading(&mut text, "Prediction", "");
        let after = style(duration(after_ns)).bold();
        write!(text, "\n  {whole} would take {after} instead of {before} ({}).", growth(answer.before_ns, after_ns))
            .ok();
        if let Some(((was, _), (is, part))) = heaviest_kind(&answer.critical_path).zip(heaviest_kind(path_after)) {
            let (verb, what) = (
                if was == is { "is still" } else { "becomes" },
                ["the kernels", "the host", "communication"][is as usize],
            );
            write!(text, "\n  The bottleneck {verb} {what}, with {} of the critical path.", percent(part)).ok();
        }
        heading(&mut text, "The critical path then", &kinds(path_after));
        table(&mut text, path_after, ROWS);
    } else {
        write!(text, "\n\n  {whole} takes {}.", style(before).bold()).ok();
        heading(&mut text, "The critical path", &kinds(&answer.critical_path));
        table(&mut text, &answer.critical_path, ROWS);
        if !answer.modules.is_empty() {
            heading(&mut text, "Its kernels by module", "");
            table(&mut text, &answer.modules, FEWER_ROWS);
        }
    }
    if !answer.changes.is_empty() {
        heading(&mut text, "What would gain most", "if it took half the time");
        let step = answer.after_ns.unwrap_or(answer.before_ns);
        let row = |change: &npuprof_causality::Gain| {
            let gain = [duration(change.saves_ns), percent(share(change.saves_ns, step))];
            gain.into_iter().map(Cell::number).chain([Cell::name(&change.scale)]).collect()
        };
        Grid::append(&mut text, "Saves,Share,--scale", answer.changes.iter().map(row).collect());
    }
    if !answer.limits.is_empty() {
        heading(&mut text, "How far this holds", "");
        answer
            .limits
            .iter()
            .flat_map(|limit| limit.split_inclusive(". "))
            .for_each(|line| remark(&mut text, line.trim_end()));
    }
    text
}

fn shares(entries: &[PathEntry]) -> [(PathKind, f64); 3] {
    let time = |kind: Option<PathKind>| {
        total(entries.iter().filter(|entry| kind.is_none_or(|kind| kind == entry.kind)).map(|entry| entry.total_ns))
    };
    [PathKind::Kernel, PathKind::Host, PathKind::Communication].map(|kind| (kind, share(time(Some(kind)), time(None))))
}

fn heaviest_kind(entries: &[PathEntry]) -> Option<(PathKind, f64)> {
    shares(entries).into_iter().filter(|&(_, part)| part > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
}

fn kinds(entries: &[PathEntry]) -> String {
    let present = shares(entries).into_iter().filter(|&(_, part)| part > 0.0);
    present.map(|(kind, part)| format!("{} {}", kind.name(), percent(part))).collect::<Vec<_>>().join(" · ")
}

fn path(text: &mut String, entries: &[PathEntry], unit: &str, many_ranks: bool, rows: usize) {
    let Some(first) = entries.first() else { return };
    let row = |entry: &PathEntry| {
        let colour = [Style::new().blue(), Style::new().dim(), Style::new().yellow()][entry.kind as usize].clone();
        vec![
            Cell::name(&entry.name),
            Cell::text(entry.kind.name()),
            Cell::number(duration(entry.per_step_ns)),
            Cell::number(percent(entry.share)),
            Cell::bar(share(entry.total_ns, first.total_ns), 12).styled(colour),
            Cell::name(if many_ranks { ranges(entry.ranks.iter().copied()) } else { String::new() }),
        ]
    };
    Grid::append(text, &format!("Name,Kind,{unit},Share,,On ranks"), entries.iter().take(rows).map(row).collect());
    more(text, entries.len(), rows);
}
