//! `top` for a terminal and as CSV.

mod counters;
mod idle;
mod kernels;
mod modules;
mod ranks;
mod time;

use std::io;

use console::style;
use npuprof_base::units::counted;
use npuprof_insight::top::Heavy;
use npuprof_insight::{By, Top};

use super::grid::printable;
use super::{Records, findings, key_cells, remark};

const SCREEN: usize = 60;
const PLACES: usize = 20;

/// The most rows of each table.
#[derive(Clone, Copy)]
struct Rows {
    findings: usize,
    kernels: usize,
    causes: usize,
    gaps: usize,
    others: usize,
}

/// Unless more rows are asked for, the first of these that fits the screen is used, or else the last.
const LAYOUTS: [Rows; 5] = [
    Rows { findings: 4, kernels: 10, causes: 5, gaps: 3, others: 4 },
    Rows { findings: 4, kernels: 8, causes: 4, gaps: 2, others: 4 },
    Rows { findings: 4, kernels: 7, causes: 4, gaps: 0, others: 3 },
    Rows { findings: 3, kernels: 6, causes: 3, gaps: 0, others: 2 },
    Rows { findings: 2, kernels: 5, causes: 2, gaps: 0, others: 2 },
];

/// `title` names the input. `limit` is the most rows of each table.
pub fn text(top: &Top, title: &str, limit: Option<usize>) -> String {
    let extent = if top.by == By::Capture { counted(top.captures.len() as u64, "capture") } else { top.extent() };
    let mut text = format!("{}  {extent}", style(printable(title)).bold());
    if top.by == By::Capture {
        kernels::variants(top, &mut text, limit.unwrap_or(usize::MAX));
        return text;
    }
    if top.time.duration_ns == 0 && !top.modules.is_empty() {
        modules::tree(top, &mut text, limit.unwrap_or(2 * PLACES));
        remark(
            &mut text,
            &format!("It has no kernels. They need {}.", top.has.how_to_record(npuprof_model::Fact::Kernels)),
        );
        return text;
    }
    time::breakdown(top, &mut text);
    time::phases(top, &mut text);
    if let Some(rows) = limit {
        let findings = rows.max(LAYOUTS[0].findings);
        return tables(top, text, limit, Rows { findings, kernels: rows, causes: rows, gaps: rows, others: rows });
    }
    let fitting = LAYOUTS
        .into_iter()
        .map(|rows| tables(top, text.clone(), None, rows))
        .find(|text| text.lines().count() <= SCREEN);
    fitting.unwrap_or_else(|| tables(top, text, None, LAYOUTS[LAYOUTS.len() - 1]))
}

/// Adds the findings and the tables. The places that `--by` asks for keep their rows on any screen.
fn tables(top: &Top, mut text: String, limit: Option<usize>, rows: Rows) -> String {
    let shown = rows.findings.min(top.findings.len());
    findings(&mut text, "What stands out", &top.findings[..shown]);
    super::more(&mut text, top.findings.len(), shown);
    if top.by == By::Module && !top.modules.is_empty() {
        modules::tree(top, &mut text, limit.unwrap_or(2 * PLACES));
    } else {
        kernels::table(top, &mut text, limit.unwrap_or(if top.by.is_place() { PLACES } else { rows.kernels }));
    }
    kernels::unattributed(top, &mut text);
    counters::table(top, &mut text, limit.unwrap_or(if top.is_benchmark { 2 * rows.kernels } else { rows.kernels }));
    counters::blocks(top, &mut text, rows.others);
    kernels::collectives(top, &mut text, rows.others);
    idle::causes(top, &mut text, rows.causes);
    idle::gaps(top, &mut text, rows.gaps);
    ranks::groups(top, &mut text, rows.others, limit.is_some());
    ranks::who_waits(top, &mut text, rows.others);
    if top.by == By::Type && limit.is_none() {
        text.push('\n');
        remark(
            &mut text,
            "More: --by shape, operator, module, line or layer; --limit N; npuprof whatif, memory or view",
        );
    }
    text
}

/// The kernels, then the collectives.
pub fn write(top: &Top, mut records: Records) -> io::Result<()> {
    let columns = "type,core,name,input_shapes,count,total_ns,share,mean_ns,min_ns,p50_ns,p90_ns,p99_ns,max_ns,\
        bound,bound_ratio,flops,bytes,tflops,gb_per_s,peak_share,saves_ns";
    records.begin(&columns.split(',').collect::<Vec<_>>())?;
    for group in top.kernels.iter().chain(&top.collectives) {
        let &Heavy { count, total_ns, share, mean_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns, bound, .. } = group;
        key_cells(&group.key).into_iter().for_each(|cell| records.cell(cell));
        [count.into(), total_ns.into(), share.into()].into_iter().for_each(|cell| records.cell(cell));
        [mean_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns].into_iter().for_each(|time| records.cell(time.into()));
        let &Heavy { flops, bytes, tflops, gb_per_s, peak_share, saves_ns, .. } = group;
        let ratio = group.bound_with_ratio().map(|(_, ratio)| ratio);
        records.row(&[
            bound.into(),
            ratio.into(),
            flops.into(),
            bytes.into(),
            tflops.into(),
            gb_per_s.into(),
            peak_share.into(),
            saves_ns.into(),
        ])?;
    }
    records.finish()
}
