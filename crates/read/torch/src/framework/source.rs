//! Reads the files in `FRAMEWORK/`. All reading goes through here, so that every flaw reaches the profile's health.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use npuprof_base::{LargeVec, Nanos, Sym};
use npuprof_capture::{Clock, Code, Reader};
use npuprof_format::Ticks;
use npuprof_format::torch::{Block, Blocks, Head};
use rayon::prelude::*;

const UNKNOWN_LAYOUT: Code = Code::loss(
    "unknown-framework-layout",
    "the other files were used; npuprof reads torch_npu 2.1.0.post8 (release 6.0.RC3) and later",
);

pub(crate) struct FrameworkFiles<'a> {
    pub folder: PathBuf,
    pub reader: &'a Reader,
    pub clock: Clock,
}

/// The values of the blocks so far. Joining them as they come lets the next block reuse the memory of the last.
struct Gathered<T: Copy> {
    values: LargeVec<T>,
    /// The place of the block whose turn it is, and the later ones that are done.
    next: usize,
    early: BTreeMap<usize, LargeVec<T>>,
}

impl<T: Copy> Gathered<T> {
    fn add(&mut self, place: usize, values: LargeVec<T>) {
        self.early.insert(place, values);
        while let Some(values) = self.early.remove(&self.next) {
            self.values.extend_from_slice(&values);
            self.next += 1;
        }
    }
}

impl FrameworkFiles<'_> {
    pub fn path<H: Head>(&self) -> PathBuf {
        self.folder.join(H::FILE)
    }

    /// What `each` makes of the blocks of a file, in order. One thread reads while the others decode.
    pub fn decode<H: Head, T: Copy + Send>(&self, each: impl Fn(&Block<H>, &mut LargeVec<T>) + Sync) -> LargeVec<T> {
        let (path, health) = (self.path::<H>(), &self.reader.health);
        if path.symlink_metadata().is_err() {
            return LargeVec::new();
        }
        let mut blocks = Blocks::<H>::open(&path);
        let gathered = Mutex::new(Gathered { values: LargeVec::new(), next: 0, early: BTreeMap::new() });
        let decode = |(place, block): (usize, Block<H>)| {
            let mut values = LargeVec::with_capacity(block.count);
            each(&block, &mut values);
            gathered.lock().unwrap_or_else(PoisonError::into_inner).add(place, values);
            block.count as u64
        };
        let wanted = blocks.by_ref().take_while(|_| !self.reader.progress.is_cancelled());
        let records: u64 = wanted.enumerate().par_bridge().map(decode).sum();
        health.read(&self.folder, H::FILE, H::FILE, blocks.bytes(), records);
        for flaw in &blocks.flaws {
            npuprof_capture::report_flaw(health, flaw);
        }
        if records == 0 && blocks.bytes() > 4096 {
            health.find(&UNKNOWN_LAYOUT, &path, "none of its records has a known layout");
        }
        let mut values = gathered.into_inner().unwrap_or_else(PoisonError::into_inner).values;
        values.shrink_to_fit();
        values
    }

    /// The first record of a file.
    pub fn first<H: Head>(&self) -> Option<H> {
        Blocks::<H>::open(&self.path::<H>()).find_map(|block| Some(block.records().next()?.0))
    }

    /// Counts records that were read and not used.
    pub fn skip<H: Head>(&self, reason: &str, records: usize) {
        self.reader.health.skip(&self.folder, H::FILE, reason, records as u64);
    }

    #[inline]
    pub fn time(&self, ticks: Ticks) -> Nanos {
        self.clock.time(ticks)
    }

    pub fn text(&self, bytes: &[u8]) -> Sym {
        self.reader.strings.intern(&String::from_utf8_lossy(bytes))
    }
}
