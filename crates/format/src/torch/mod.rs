//! The files in `FRAMEWORK/`, as torch_npu has written them since its release 6.0.RC3 (2.1.0.post8).
//!
//! Most records are tagged: a [`Tag`], a head of fixed size, then text fields that each have a tag of their own.
//! Release 6.0.RC3 has the same heads, but it tags the records of every file with 1 and numbers the first six kinds of
//! field one higher. [`Fields`] gives today's numbers for both.

mod blocks;
mod mindspore;

use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

pub use self::blocks::{Block, Blocks};
pub use self::mindspore::HostRange;
use crate::{I64, Ticks, U16, U32, U64, layouts};

pub const FOLDER: &str = "FRAMEWORK";

/// A profile's `profiler_info.json`, or its `profiler_info_RANK.json`.
pub fn info_file(folder: &Path) -> Option<PathBuf> {
    let is_info = |name: &str| {
        let rank = name.strip_prefix("profiler_info").and_then(|rest| rest.strip_suffix(".json"));
        rank.is_some_and(|rank| rank.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()))
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_str().is_some_and(is_info)).map(|entry| entry.path()).min()
}

/// Whether a folder has the files or the name that torch_npu's profiler gives it.
pub fn is_profile_folder(folder: &Path) -> bool {
    let is_named_like_one = || folder.canonicalize().is_ok_and(|path| path.to_string_lossy().ends_with("_ascend_pt"));
    folder.join(FOLDER).is_dir() || info_file(folder).is_some() || is_named_like_one()
}

layouts! {
    pub struct Tag {
        pub kind: U16,
        /// The bytes that follow.
        pub length: U32,
    }

    /// One run of an operator, written when it ends. Times are the host's ticks.
    pub struct OpRange {
        pub start: Ticks,
        pub end: Ticks,
        /// Autograd's number, which a backward operator shares with its forward one; -1 for none.
        pub sequence: I64,
        pub process: U64,
        pub thread: U64,
        pub end_thread: U64,
        /// PyTorch's own number for the thread of the forward operator; 0 unless this is a backward one.
        pub forward_thread: U64,
        pub scope: u8,
        pub is_async: u8,
    }

    /// One edge of putting a task into the task queue, or of taking it out and launching it.
    pub struct QueueMark {
        pub time: Ticks,
        pub edge: U64,
        /// Equal for a task's enqueue and dequeue.
        pub correlation: U64,
        pub thread: U64,
        pub process: U64,
    }

    /// An allocator's action, and its totals in bytes afterwards.
    pub struct MemoryUsage {
        pub address: I64,
        pub time: Ticks,
        /// Negative when memory is given back.
        pub size: I64,
        pub allocated: I64,
        pub reserved: I64,
        pub active: I64,
        pub stream: I64,
        pub device_type: i8,
        pub device: i8,
        /// 1 for the workspace allocator. Records from before release 7.1.0 lack this byte.
        pub component: u8,
        pub action: u8,
        /// 0 for torch_npu's own allocator.
        pub allocator: u8,
        pub thread: U64,
        pub process: U64,
    }

    /// The interpreter enters or leaves a function.
    pub struct PythonEvent {
        pub time: Ticks,
        pub thread: U64,
        pub process: U64,
        pub key: U64,
        pub edge: u8,
    }

    /// Its one field is the name of the function that has this key.
    pub struct PythonName {
        pub key: U64,
    }

    /// A run of Python's garbage collector.
    pub struct Collection {
        pub process: U64,
        pub start: Ticks,
        pub end: Ticks,
    }
}

/// The kinds of text field.
pub mod field {
    /// The only field of a queue mark or a Python name.
    pub const LABEL: u16 = 1;
    pub const NAME: u16 = 2;
    pub const INPUT_TYPES: u16 = 3;
    pub const INPUT_SHAPES: u16 = 4;
    pub const STACK: u16 = 8;
    pub const MODULES: u16 = 9;
    pub const FLOPS: u16 = 10;
}

impl QueueMark {
    pub const ENQUEUE_START: u64 = 0;
    pub const ENQUEUE_END: u64 = 1;
    pub const DEQUEUE_START: u64 = 2;
    pub const DEQUEUE_END: u64 = 3;
}

impl MemoryUsage {
    pub const NPU: i8 = 20;
    pub const ALLOCATE: u8 = 0;
    pub const FREE: u8 = 1;
    /// The block is no longer in use on any stream.
    pub const FREE_BLOCK: u8 = 2;
}

impl PythonEvent {
    pub const CALL: u8 = 0;
    pub const RETURN: u8 = 1;
    pub const C_CALL: u8 = 2;
    pub const C_RETURN: u8 = 3;
}

impl PythonName {
    /// It stands between the class and the address of an `nn.Module`.
    pub const MODULE_SEPARATOR: &str = "######";
}

/// The fixed part of the records of one file.
pub trait Head: FromBytes + IntoBytes + KnownLayout + Immutable + Unaligned + Sized + Send {
    const FILE: &'static str;
    /// The kind in each record's tag, if records have one.
    const KIND: Option<u16>;

