//! The dictionaries that give names to the hashes and type numbers in host records.

use std::sync::atomic::{AtomicU64, Ordering};

use npuprof_base::Sym;
use npuprof_format::host::level;
use rustc_hash::FxHashMap;

use crate::{Code, Reader, Site};

const HASHES: &str = "hash_dic";
const TYPES: &str = "type_info_dic";

const NO_DICTIONARY: Code =
    Code::loss("no-dictionary", "numbers stand in for the names; the collector writes its dictionaries when it stops");
const UNKNOWN_HASH: Code = Code::note("unknown-hash", "the number stands in for the name; times and links are right");

/// The types that decide what a record means, for a dictionary that lacks them or was never written. These numbers
/// are the same in every release from CANN 7 on.
const FIXED_TYPES: [(u16, u64, &str); 21] = [
    (level::RUNTIME, 0, "KERNEL_AICORE"),
    (level::RUNTIME, 1, "KERNEL_AICPU"),
    (level::RUNTIME, 2, "EVENT_RECORD"),
    (level::RUNTIME, 3, "EVENT_WAIT"),
    (level::RUNTIME, 5, "MEMCPY_ASYNC"),
    (level::RUNTIME, 13, "MODEL_EXECUTE"),
    (level::RUNTIME, 14, "NOTIFY_WAIT"),
    (level::RUNTIME, 15, "NOTIFY_RECORD"),
    (level::RUNTIME, 27, "DYNAMIC_ENABLE"),
    (level::RUNTIME, 28, "DYNAMIC_DISABLE"),
    (level::RUNTIME, 50, "STARS_COMMON"),
    (level::RUNTIME, 52, "FFTS_PLUS"),
    (level::RUNTIME, 64, "PROFILING_ENABLE"),
    (level::RUNTIME, 65, "PROFILING_DISABLE"),
    (level::RUNTIME, 66, "KERNEL_AIVEC"),
    (level::RUNTIME, 108, "KERNEL_MIX_AIC"),
    (level::RUNTIME, 109, "KERNEL_MIX_AIV"),
    (level::NODE, 5, "launch"),
    (level::NODE, 65_542, "step_info"),
    (level::HCCL, 65_537, "master"),
    (level::HCCL, 65_538, "slave"),
];

#[derive(Default)]
pub struct Names {
    hashes: FxHashMap<u64, Sym>,
    types: FxHashMap<(u16, u64), Sym>,
    /// The greatest hash that was asked for in vain, or 0.
    unknown_hash: AtomicU64,
}

impl Reader {
    /// Reads the dictionaries. Without them every name is a number.
    pub fn read_names(&mut self) {
        let Some(site) = &self.session.host else { return };
        let level_and_type = |key: &str| key.split_once('_').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let hashes = self.dictionary(site, HASHES, |key| key.parse().ok());
        self.names = Names { hashes, types: self.dictionary(site, TYPES, level_and_type), ..Names::default() };
    }

    /// Lines of `key:name`. A line with no key continues the name before it, which held a line break.
    fn dictionary<K: std::hash::Hash + Eq>(
        &self,
        site: &Site,
        source: &str,
        parse_key: impl Fn(&str) -> Option<K>,
    ) -> FxHashMap<K, Sym> {
        let text = self.text(site, source);
        let mut entries = Vec::<(K, String)>::new();
        let mut zeros = 0;
        for line in text.lines() {
            let whole = line.rsplit('\0').next().unwrap_or_default();
            zeros += line.len() - whole.len();
            match (whole.split_once(':').and_then(|(key, name)| Some((parse_key(key)?, name))), entries.last_mut()) {
                (Some((key, name)), _) => entries.push((key, name.into())),
                (None, Some((_, name))) if !whole.is_empty() => name.extend(["\n", whole]),
                (None, _) => {}
            }
        }
        self.garbage(site, source, text.find('\0').unwrap_or(0) as u64, zeros as u64);
        entries.into_iter().map(|(key, name)| (key, self.strings.intern(&name))).collect()
    }

    /// The name behind a hash, if the dictionary has it.
    pub fn known_name(&self, hash: u64) -> Option<Sym> {
        self.names.hashes.get(&hash).copied()
    }

    /// The name behind a hash, or else the number as text.
    pub fn name(&self, hash: u64) -> Sym {
        self.known_name(hash).unwrap_or_else(|| {
            self.names.unknown_hash.fetch_max(hash, Ordering::Relaxed);
            self.number(hash)
        })
    }

    /// The name of a level's type, or else the number as text.
    pub fn type_name(&self, level: u16, kind: u64) -> Sym {
        self.names.types.get(&(level, kind)).copied().unwrap_or_else(|| {
            let fixed = FIXED_TYPES.iter().find(|fixed| (fixed.0, fixed.1) == (level, kind));
            fixed.map_or_else(|| self.number(kind), |(.., name)| self.strings.intern(name))
        })
    }

    /// Whether this release of CANN has a type of record or call.
    pub(crate) fn lists_type(&self, name: &str) -> bool {
        self.strings.find(name).is_some_and(|name| self.names.types.values().any(|&listed| listed == name))
    }

    pub fn number(&self, number: u64) -> Sym {
        self.strings.intern(&number.to_string())
    }

    pub(crate) fn report_unknown_names(&self) {
        let Some(site) = &self.session.host else { return };
        let unknown = self.names.unknown_hash.load(Ordering::Relaxed);
        if self.names.types.is_empty() && (site.folder.has("api_event") || site.folder.has("task_track")) {
            self.find(&NO_DICTIONARY, site, TYPES, "the names of calls are missing");
        }
        if unknown != 0 && self.names.hashes.is_empty() {
            self.find(&NO_DICTIONARY, site, HASHES, "the names of operators are missing");
        } else if unknown != 0 {
            self.find(&UNKNOWN_HASH, site, HASHES, format!("it lacks names that records refer to, such as {unknown}"));
        }
    }
}
