//! Every table and lane of a PyTorch profile, under the names that torch_npu gives them.

mod absence;
mod api;
mod collectives;
mod kernels;
mod matrix;
mod memory;
mod operators;
mod session;
mod step_times;
mod timeline;

use npuprof_sink::{Table, Views, Wanted};
use npuprof_system::SystemSamples;

pub(crate) use self::collectives::Collectives;
pub(crate) use self::timeline::drop_python_calls;
use npuprof_torch::{Level, TorchProfile};

/// The capture's summaries that are passed on: their names there and here, and the least level for each.
const PASSED_ON: [(&str, &str, Level); 10] = [
    ("task_time", "task_time", Level::Zero),
    ("op_statistic", "op_statistic", Level::One),
    ("api_statistic", "api_statistic", Level::One),
    ("aicpu", "data_preprocess", Level::Two),
    ("l2_cache", "l2_cache", Level::None),
    ("soc_pmu", "soc_pmu", Level::None),
    ("nic", "nic", Level::None),
    ("roce", "roce", Level::None),
    ("pcie", "pcie", Level::None),
    ("hccs", "hccs", Level::None),
];

type Source = for<'a> fn(&'a TorchProfile, &mut Views<'a>);

const SOURCES: &[Source] =
    &[capture, kernels::add, operators::add, step_times::add, memory::add, api::add, timeline::add];

/// The views of the wanted kinds: the CSV files, the lanes of `trace_view.json` and the main database's tables.
///
/// This reads the last sources, so the profile's health is whole afterwards.
pub fn views(torch: &TorchProfile, wanted: Wanted) -> Views<'_> {
    SystemSamples::of(&torch.profile).decode_all();
    let mut all = Views::gather(wanted, SOURCES, |add, views| add(torch, views));
    session::add(torch, &mut all);
    absence::explain(torch, &all);
    all
}

/// `StepTraceTime` of `analysis.db`.
pub fn step_times_table(torch: &TorchProfile) -> Option<Table<'_>> {
    has_device_tables(torch).then(|| step_times::table(torch))
}

fn has_device_tables(torch: &TorchProfile) -> bool {
    torch.has_capture() && torch.settings.level > Level::None
}

fn capture<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    if !torch.has_capture() {
        return;
    }
    let level = torch.settings.level;
    *views = npuprof_export::views(&torch.profile, views.wanted);
    views.summaries.retain_mut(|table| {
        let passed = PASSED_ON.iter().find(|&&(name, _, least)| name == table.name && level >= least);
        passed.map(|&(_, name, _)| table.name = name.into()).is_some()
    });
    if level == Level::Zero {
        views.lanes.iter_mut().filter(|lane| lane.switch == "cann").for_each(timeline::keep_only_arrows);
    }
}