    /// The text field that every record begins with, if there is one.
    const FIRST_FIELD: Option<u16> = None;

    /// Whether these bytes can be a head at all.
    fn is_plausible(&self) -> bool;

    /// Parts a record's body into its head and its fields.
    fn split(body: &[u8]) -> Option<(Self, &[u8])> {
        Self::read_from_prefix(body).ok()
    }

    /// Appends a whole record.
    fn encode(&self, fields: &[(u16, &str)], out: &mut Vec<u8>) {
        let tag = |kind: u16, length: usize| Tag { kind: kind.into(), length: (length as u32).into() };
        if let Some(kind) = Self::KIND {
            let tail: usize = fields.iter().map(|(_, text)| size_of::<Tag>() + text.len()).sum();
            out.extend_from_slice(tag(kind, size_of::<Self>() + tail).as_bytes());
        }
        out.extend_from_slice(self.as_bytes());
        for &(kind, text) in fields {
            out.extend_from_slice(tag(kind, text.len()).as_bytes());
            out.extend_from_slice(text.as_bytes());
        }
    }
}

fn is_process(id: U64) -> bool {
    (1..1 << 31).contains(&id.get())
}

impl Head for OpRange {
    const FILE: &'static str = "torch.op_range";
    const KIND: Option<u16> = Some(1);
    const FIRST_FIELD: Option<u16> = Some(field::NAME);

    fn is_plausible(&self) -> bool {
        is_process(self.process) && self.is_async <= 1
    }
}

impl Head for QueueMark {
    const FILE: &'static str = "torch.op_mark";
    const KIND: Option<u16> = Some(2);
    const FIRST_FIELD: Option<u16> = Some(field::LABEL);

    fn is_plausible(&self) -> bool {
        is_process(self.process) && self.edge.get() <= Self::DEQUEUE_END
    }
}

impl Head for MemoryUsage {
    const FILE: &'static str = "torch.memory_usage";
    const KIND: Option<u16> = Some(3);

    fn is_plausible(&self) -> bool {
        is_process(self.process)
    }

    fn split(body: &[u8]) -> Option<(Self, &[u8])> {
        if body.len() + 1 != size_of::<Self>() {
            return Self::read_from_prefix(body).ok();
        }
        let (mut head, gap) = (Self::new_zeroed(), std::mem::offset_of!(Self, component));
        head.as_mut_bytes()[..gap].copy_from_slice(&body[..gap]);
        head.as_mut_bytes()[gap + 1..].copy_from_slice(&body[gap..]);
        Some((head, &[]))
    }
}

impl Head for PythonName {
    const FILE: &'static str = "torch.python_tracer_hash";
    const KIND: Option<u16> = Some(4);
    const FIRST_FIELD: Option<u16> = Some(field::LABEL);

    fn is_plausible(&self) -> bool {
        true
    }
}

impl Head for PythonEvent {
    const FILE: &'static str = "torch.python_tracer_func";
    const KIND: Option<u16> = None;

    fn is_plausible(&self) -> bool {
        is_process(self.process) && is_process(self.thread) && self.edge <= Self::C_RETURN
    }
}

impl Head for Collection {
    const FILE: &'static str = "torch.gc_record";
    const KIND: Option<u16> = None;

    fn is_plausible(&self) -> bool {
        is_process(self.process) && self.start <= self.end
    }
}

/// The text fields of a record, each with its kind.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    bytes: &'a [u8],
    has_older_numbers: bool,
}

impl<'a> Fields<'a> {
    /// The last kind whose number was one higher in release 6.0.RC3, by that release's number.
    const LAST_RENUMBERED: u16 = 6;

    /// The kind of the first field tells the numbering. `None` if it fits neither, so that the layout is unknown.
    #[inline]
    fn of<H: Head>(bytes: &'a [u8]) -> Option<Self> {
        let Some(expected) = H::FIRST_FIELD else { return Some(Self { bytes, has_older_numbers: false }) };
        let first = Tag::ref_from_prefix(bytes).ok()?.0.kind.get();
        let has_older_numbers = first == expected + 1;
        (first == expected || has_older_numbers).then_some(Self { bytes, has_older_numbers })
    }

    pub fn get(mut self, kind: u16) -> Option<&'a [u8]> {
        self.find_map(|(candidate, text)| (candidate == kind).then_some(text))
    }

    /// Whether the fields end exactly where the record does.
    fn fill_record(mut self) -> bool {
        self.by_ref().for_each(drop);
        self.bytes.is_empty()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u16, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (tag, rest) = Tag::ref_from_prefix(self.bytes).ok()?;
        let (text, rest) = rest.split_at_checked(tag.length.get() as usize)?;
        self.bytes = rest;
        let kind = tag.kind.get();
        let is_renumbered = self.has_older_numbers && kind <= Self::LAST_RENUMBERED;
        Some((kind.saturating_sub(is_renumbered.into()), text))
    }
}
