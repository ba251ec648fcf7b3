//! One capture, read and linked.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use npuprof_base::Error;
use npuprof_base::{Nanos, Progress, Sym};
use npuprof_format::host::level;
use npuprof_format::layout::Capture;
use rayon::prelude::*;

use crate::device::overlap::Overlap;
use crate::device::{self, DeviceLog};
use crate::host::memcpy::MEMCPY;
use crate::host::{self, CallId, CallKind};
use crate::markers::Markers;
use crate::{
    Device, Health, Host, Launch, Operator, Reader, Session, Site, Strings, Task, comm, completeness, counters, graph,
};

#[derive(Clone, Default)]
pub struct LoadOptions {
    pub iterations: Option<graph::Selection>,
    /// Findings name files by their path below this folder, which by default is the capture's.
    pub root: Option<PathBuf>,
    pub progress: Progress,
}

pub struct Profile {
    /// The capture's folder.
    pub path: PathBuf,
    pub session: Arc<Session>,
    pub strings: Strings,
    pub health: Health,
    /// For the sources that are decoded only when they are needed. It shares the session, strings and health.
    pub reader: Reader,
    pub host: Host,
    /// One for each of the session's devices, in the same order.
    pub devices: Vec<Device>,
    pub markers: Markers,
    /// The samples of the system, once they are decoded. Only `npuprof-system`, a crate above this one, knows their
    /// type.
    pub system: OnceLock<Box<dyn Any + Send + Sync>>,
    ffts_plus: Sym,
}

impl Profile {
    pub fn load(path: &Path, options: &LoadOptions) -> Result<Self, Error> {
        Self::read(Capture::open(path)?, options)
    }

    pub fn read(capture: Capture, options: &LoadOptions) -> Result<Self, Error> {
        let root = options.root.clone().unwrap_or_else(|| capture.path.clone());
        Self::decode(Reader::open(capture, &root, &options.progress), options, |_| ()).map(|(profile, ())| profile)
    }

    /// Decodes and links the streams of a capture whose metadata has been read.
    ///
    /// Linking has stages for one thread. The others can meanwhile run `beside`.
    pub fn decode<T: Send>(
        mut reader: Reader,
        options: &LoadOptions,
        beside: impl FnOnce(&Reader) -> T + Send,
    ) -> Result<(Self, T), Error> {
        reader.read_names();
        let (linked, besides) = rayon::join(|| read_and_link(&reader, options), || beside(&reader));
        let (host, devices, markers) = linked?;
        options.progress.check().map_err(|_| Error::Interrupted)?;
        let profile = Self {
            ffts_plus: reader.strings.intern("FFTS_PLUS"),
            path: reader.path.clone(),
            session: reader.session.clone(),
            strings: reader.strings.clone(),
            health: reader.health.clone(),
            reader,
            host,
            devices,
            markers,
            system: OnceLock::new(),
        };
        Ok((profile, besides))
    }

    /// Each device with its folder and metadata.
    pub fn devices_with_sites(&self) -> impl Iterator<Item = (&Device, &Site)> {
        self.devices.iter().zip(&self.session.devices)
    }

    #[inline]
    pub fn operator(&self, launch: &Launch) -> Option<&Operator> {
        launch.operator.map(|id| self.host.operator(id))
    }

    /// The runtime's name for a task's type, unless only the device can tell it: then use [`Task::device_type`].
    #[inline]
    pub fn host_type(&self, launch: &Launch) -> Option<Sym> {
        launch.host_type.filter(|&name| name != self.ffts_plus)
    }

    /// The connection id, by which the outputs link a launch to its call. It is -1 if the host reported nothing.
    #[inline]
    pub fn connection_id(&self, launch: &Launch) -> i64 {
        match (launch.call, launch.host_type) {
            (Some(call), _) => call.index() as i64,
            (None, Some(_)) => self.host.calls.len() as i64,
            (None, None) => -1,
        }
    }

