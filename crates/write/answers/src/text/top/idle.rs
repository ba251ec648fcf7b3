//! The sections of `top` about idle time.

use npuprof_base::statistics::{share, total};
use npuprof_base::units::{duration, percent};
use npuprof_insight::Top;
use npuprof_insight::summary::{Gap, Idle, IdleKind};
use npuprof_model::Fact;

use crate::text::grid::{Cell, Grid};
use crate::text::{heading, remark};

/// Idle time below this share of the time outside set-up is left to JSON.
const NEGLIGIBLE: f64 = 0.002;

pub(super) fn causes(top: &Top, text: &mut String, rows: usize) {
    let causes: Vec<_> = top.idle.iter().filter(|row| row.kind != IdleKind::Setup).collect();
    let all = total(causes.iter().map(|row| row.total_ns));
    if top.share_of_work(all) < NEGLIGIBLE {
        return;
    }
    if causes.iter().all(|row| row.kind == IdleKind::Unknown) && !top.has.contains(Fact::Launches) {
        return heading(text, "Idle time by cause", &format!("it needs {}", top.has.how_to_record(Fact::Launches)));
    }
    heading(text, "Idle time by cause", if top.steps.len() > 1 { "per step" } else { "" });
    let row = |row: &&Idle| {
        vec![
            Cell::number(duration(top.per_step(row.total_ns))),
            Cell::number(percent(share(row.total_ns, all))),
            Cell::text(row.kind.name()),
            Cell::name(row.behind.as_deref().filter(|&behind| behind != row.kind.name()).unwrap_or_default()),
            Cell::name(row.line.as_deref().unwrap_or_default()),
        ]
    };
    Grid::append(text, "Idle,Share,Cause,In,Called from", causes.iter().take(rows).map(row).collect());
    if let Some(rest) = causes.get(rows..).filter(|rest| !rest.is_empty()) {
        let part = percent(share(total(rest.iter().map(|row| row.total_ns)), all));
        remark(text, &format!("… and {part} in {} more; --limit shows them", rest.len()));
    }
}

pub(super) fn gaps(top: &Top, text: &mut String, rows: usize) {
    let gaps: Vec<_> =
        top.gaps.iter().filter(|gap| !gap.setup && top.has.contains(Fact::Launches)).take(rows).collect();
    if gaps.is_empty() || top.share_of_work(top.time.idle_ns - top.setup.idle_ns) < NEGLIGIBLE {
        return;
    }
    heading(text, "Longest idle gaps", "");
    let row = |gap: &Gap| {
        let device = top.device_of(gap).filter(|_| top.devices.len() > 1);
        vec![
            Cell::number(duration(gap.duration_ns)),
            Cell::number(device.map(|device| device.label.clone()).unwrap_or_default()),
            Cell::number(gap.step.map(|step| step.to_string()).unwrap_or_default()),
            Cell::number(duration(gap.elapsed_ns)),
            Cell::text(crate::text::shortened(&gap.explanation(), 90)),
            Cell::short_name(gap.next_kernel.as_deref().unwrap_or_default()),
        ]
    };
    Grid::append(text, "Idle,Rank,Step,At,The host was,Next kernel", gaps.into_iter().map(row).collect());
}
