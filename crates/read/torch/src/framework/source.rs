//! Reads the files in `FRAMEWORK/`. All reading goes through here, so that every flaw reaches the profile's health.

use std::path::PathBuf;

use npuprof_base::{LargeVec, Nanos, Sym};
use npuprof_capture::{Clock, Code, Profile};
use npuprof_format::Ticks;
use npuprof_format::torch::{Block, Blocks, Head};
use rayon::prelude::*;

const UNKNOWN_LAYOUT: Code = Code::loss(
    "unknown-framework-layout",
    "the other files were used; npuprof reads torch_npu 2.1.0.post8 (release 6.0.RC3) and later",
);

pub(crate) struct FrameworkFiles<'a> {
    pub folder: PathBuf,
    pub profile: &'a Profile,
    pub clock: Clock,
}

impl FrameworkFiles<'_> {
    pub fn path<H: Head>(&self) -> PathBuf {
        self.folder.join(H::FILE)
    }

    /// What `each` makes of the blocks of a file, in order. One thread reads while the others decode.
    pub fn decode<H: Head, T: Copy + Send>(&self, each: impl Fn(&Block<H>, &mut LargeVec<T>) + Sync) -> LargeVec<T> {
        let (path, health) = (self.path::<H>(), &self.profile.health);
        if path.symlink_metadata().is_err() {
            return LargeVec::new();
        }
        let mut blocks = Blocks::<H>::open(&path);
        let decode = |(place, block): (usize, Block<H>)| {
            let mut values = LargeVec::with_capacity(block.count);
            each(&block, &mut values);
            values.shrink_to_fit();
            (place, block.count as u64, values)
        };
        let wanted = blocks.by_ref().take_while(|_| !self.profile.reader.progress.is_cancelled());
        let mut parts: Vec<_> = wanted.enumerate().par_bridge().map(decode).collect();
        parts.sort_unstable_by_key(|part| part.0);
        let records = parts.iter().map(|part| part.1).sum();
        health.read(&self.folder, H::FILE, H::FILE, blocks.bytes(), records);
        for flaw in &blocks.flaws {
            npuprof_capture::report_flaw(health, flaw);
        }
        if records == 0 && blocks.bytes() > 4096 {
            health.find(&UNKNOWN_LAYOUT, &path, "none of its records has a known layout");
        }
        let mut values = LargeVec::with_capacity(parts.iter().map(|part| part.2.len()).sum());
        parts.into_iter().for_each(|part| values.extend_from_slice(&part.2));
        values
    }

    /// The first record of a file.
    pub fn first<H: Head>(&self) -> Option<H> {
        Blocks::<H>::open(&self.path::<H>()).find_map(|block| Some(block.records().next()?.0))
    }

    /// Counts records that were read and not used.
    pub fn skip<H: Head>(&self, reason: &str, records: usize) {
        self.profile.health.skip(&self.folder, H::FILE, reason, records as u64);
    }

    #[inline]
    pub fn time(&self, ticks: Ticks) -> Nanos {
        self.clock.time(ticks)
    }

    pub fn text(&self, bytes: &[u8]) -> Sym {
        self.profile.strings.intern(&String::from_utf8_lossy(bytes))
    }
}
