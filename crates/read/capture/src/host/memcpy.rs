//! The size and direction of asynchronous copies.

use std::num::NonZeroU32;

use npuprof_format::Ticks;
use npuprof_format::host::{Compact, MemcpyInfo};
use rustc_hash::FxHashMap;

use crate::{Reader, Site};

/// The runtime's name for the task of a copy.
pub const MEMCPY: &str = "MEMCPY_ASYNC";

/// In order of number.
pub const DIRECTIONS: [&str; 8] = [
    "host to host",
    "host to device",
    "device to host",
    "device to device",
    "managed memory",
    "addr device to device",
    "host to device ex",
    "device to host ex",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyId(NonZeroU32);

/// What one task copies.
#[derive(Clone, Copy, Debug)]
pub struct Memcpy {
    pub bytes: u64,
    /// A place in [`DIRECTIONS`], or [`Memcpy::OTHER`].
    pub direction: u16,
}

impl Memcpy {
    pub const OTHER: u16 = u16::MAX;
    pub const UNKNOWN: Self = Self { bytes: 0, direction: Self::OTHER };

    pub fn direction_name(&self) -> &'static str {
        DIRECTIONS.get(usize::from(self.direction)).unwrap_or(&"other")
    }
}

#[derive(Default)]
pub struct Copies {
    /// By thread and ticks: what is left of each call's copy, and the most that one task takes.
    calls: FxHashMap<(u32, Ticks), (Memcpy, u64)>,
    tasks: Vec<Memcpy>,
}

impl Copies {
    pub(super) fn read(reader: &Reader, site: &Site) -> Self {
        let calls = reader.records(site, "memcpy_info", |record: &Compact| {
            let info: &MemcpyInfo = record.body();
            let direction = Some(info.direction.get()).filter(|&number| usize::from(number) < DIRECTIONS.len());
            let whole = Memcpy { bytes: info.bytes.get(), direction: direction.unwrap_or(Memcpy::OTHER) };
            Some(((record.header.thread.get(), record.header.ticks), (whole, info.most_per_task.get())))
        });
        Self { calls: calls.into_iter().collect(), tasks: Vec::new() }
    }

    /// The part of a copy that the next task with this stamp moves. `None` if sizes were not collected at all.
    pub(super) fn next(&mut self, thread: u32, ticks: Ticks) -> Option<CopyId> {
        if self.calls.is_empty() {
            return None;
        }
        self.tasks.push(match self.calls.get_mut(&(thread, ticks)) {
            Some((left, most)) if left.bytes > 0 => {
                let bytes = if *most == 0 { left.bytes } else { left.bytes.min(*most) };
                left.bytes -= bytes;
                Memcpy { bytes, ..*left }
            }
            _ => Memcpy::UNKNOWN,
        });
        NonZeroU32::new(self.tasks.len() as u32).map(CopyId)
    }

    pub fn get(&self, id: CopyId) -> Memcpy {
        self.tasks[id.0.get() as usize - 1]
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }
}
