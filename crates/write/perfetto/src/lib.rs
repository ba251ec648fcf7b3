//! Writes timeline lanes as a native Perfetto trace.
//!
//! Perfetto drops slices that overlap without nesting, and hangs arrows on slices. So each process is first laid out
//! from its times alone (`layout`, `flows`), and then its events are asked for again and encoded (`packets`).

#![forbid(unsafe_code)]

mod flows;
mod lanes;
mod layout;
mod packets;
mod wire;

use std::fs::File;
use std::io;

use npuprof_base::{Progress, Strings};
use npuprof_sink::{Lane, write_in_order};

pub use crate::lanes::lanes;
use crate::layout::Layout;

/// Perfetto wants a compressed packet to stay under 512 KB.
const EVENTS_PER_PACKET: usize = 4096;

/// A trace of one rank or many. Times are nanoseconds since the epoch, so ranks share one time line.
pub struct TraceFile {
    file: File,
    bytes: u64,
    /// The ids that processes and arrows have taken so far.
    processes: u32,
    arrows: u64,
}

impl TraceFile {
    pub fn new(file: File) -> Self {
        Self { file, bytes: 0, processes: 0, arrows: 0 }
    }

    /// Appends the lanes of one rank. `prefix` goes before the name of each of its processes.
    pub fn add(&mut self, prefix: &str, lanes: &[Lane], strings: &Strings, progress: &Progress) -> io::Result<()> {
        let mut by_process = Vec::<Vec<&Lane>>::new();
        for lane in lanes {
            match by_process.iter_mut().find(|group| group[0].process.id == lane.process.id) {
                Some(group) => group.push(lane),
                None => by_process.push(vec![lane]),
            }
        }
        by_process.sort_by_key(|group| group[0].process.sort_index);
        let mut layouts: Vec<_> =
            by_process.into_iter().zip(self.processes + 1..).map(|(lanes, id)| Layout::new(id, lanes)).collect();
        self.processes += layouts.len() as u32;
        self.arrows = flows::connect(&mut layouts, self.arrows);
        let mut chunks = Vec::new();
        for layout in &layouts {
            chunks.push((layout, None));
            chunks.extend((0..layout.events.len()).step_by(EVENTS_PER_PACKET).map(|first| (layout, Some(first))));
        }
        self.bytes = write_in_order(&self.file, self.bytes, &chunks, progress, |&(layout, first), out| match first {
            None => packets::tracks(out, layout, prefix),
            Some(first) => {
                packets::events(out, layout, first..layout.events.len().min(first + EVENTS_PER_PACKET), strings)
            }
        })?;
        Ok(())
    }
}
