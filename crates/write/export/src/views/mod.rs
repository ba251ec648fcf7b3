//! Every table and lane of a profile. A module declares its own, and one line here registers it.

pub mod absence;
mod api;
pub mod comm;
pub mod counters;
pub mod graph;
pub mod markers;
mod op_summary;
mod overlap;
pub mod session;
mod statistics;
mod system;
mod tasks;

use npuprof_capture::Profile;
use npuprof_sink::{Views, Wanted};
use npuprof_system::SystemSamples;

pub use self::api::{host_to_device, level_name};
pub use self::op_summary::{OpRow, OpRows};
pub use self::statistics::Spread;
pub(crate) use self::tasks::{MixedKernelTime, task_time};
pub use self::tasks::{hardware_process, stream_thread, task_name, task_type};

type Source = for<'a> fn(&'a Profile, &mut Views<'a>);

const SOURCES: &[Source] = &[
    session::add,
    api::add,
    tasks::add,
    op_summary::add,
    statistics::add,
    overlap::add,
    counters::add,
    comm::add,
    graph::add,
    markers::add,
    system::add,
];

/// The views of the wanted kinds. This reads the last sources, so the profile's health is whole afterwards.
pub fn views(profile: &Profile, wanted: Wanted) -> Views<'_> {
    SystemSamples::of(profile).decode_all();
    let all = Views::gather(wanted, SOURCES, |add, views| add(profile, views));
    absence::explain(profile);
    profile.reader.report_unread();
    all
}
