//! The sections of `top` about the whole time and the steps.

use console::Style;
use npuprof_base::statistics::{median, share};
use npuprof_base::units::{count, duration, percent};
use npuprof_insight::Top;
use npuprof_insight::top::{MeanTime, Phase};

use crate::text::grid::{Cell, Grid};
use crate::text::heading;

/// Set-up and the time whose records are lost are rows of their own, and no part of the other three.
pub(super) fn breakdown(top: &Top, text: &mut String) {
    let MeanTime { time, setup_ns, lost_ns } = top.mean_time();
    let mut notes = vec![duration(time.duration_ns) + if top.devices.len() > 1 { " on the mean device" } else { "" }];
    if let [phase] = &top.phases[..] {
        notes.extend(
            (phase.steps > 1).then(|| {
                format!("median step {}", duration(median(top.steps.iter().map(|step| step.time.duration_ns))))
            }),
        );
        notes.extend(phase.tokens.map(|tokens| format!("{} tokens", count(tokens))));
        notes.extend(phase.layers.map(|layers| format!("{layers} layers")));
        notes.extend(top.mfu.map(|mfu| format!("MFU {}", percent(mfu))));
    }
    notes.extend(top.is_benchmark.then(|| "a kernel benchmark".into()));
    heading(text, "Where the time went", &notes.join(", "));
    let row = |((name, part), colour): ((&str, _), Style)| {
        let share = share(part, time.duration_ns);
        vec![
            Cell::text(name),
            Cell::number(duration(part)),
            Cell::number(percent(share)),
            Cell::bar(share, 40).styled(colour),
        ]
    };
    let idle = if top.has_all_work { "Idle" } else { "Idle or other work" };
    let parts = time.parts().into_iter().map(|(name, time)| (if name == "Idle" { idle } else { name }, time));
    let parts =
        parts.chain([("Set-up", setup_ns), ("Records lost", lost_ns)].into_iter().filter(|&(_, time)| time > 0));
    let colours = [Style::new().blue(), Style::new().yellow()].into_iter().chain(std::iter::repeat(Style::new().dim()));
    Grid::append(text, "", parts.zip(colours).map(row).collect());
}

/// One class alone is told in the heading of the breakdown.
pub(super) fn phases(top: &Top, text: &mut String) {
    if top.phases.len() < 2 {
        return;
    }
    let layers = top.phases.iter().filter_map(|phase| phase.layers).max();
    heading(text, "Phases", &layers.map(|layers| format!("{layers} layers; --phase selects one")).unwrap_or_default());
    let row = |phase: &Phase| {
        let mut cells = vec![Cell::text(phase.phase.name()), Cell::number(count(phase.steps as u64))];
        cells.extend([phase.tokens.map(count).unwrap_or_default(), duration(phase.p50_ns)].map(Cell::number));
        cells.extend(phase.mean.parts().map(|(_, time)| Cell::number(percent(share(time, phase.mean.duration_ns)))));
        cells.push(Cell::number(phase.mfu.map(percent).unwrap_or_default()));
        cells
    };
    Grid::append(text, "Phase,Steps,Tokens,Median,Computing,Exposed,Idle,MFU", top.phases.iter().map(row).collect());
}
