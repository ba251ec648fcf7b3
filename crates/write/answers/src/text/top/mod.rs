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

/// The rows of each table unless more are asked for. With these the whole answer has about 60 lines.
const FINDINGS: usize = 4;
const KERNELS: usize = 10;
const PLACES: usize = 20;
const OTHER_ROWS: usize = 4;
const GAPS: usize = 3;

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
    let shown = limit.unwrap_or(FINDINGS).max(FINDINGS).min(top.findings.len());
    findings(&mut text, "What stands out", &top.findings[..shown]);
    super::more(&mut text, top.findings.len(), shown);
    if top.by == By::Module && !top.modules.is_empty() {
        modules::tree(top, &mut text, limit.unwrap_or(2 * PLACES));
    } else {
        kernels::table(top, &mut text, limit.unwrap_or(if top.by.is_place() { PLACES } else { KERNELS }));
    }
    kernels::unattributed(top, &mut text);
    counters::table(top, &mut text, limit.unwrap_or(if top.is_benchmark { PLACES } else { KERNELS }));
    counters::blocks(top, &mut text, limit.unwrap_or(OTHER_ROWS));
    kernels::collectives(top, &mut text, limit.unwrap_or(OTHER_ROWS));
    idle::causes(top, &mut text, limit.unwrap_or(OTHER_ROWS + 1));
    idle::gaps(top, &mut text, limit.unwrap_or(GAPS));
    ranks::groups(top, &mut text, limit);
    ranks::who_waits(top, &mut text, limit.unwrap_or(OTHER_ROWS));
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
