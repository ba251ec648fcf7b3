//! The sections of `top` for the developers of kernels: counters, and the balance between blocks.

use std::collections::BTreeSet;

use npuprof_base::statistics::share;
use npuprof_base::units::{count, duration, percent, three_digits};
use npuprof_insight::Top;
use npuprof_insight::top::Heavy;
use npuprof_model::Counters;

use crate::text::grid::{Cell, Grid};
use crate::text::{heading, more, shortened};

const COLUMNS: usize = 4;

/// The heaviest groups side by side. A model's pipes alone are told well enough by the column "Bound by".
pub(super) fn table(top: &Top, text: &mut String, rows: usize) {
    let groups: Vec<_> = top.kernels.iter().filter(|group| !group.counters.is_empty()).take(COLUMNS).collect();
    let counted = groups
        .iter()
        .flat_map(|group| &group.counters)
        .filter(|&(name, mean)| mean.abs() >= 0.0005 && Counters::is_basic(name));
    let mut names: Vec<_> = counted.map(|(name, _)| name).collect::<BTreeSet<_>>().into_iter().collect();
    if top.by.is_place()
        || !top.is_benchmark && names.iter().all(|name| Counters::is_of_pipes(name))
        || names.is_empty()
    {
        return;
    }
    names.sort_by_key(|name| !Counters::is_of_pipes(name));
    heading(text, "Counters", "the mean of a launch; those that are 0 are left out");
    let shown = |mean: f64| {
        if mean >= 1000.0 {
            count(mean.round() as u64)
        } else if mean >= 1.0 {
            three_digits(mean)
        } else {
            format!("{mean:.3}")
        }
    };
    let row = |name: &&String| {
        let means =
            groups.iter().map(|group| Cell::number(group.counters.get(*name).copied().map(shown).unwrap_or_default()));
        [Cell::text(name)].into_iter().chain(means).collect()
    };
    let labels = groups.iter().map(|group| shortened(&group.key.label(), 28));
    let header: Vec<_> = ["Counter".into()].into_iter().chain(labels).collect();
    Grid::append_under(text, &header, names.iter().take(rows).map(row).collect());
    more(text, names.len(), rows);
}

pub(super) fn blocks(top: &Top, text: &mut String, rows: usize) {
    let of_group = |group: &Heavy| {
        let row = |balance: &npuprof_insight::top::BlockBalance| {
            let times = [balance.min_ns, balance.p50_ns, balance.max_ns].map(duration);
            let numbers = [count(balance.blocks)]
                .into_iter()
                .chain(times)
                .chain([percent(share(balance.mean_ns, balance.max_ns))]);
            [Cell::name(group.key.label()), Cell::text(&balance.cores)]
                .into_iter()
                .chain(numbers.map(Cell::number))
                .collect()
        };
        group.blocks.iter().map(row).collect::<Vec<_>>()
    };
    let all: Vec<_> = top.kernels.iter().flat_map(of_group).collect();
    let count = all.len();
    if count > 0 {
        heading(text, "Balance between blocks", "the balance is the mean block's time over the slowest's");
        Grid::append(text, "Name,Cores,Blocks,Fastest,Median,Slowest,Balance", all.into_iter().take(rows).collect());
        more(text, count, rows);
    }
}
