//! Checks each stream against the settings and the other streams.
//!
//! A stream that is gone, or that lost its last slices, leaves no trace in its own files if their `.done` files went
//! too. Only the records that should have a partner in it show the loss.

mod shortfall;
mod streams;
mod unlinked;
mod unlogged;

use npuprof_base::Nanos;
use npuprof_base::intervals::{Interval, Intervals};
use npuprof_base::units::agreeing;
use rustc_hash::FxHashMap;

use crate::device::Unmatched;
use crate::host::Submitted;
use crate::{Code, Device, Host, Launch, Reader, Site, Sym};

const NO_DEVICE_FOLDER: Code =
    Code::loss("no-device-folder", "the rest was used; copy the whole capture, with every device_N folder");
const NO_RAW_DATA: Code = Code::loss(
    "no-raw-data",
    "if this is a copy, copy the capture with its data folders; if they were deleted, only earlier outputs have the data",
);

/// The runtime's types of the tasks that run on cube or vector cores. Every device logs these.
const CORE_TASKS: [&str; 5] = ["KERNEL_AICORE", "KERNEL_AIVEC", "KERNEL_MIX_AIC", "KERNEL_MIX_AIV", "KERNEL_SIMT"];

struct Check<'a> {
    reader: &'a Reader,
    site: &'a Site,
    host: &'a Host,
    device: &'a Device,
    unmatched: &'a Unmatched,
    core_tasks: [Option<Sym>; CORE_TASKS.len()],
    /// The type of the task that sets a graph going.
    replay: Option<Sym>,
    /// When the collection ended, or else when the host's last call did.
    end: Nanos,
}

/// `folderless` is what the host gave to devices that have no folder.
pub(crate) fn check_capture(reader: &Reader, folderless: &FxHashMap<u16, Submitted>) {
    if reader.session.sites().next().is_some() && !reader.session.has_raw_data() {
        reader.health.find(&NO_RAW_DATA, &reader.path, "its data folders are missing or empty");
    }
    for (id, Submitted { launches, .. }) in folderless {
        let kernels = launches.iter().filter(|launch| launch.operator.is_some() && launch.at >= reader.session.start);
        // The ids of a DPU have high bits set.
        if let (kernels @ 1.., 0) = (kernels.count(), id >> 12) {
            let cause = format!(
                "it is missing, although the host launched {} on that device",
                agreeing(kernels, "kernel", "kernels")
            );
            reader.health.find(&NO_DEVICE_FOLDER, &reader.path.join(format!("device_{id}")), cause);
        }
    }
}

/// Reports what a device's records lack, and returns its [holes](Device::holes).
pub(crate) fn check_device(
    reader: &Reader,
    site: &Site,
    host: &Host,
    device: &Device,
    unmatched: &Unmatched,
) -> Vec<Interval> {
    let core_tasks = CORE_TASKS.map(|name| reader.strings.find(name));
    let end = site.end.unwrap_or_else(|| host.calls.iter().map(|call| call.end).fold(site.start, Nanos::max));
    let check =
        Check { reader, site, host, device, unmatched, core_tasks, replay: reader.strings.find("MODEL_EXECUTE"), end };
    check.streams();
    let holes = [check.unlogged_kernels(), check.unlinked_kernels(), check.half_logged_kernels()];
    let clip = |hole: &Interval| Interval { start: hole.start.max(site.start), end: hole.end.min(end) };
    holes.iter().flatten().chain(&unmatched.damage.gaps).map(clip).collect::<Intervals>().to_vec()
}

/// Whether a folder has data in the unaging stream of a source, or else in its aging one.
fn has_stream(site: &Site, source: &str, unaging: bool) -> bool {
    site.folder.source(source).any(|stream| stream.unaging == unaging && stream.bytes() > 0)
}

impl Check<'_> {
    /// The launches that the host reported since the collection began, in order, each with its place.
    fn launches(&self) -> impl DoubleEndedIterator<Item = (usize, &Launch)> + Clone {
        let reported = &self.device.launches[..self.unmatched.reported];
        let early = reported.partition_point(|launch| launch.at < self.site.start);
        reported.iter().enumerate().skip(early)
    }

    fn runs_on_cores(&self, launch: &Launch) -> bool {
        launch.host_type.is_some() && self.core_tasks.contains(&launch.host_type)
    }

    /// A kernel that lacks its start or its end ran at most until its neighbour on the stream.
    fn half_logged_kernels(&self) -> Vec<Interval> {
        let mut orphans = self.unmatched.damage.orphans.iter().filter(|edge| edge.device_type.is_kernel()).peekable();
        if orphans.peek().is_none() {
            return Vec::new();
        }
        let mut streams = FxHashMap::<u32, Vec<Interval>>::default();
        for task in &self.device.tasks {
            let stream = self.site.chip.logged_stream(self.device.launch(task).key.stream);
            streams.entry(stream).or_default().push(task.span());
        }
        let holes = orphans.map(|edge| {
            let runs = streams.get(&edge.key.stream).map_or(&[][..], Vec::as_slice);
            let (earlier, later) = runs.split_at(runs.partition_point(|run| run.start <= edge.time));
            match edge.is_end {
                true => Interval { start: earlier.last().map_or(0, |run| run.end), end: edge.time },
                false => Interval { start: edge.time, end: later.first().map_or(self.end, |run| run.start) },
            }
        });
        holes.collect()
    }
}