    /// A test of whether a kind of call records an event or waits for one.
    pub fn event_calls(&self) -> impl Fn(&CallKind) -> bool + use<> {
        let names = ["aclrtRecordEvent", "aclrtStreamWaitEvent"].map(|name| self.strings.find(name));
        move |kind| kind.level == level::ACL && names.contains(&Some(kind.name))
    }

    /// Gives the call that asked for a kernel, a copy or an event. Both an operator's link and the timeline's arrow
    /// follow from it. Other launches have none.
    pub fn causing_calls(&self) -> impl Fn(&Launch) -> Option<CallId> + Send + Sync {
        let (host, is_event, memcpy) = (&self.host, self.event_calls(), Some(self.strings.intern(MEMCPY)));
        move |launch| {
            let is_work = launch.operator.is_some() || launch.host_type == memcpy;
            launch.call.filter(|&call| !launch.is_split && (is_work || is_event(host.kind(host.call(call)))))
        }
    }

    /// Where a device's time went. It is worked out when first asked for.
    pub fn overlap<'a>(&self, device: &'a Device) -> &'a Overlap {
        // Not `get_or_init`: the work uses the thread pool, which may ask again on this very thread.
        device.overlap.get().unwrap_or_else(|| {
            let overlap = Overlap::of(self, device);
            device.overlap.get_or_init(|| overlap)
        })
    }

    /// When the last call or task ended, or else when the collection began.
    pub fn last_event(&self) -> Nanos {
        let tasks = self.devices.iter().flat_map(|device| &device.tasks).map(|task| task.end);
        tasks.chain(self.host.calls.iter().map(|call| call.end)).fold(self.session.start, Nanos::max)
    }

    /// Whether the runs of a launch count as computing time, and not as communication or as neither.
    #[inline]
    pub fn computes(&self, device: &Device, launch: &Launch) -> bool {
        self.operator(launch).is_some_and(|operator| !operator.communicates)
            && !device.comm.owns_stream(launch.key.stream)
    }

    /// The operator of a task that has a row in the operator tables.
    #[inline]
    pub fn kernel(&self, device: &Device, task: &Task) -> Option<&Operator> {
        self.operator(device.launch(task)).filter(|operator| !operator.is_auxiliary)
    }
}

fn read_and_link(reader: &Reader, options: &LoadOptions) -> Result<(Host, Vec<Device>, Markers), Error> {
    let (session, has_wide_streams) = (&reader.session, host::has_wide_streams(reader));
    let ((mut host, mut submitted), logs): (_, Vec<_>) = rayon::join(
        || session.host.as_ref().map(|site| Host::read(reader, site)).unwrap_or_default(),
        || session.devices.par_iter().map(|site| DeviceLog::read(reader, site, has_wide_streams)).collect(),
    );
    let theirs: Vec<_> = session.devices.iter().map(|site| submitted.remove(&site.id()).unwrap_or_default()).collect();
    completeness::check_capture(reader, &submitted);
    let link = |(site, log, submitted)| {
        let (mut device, unmatched) = device::link(reader, site, log, submitted);
        (device.graph, device.counters) = rayon::join(
            || graph::DeviceRecords::read(reader, site, &host, &device),
            || counters::Counters::read(reader, site, &host, &device),
        );
        device.holes = completeness::check_device(reader, site, &host, &device, &unmatched);
        device
    };
    let mut devices: Vec<_> = (&session.devices, logs, theirs).into_par_iter().map(link).collect();
    if let Some(selection) = &options.iterations {
        selection.apply(reader, &mut host, &mut devices)?;
    }
    (&session.devices, &mut devices).into_par_iter().for_each(|(site, device)| {
        comm::add(reader, site, &host, device);
    });
    devices.iter_mut().fold(0, |earlier, device| {
        device.earlier_launches = earlier;
        earlier + device.launches.len() as u64
    });
    let markers = Markers::read(reader, &devices);
    reader.report_unknown_names();
    Ok((host, devices, markers))
}
