//! The streams that describe launches and tasks: each must be there, and reach as far as they do.

use npuprof_base::units::agreeing;
use npuprof_format::host::level;
use npuprof_format::marker::{MARK_TAG, RANGE_TAG};
use rustc_hash::FxHashSet;

use super::shortfall::Shortfall;
use super::{Check, has_stream};
use crate::comm::{COLLECTIVES, TRANSFERS};
use crate::host::Tensors;
use crate::{Code, Launch, NO_ID, Operator, Setting, Site, Sym, counters};

const MISSING: Code = Code::loss(
    "missing-stream",
    "the rest was used; if this is a copy, copy the whole capture again, or else check the driver's log",
);
const NO_TENSORS: Code = Code::note(
    "kernel-no-tensors",
    "their shapes are N/A; a directly launched kernel reports none, but a PyTorch operator around it may have them",
);

fn has_tensors(operator: &Operator) -> bool {
    [operator.inputs, operator.outputs] != [Tensors::default(); 2]
}

impl Check<'_> {
    pub(super) fn streams(&self) {
        if let Some(host) = &self.reader.session.host {
            self.calls(host);
            self.host_markers(host);
            if host.setting(Setting::Level1) == Some(true) {
                self.descriptions(host);
                self.kernels_without_tensors(host);
            }
        }
        self.counters();
        self.trace_points();
    }

    fn operator(&self, launch: &Launch) -> Option<&Operator> {
        launch.operator.map(|id| self.host.operator(id))
    }

    fn report_shortfall(&self, site: &Site, source: &str, shortfall: &Shortfall, [one, several]: [&str; 2]) {
        let (lacking, device) = (agreeing(shortfall.count, one, several), self.device.id);
        let cause = match shortfall.is_everything() {
            true => format!("it is missing or empty, although device {device} has {lacking}"),
            false => format!("it has lost its end: it has nothing on the last {lacking} of device {device}"),
        };
        self.reader.find(&MISSING, site, source, cause);
    }

    /// The launches that the host reported, also for graphs that were loaded before the collection.
    fn reported(&self) -> impl DoubleEndedIterator<Item = &Launch> + Clone {
        self.device.launches[..self.unmatched.reported].iter()
    }

    /// Reports a stream of the host that has no record for any of the launches that `need` one, or for the last ones.
    fn expect(&self, host: &Site, source: &str, needs: impl Fn(&Launch) -> bool, has: impl Fn(&Launch) -> bool) {
        let launches = self.reported().filter(|launch| needs(launch));
        let is_lost = |tail: &Shortfall| tail.is_loss() || tail.is_everything() && !has_stream(host, source, false);
        if let Some(shortfall) = Shortfall::at_end(launches.map(|launch| (launch.at, has(launch)))).filter(is_lost) {
            self.report_shortfall(host, source, &shortfall, ["launch", "launches"]);
        }
    }

    /// A source has an aging and an unaging stream, and a launch reports all its records to those of one kind. So
    /// where some launches lack their record, `sibling` tells whether one of the two streams is gone.
    fn expect_beside(&self, host: &Site, source: &str, sibling: &str, lacks: impl Fn(&Launch) -> bool) {
        let is_gone = |unaging| has_stream(host, sibling, unaging) && !has_stream(host, source, unaging);
        if host.folder.has(source) && (is_gone(true) || is_gone(false)) && self.reported().any(lacks) {
            self.reader.find(&MISSING, host, source, format!("one of its two streams is missing, which {sibling} has"));
        }
    }

    fn is_in_node(&self, launch: &Launch) -> bool {
        launch.call.is_some_and(|call| self.host.kind(self.host.call(call)).level == level::NODE)
    }

    fn calls(&self, host: &Site) {
        self.expect_beside(host, "api_event", "node_basic_info", |launch| {
            self.runs_on_cores(launch) && !self.is_in_node(launch)
        });
        if host.setting(Setting::Calls) != Some(false) {
            let is_work = |launch: &Launch| self.runs_on_cores(launch) || launch.host_type == self.replay;
            // A launch that lies in no call is only suspect if no call follows it either.
            let last_start = self.host.calls.last().map_or(0, |call| call.start);
            let has = |launch: &Launch| launch.call.is_some() || launch.at <= last_start;
            self.expect(host, "api_event", |launch| launch.at >= self.site.start && is_work(launch), has);
        }
    }

    /// What level 1 adds to a launch through an operator, and to a collective.
    fn descriptions(&self, host: &Site) {
        let is_kernel =
            |launch: &Launch| launch.operator.is_some() && launch.hccl_call.is_none() && self.is_in_node(launch);
        let has_type = |launch: &Launch| self.operator(launch).is_some_and(|operator| operator.op_type != Sym::NA);
        self.expect(host, "node_basic_info", is_kernel, has_type);
        self.expect_beside(host, "node_basic_info", "tensor_info", |launch| is_kernel(launch) && !has_type(launch));

        // Some kinds of kernel never report tensors.
        let with_tensors = self.host.operators.iter().filter(|operator| has_tensors(operator));
        let types: FxHashSet<_> = with_tensors.map(|operator| operator.op_type).collect();
        let is_of_such_type =
            |launch: &Launch| self.operator(launch).is_some_and(|operator| types.contains(&operator.op_type));
        let has_them = |launch: &Launch| self.operator(launch).is_some_and(has_tensors);
        self.expect(host, "tensor_info", is_of_such_type, has_them);

        let comm = &self.host.comm;
        let is_transfer = |launch: &Launch| launch.hccl_call.is_some() && launch.operator.is_none();
        let has_transfers = |launch: &Launch| launch.hccl_call.is_some_and(|call| comm.contexts(call).next().is_some());
        self.expect(host, TRANSFERS, is_transfer, has_transfers);
        if self.reader.lists_type(COLLECTIVES) {
            let has_arguments = |launch: &Launch| launch.call.and_then(|call| comm.arguments(call)).is_some();
            self.expect(host, COLLECTIVES, |launch| is_transfer(launch) && launch.model == NO_ID, has_arguments);
        }
    }

    fn kernels_without_tensors(&self, host: &Site) {
        let lacks = |operator: &&Operator| !has_tensors(operator) && !operator.is_auxiliary && !operator.communicates;
        if !self.host.operators.iter().any(|operator| lacks(&operator)) {
            return;
        }
        let mut kernels =
            self.device.tasks.iter().filter_map(|task| self.operator(self.device.launch(task))).filter(lacks);
        if let Some(first) = kernels.next() {
            let kernels = agreeing(1 + kernels.count(), "kernel", "kernels");
            let (name, device) = (&self.reader.strings[first.name], self.device.id);
            let cause = format!("device {device} has {kernels} with no record of tensors; the first is {name}");
            self.reader.find(&NO_TENSORS, host, "tensor_info", cause);
        }
    }

    fn counters(&self) {
        let (site, device) = (self.site, self.device);
        let kernels = device.tasks.iter().enumerate().filter(|(_, task)| device.is_counted(task));
        let expect_stream = |source: &str| {
            let shortfall = Shortfall::at_end(kernels.clone().map(|(_, task)| (task.start, site.folder.has(source))));
            if let Some(shortfall) = shortfall {
                self.report_shortfall(
                    site,
                    source,
                    &shortfall,
                    ["kernel, and it was switched on", "kernels, and it was switched on"],
                );
            }
        };
        if site.sample.is_on("l2CacheTaskProfiling") && !site.folder.has("socpmu") {
            expect_stream("l2_cache");
        }
        if device.counters.meters().is_some() {
            let records =
                kernels.clone().map(|(place, task)| (task.start, device.counters.readings(place).next().is_some()));
            if let Some(shortfall) = Shortfall::at_end(records).filter(Shortfall::is_loss) {
                self.report_shortfall(site, counters::source(site), &shortfall, ["kernel", "kernels"]);
            }
        } else if site.setting(Setting::Counters) == Some(true) && site.chip_is_known {
            expect_stream(counters::source(site));
        }
    }

    /// A trace point is a task whose only effect is a record in `ts_track`.
    fn trace_points(&self) {
        let Some(trace_point) = self.reader.strings.find("PROFILER_TRACE_EX") else { return };
        let last_record = self.device.firmware.points.last().map(|point| point.time);
        let tasks = self.device.tasks.iter().filter(|task| self.device.launch(task).host_type == Some(trace_point));
        let records = tasks.map(|task| (task.start, last_record.is_some_and(|last| task.start <= last)));
        let is_lost = |shortfall: &Shortfall| match self.site.folder.has("ts_track") {
            true => shortfall.is_loss() && !shortfall.is_everything(),
            false => true,
        };
        if let Some(shortfall) = Shortfall::at_end(records).filter(is_lost) {
            self.report_shortfall(self.site, "ts_track", &shortfall, ["trace point", "trace points"]);
        }
    }

    fn host_markers(&self, host: &Site) {
        let marks = self.device.firmware.points.iter().filter(|point| [MARK_TAG, RANGE_TAG].contains(&point.tag));
        if let Some(shortfall) = Shortfall::at_end(marks.map(|point| (point.time, host.folder.has("msproftx")))) {
            self.report_shortfall(host, "msproftx", &shortfall, ["marker", "markers"]);
        }
    }
}
