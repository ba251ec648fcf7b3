//! One capture, read and linked.

use std::any::Any;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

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
use crate::{Device, Host, Launch, Operator, Reader, Site, Task, comm, completeness, counters, graph};

#[derive(Clone, Default)]
pub struct LoadOptions {
    pub iterations: Option<graph::Selection>,
    /// Findings name files by their path below this folder, which by default is the capture's.
    pub root: Option<PathBuf>,
    pub progress: Progress,
}

/// It dereferences to its [`Reader`], for the session, the strings, the health and the sources not yet read.
pub struct Profile {
    reader: Reader,
    pub host: Host,
    /// One for each of the session's devices, in the same order.
    pub devices: Vec<Device>,
    pub markers: Markers,
    /// The samples of the system, once they are decoded. Only `npuprof-system`, a crate above this one, knows their type.
    pub system: OnceLock<Box<dyn Any + Send + Sync>>,
    ffts_plus: Sym,
}

impl Deref for Profile {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl Profile {
    pub fn load(path: &Path, options: &LoadOptions) -> Result<Self, Error> {
        Self::read(Capture::open(path)?, options)
    }

    pub fn read(capture: Capture, options: &LoadOptions) -> Result<Self, Error> {
        let root = options.root.clone().unwrap_or_else(|| capture.path.clone());
        let mut reader = Reader::open(capture, &root, &options.progress);
        reader.read_names();
        let (session, has_wide_streams) = (&reader.session, host::has_wide_streams(&reader));
        let ((mut host, mut submitted), logs): (_, Vec<_>) = rayon::join(
            || session.host.as_ref().map(|site| Host::read(&reader, site)).unwrap_or_default(),
            || session.devices.par_iter().map(|site| DeviceLog::read(&reader, site, has_wide_streams)).collect(),
        );
        let theirs: Vec<_> =
            session.devices.iter().map(|site| submitted.remove(&site.id()).unwrap_or_default()).collect();
        completeness::check_capture(&reader, &submitted);
        let link = |(site, log, submitted)| {
            let (mut device, unmatched) = device::link(&reader, site, log, submitted);
            (device.graph, device.counters) = rayon::join(
                || graph::DeviceRecords::read(&reader, site, &host, &device),
                || counters::Counters::read(&reader, site, &host, &device),
            );
            device.holes = completeness::check_device(&reader, site, &host, &device, &unmatched);
            device
        };
        let mut devices: Vec<_> = (&session.devices, logs, theirs).into_par_iter().map(link).collect();
        if let Some(selection) = &options.iterations {
            selection.apply(&reader, &mut host, &mut devices)?;
        }
        (&session.devices, &mut devices).into_par_iter().for_each(|(site, device)| {
            comm::add(&reader, site, &host, device);
        });
        devices.iter_mut().fold(0, |earlier, device| {
            device.earlier_launches = earlier;
            earlier + device.launches.len() as u64
        });
        let markers = Markers::read(&reader, &devices);
        reader.report_unknown_names();
        options.progress.check().map_err(|_| Error::Interrupted)?;
        Ok(Self {
            ffts_plus: reader.strings.intern("FFTS_PLUS"),
            reader,
            host,
            devices,
            markers,
            system: OnceLock::new(),
        })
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

    /// What the outputs link a launch to its call by. It is -1 if the host reported nothing.
    #[inline]
    pub fn connection_id(&self, launch: &Launch) -> i64 {
        match (launch.call, launch.host_type) {
            (Some(call), _) => call.index() as i64,
            (None, Some(_)) => self.host.calls.len() as i64,
            (None, None) => -1,
        }
    }

    /// Tells the calls that record an event or wait for one.
    pub fn event_calls(&self) -> impl Fn(&CallKind) -> bool + use<> {
        let names = ["aclrtRecordEvent", "aclrtStreamWaitEvent"].map(|name| self.strings.find(name));
        move |kind| kind.level == level::ACL && names.contains(&Some(kind.name))
    }

    /// Gives the call that asked for a kernel, a copy or an event. Other launches have none.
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

    /// The operator of a task that has a row in the operator tables.
    #[inline]
    pub fn kernel(&self, device: &Device, task: &Task) -> Option<&Operator> {
        self.operator(device.launch(task)).filter(|operator| !operator.is_auxiliary)
    }
}
