//! The two dictionaries by which host records name things.

use std::collections::BTreeMap;

use npuprof_format::host::level::{ACL, HCCL, MARKER, NODE, RUNTIME};
use rustc_hash::FxHashMap;

/// Types whose numbers readers rely on.
const FIXED_TYPES: &[(u16, u32, &str)] = &[
    (MARKER, 0, "msproftx"),
    (ACL, 196_640, "aclrtRecordEvent"),
    (ACL, 196_662, "aclrtMemcpyAsync"),
    (ACL, 196_675, "aclrtSynchronizeStream"),
    (ACL, 196_678, "aclrtStreamWaitEvent"),
    (ACL, 196_800, "aclrtLaunchKernelWithHostArgs"),
    (NODE, 0, "node_basic_info"),
    (NODE, 1, "tensor_info"),
    (NODE, 2, "fusion_op_info"),
    (NODE, 4, "context_id_info"),
    (NODE, 5, "launch"),
    (NODE, 6, "task_memory_info"),
    (NODE, 9, "node_attr_info"),
    (NODE, 10, "hccl_op_info"),
    (NODE, 11, "static_op_mem"),
    (NODE, 65_542, "step_info"),
    (HCCL, 0, "hccl_info"),
    (HCCL, 4, "context_id_info"),
    (HCCL, 65_537, "master"),
    (HCCL, 65_538, "slave"),
    (RUNTIME, 801, "memcpy_info"),
    (RUNTIME, 802, "task_track"),
    (RUNTIME, 803, "capture_stream_info"),
    (RUNTIME, 804, "expand_stream_spec"),
    (RUNTIME, 805, "capture_op_info"),
    (RUNTIME, 1103, "MemcpyAsync"),
];

/// Where CANN begins to number the `aclnn` calls that it meets.
const FIRST_FREE_TYPE: u32 = 0x5_0000;

pub(crate) struct Dictionaries {
    hashes: FxHashMap<String, u64>,
    types: BTreeMap<u16, FxHashMap<String, u32>>,
}

impl Dictionaries {
    pub fn new() -> Self {
        let mut dictionaries = Self { hashes: FxHashMap::default(), types: BTreeMap::new() };
        for &(level, number, name) in FIXED_TYPES {
            dictionaries.define(level, number, name);
        }
        dictionaries
    }

    pub fn hash(&mut self, text: &str) -> u64 {
        if let Some(&hash) = self.hashes.get(text) {
            return hash;
        }
        let half =
            |factor: u32| text.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(factor).wrapping_add(byte.into()));
        let hash = u64::from(half(29)) << 32 | u64::from(half(131));
        self.hashes.insert(text.into(), hash);
        hash
    }

    pub fn define(&mut self, level: u16, number: u32, name: &str) {
        let types = self.types.entry(level).or_default();
        if types.get(name) != Some(&number) {
            types.insert(name.into(), number);
        }
    }

    pub fn kind(&mut self, level: u16, name: &str) -> u32 {
        let types = self.types.entry(level).or_default();
        types.get(name).copied().unwrap_or_else(|| {
            let number = FIRST_FREE_TYPE + types.len() as u32;
            types.insert(name.into(), number);
            number
        })
    }

    pub fn hash_text(&self) -> String {
        sorted(self.hashes.iter().filter(|(_, hash)| **hash != 0).map(|(text, hash)| format!("{hash}:{text}\n")))
    }

    pub fn type_text(&self) -> String {
        let levels = self.types.iter();
        sorted(levels.flat_map(|(level, all)| all.iter().map(move |(name, kind)| format!("{level}_{kind}:{name}\n"))))
    }
}

fn sorted(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines.concat()
}
