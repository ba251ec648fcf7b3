//! Which of a trace's devices a row is about. Old tables name none, and PyTorch numbers only the visible ones.

use std::path::Path;

use npuprof_model::Trace;

use crate::sheet::{Column, Header};

pub fn column(header: &Header) -> Option<Column> {
    header.column(&["deviceid", "devicetype", "device"])
}

pub fn of_folder(folder: &Path) -> Option<u16> {
    folder.file_name()?.to_str()?.strip_prefix("device_")?.parse().ok()
}

/// Turns the ids that one table states into those of the trace.
pub struct DeviceIds {
    /// The device of every row, where the table and the trace have one each.
    only: Option<u16>,
    unnamed: u16,
}

impl DeviceIds {
    pub fn new(trace: &Trace, stated: impl IntoIterator<Item = Option<u16>>, usual: u16) -> Self {
        let mut stated = stated.into_iter().flatten();
        let names_one = stated.next().is_none_or(|first| stated.all(|id| id == first));
        let mut busy = trace.devices.iter().filter(|device| device.work().next().is_some()).map(|device| device.id);
        let (first, second) = (busy.next(), busy.next());
        Self { only: first.filter(|_| names_one && second.is_none()), unnamed: first.unwrap_or(usual) }
    }

    pub fn of(&self, stated: Option<u16>) -> u16 {
        self.only.or(stated).unwrap_or(self.unnamed)
    }
}
