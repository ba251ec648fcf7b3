//! From what ran on a device back to the operator that asked for it.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_capture::{CallId, Device, NO_ID, Profile, Ran};
use rayon::prelude::*;

use crate::framework::{Cursor, Framework, OpId};

/// A task or collective, linked to the moment and the operator in which Python asked for it.
#[derive(Clone, Copy, Debug)]
pub struct LinkedWork {
    /// When Python asked for it.
    pub asked: Nanos,
    /// The innermost operator at that moment.
    pub op: Option<OpId>,
    /// Its place in [`Profile::devices`].
    pub device: u16,
    pub ran: Ran,
}

impl LinkedWork {
    pub fn device<'a>(&self, profile: &'a Profile) -> &'a Device {
        &profile.devices[usize::from(self.device)]
    }

    /// When it ran.
    pub fn span(&self, profile: &Profile) -> Interval {
        self.ran.span(self.device(profile))
    }

    /// Whether it is part of a graph, which is launched once and may run long afterwards.
    pub fn is_in_graph(&self, profile: &Profile) -> bool {
        let device = self.device(profile);
        match self.ran {
            Ran::Task(index) => device.launch(&device.tasks[index as usize]).model != NO_ID,
            Ran::Collective(index) => device.comm.collectives[index as usize].model != NO_ID,
        }
    }
}

/// By device: its tasks in order of start, then its collectives.
pub(crate) fn find(profile: &Profile, framework: &Framework) -> Vec<LinkedWork> {
    let (mut links, source_of) = (Vec::new(), profile.causing_calls());
    if framework.ops.all.is_empty() {
        return links;
    }
    for (device, place) in profile.devices.iter().zip(0..) {
        let link = |cursor: &mut Cursor, call: Option<CallId>, ran| {
            let call = profile.host.shown(call?.index())?;
            let origin = framework.origin(cursor, call.thread, call.start)?;
            Some(LinkedWork {
                asked: origin.time,
                op: framework.ops.innermost(origin.thread, origin.time, &mut cursor.op),
                device: place,
                ran,
            })
        };
        let tasks = device.tasks.par_iter().enumerate();
        links.par_extend(
            tasks
                .map_init(Cursor::default, |cursor, (index, task)| {
                    link(cursor, source_of(device.launch(task)), Ran::Task(index as u32))
                })
                .flatten_iter(),
        );
        let (collectives, mut cursor) = (device.comm.collectives.iter().zip(0..), Cursor::default());
        links.extend(
            collectives.filter_map(|(collective, index)| link(&mut cursor, collective.call, Ran::Collective(index))),
        );
    }
    links
}
