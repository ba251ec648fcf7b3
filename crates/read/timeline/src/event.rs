//! One event of the Trace Event Format, as the texts of the members that are used.

use std::borrow::Cow;
use std::hash::BuildHasher;

use npuprof_base::{LATEST, parse_decimal};
use npuprof_model::{Interval, Nanos};
use rustc_hash::FxBuildHasher;

use crate::scan::{Scanner, Stop, unescape};

/// Declares [`Arg`], each with the keys that it has had in some version.
macro_rules! arguments {
    ($($name:ident = $keys:pat,)*) => {
        /// A member of an event's `args`.
        #[derive(Clone, Copy)]
        pub enum Arg { $($name,)* }

        const ARGS: usize = [$(Arg::$name,)*].len();

        #[inline(always)]
        fn arg_named(key: &[u8]) -> Option<Arg> {
            match key { $($keys => Some(Arg::$name),)* _ => None }
        }
    };
}

arguments! {
    // Metadata
    Name = b"name",
    Labels = b"labels",
    SortIndex = b"sort_index",
    // The framework
    Sequence = b"Sequence number",
    ForwardThread = b"Fwd thread id",
    InputDims = b"Input Dims" | b"Input dims",
    InputTypes = b"Input type",
    ConcreteInputs = b"Concrete Inputs",
    Stack = b"Call stack",
    Flops = b"flops",
    QueueId =  b"correlation_id",
    KinetoId = b"External id" | b"Ev Idx",
    // Calls, and what they launch
    Call = b"connection_id" | b"correlation",
    Level = b"level",
    TaskType = b"Task Type",
    Stream = b"Physic Stream Id" | b"Stream Id" | b"stream id" | b"stream",
    Task = b"Task Id",
    Model = b"Model Id" | b"model id",
    Core = b"Core Type",
    Device = b"device" | b"Device Id",
    Grid = b"grid",
    // Collectives and their transfers
    Algorithm = b"alg_type",
    DataType = b"data_type" | b"dtype",
    Elements = b"count" | b"In msg nelems",
    GroupSize = b"rank_size" | b"Group size",
    Retry = b"retry",
    CollectiveName = b"Collective name",
    GroupName = b"Process Group Name",
    TransferType = b"task type",
    OwnRank = b"src rank",
    OtherRank = b"dst rank" | b"Dst Rank" | b"Src Rank",
    Transport = b"transport type",
    Link = b"link type",
    Bytes = b"size(Byte)" | b"Bytes",
    // Markers, iterations and memory
    MarkerType = b"event_type",
    Domain = b"domain",
    Iteration = b"Iteration ID",
    Address = b"Addr",
    DeviceType = b"Device Type",
    Allocated = b"Total Allocated",
    Reserved = b"Total Reserved",
}

/// A member that is missing is empty. One value serves all the events of a block.
pub struct Event<'a> {
    pub phase: &'a [u8],
    pub category: &'a [u8],
    pub name: &'a [u8],
    pub all_args: &'a [u8],
    id: &'a [u8],
    process: &'a [u8],
    thread: &'a [u8],
    time: &'a [u8],
    duration: &'a [u8],
    args: [&'a [u8]; ARGS],
    /// A bit for each of `args` that this event has. The others are left over from earlier events.
    present: u64,
}

impl<'a> Event<'a> {
    pub fn new() -> Self {
        let [phase, category, name, all_args, id, process, thread, time, duration] = [&[][..]; 9];
        Self { phase, category, name, all_args, id, process, thread, time, duration, args: [&[]; ARGS], present: 0 }
    }

    pub fn read(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Stop> {
        [self.phase, self.category, self.name, self.all_args, self.id] = [&[][..]; 5];
        [self.process, self.thread, self.time, self.duration] = [&[][..]; 4];
        self.present = 0;
        scanner.object(|scanner, key| {
            if key == b"args" && scanner.peek()? == b'{' {
                return self.read_args(scanner);
            }
            let value = scanner.value()?;
            match key {
                b"ph" => self.phase = value,
                b"cat" => self.category = value,
                b"name" => self.name = scanner.with_stray_quotes(value)?,
                b"id" => self.id = value,
                b"pid" => self.process = value,
                b"tid" => self.thread = value,
                b"ts" => self.time = value,
                b"dur" => self.duration = value,
                _ => {}
            }
            Ok(())
        })
    }

    fn read_args(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Stop> {
        let start = scanner.at;
        scanner.object(|scanner, key| {
            let value = scanner.value()?;
            if let Some(arg) = arg_named(key) {
                self.args[arg as usize] = value;
                self.present |= 1 << arg as u32;
            }
            Ok(())
        })?;
        self.all_args = scanner.since(start);
        Ok(())
    }

    #[inline]
    pub fn has(&self, arg: Arg) -> bool {
        self.present & 1 << arg as u32 != 0
    }

    #[inline]
    pub fn raw(&self, arg: Arg) -> &'a [u8] {
        if self.has(arg) { self.args[arg as usize] } else { &[] }
    }

    pub fn text(&self, arg: Arg) -> Cow<'a, str> {
        unescape(self.raw(arg))
    }

    #[inline]
    pub fn integer(&self, arg: Arg) -> Option<i64> {
        integer(self.raw(arg))
    }

    #[inline]
    pub fn id_in(&self, arg: Arg) -> Option<u32> {
        self.integer(arg).and_then(npuprof_exported::id)
    }

    /// What pairs the two ends of an arrow.
    #[inline]
    pub fn arrow_id(&self) -> u64 {
        FxBuildHasher.hash_one(self.id)
    }

    /// The oldest versions have texts such as `3_0`. The device at the end becomes the last five bits, as in newer ids.
    #[inline]
    pub fn process(&self) -> u64 {
        let of_text = || {
            let device =
                self.process.rsplit(|&byte| byte == b'_').next().and_then(integer).filter(|id| (0..32).contains(id));
            FxBuildHasher.hash_one(self.process) << 5 | device.unwrap_or(0).cast_unsigned()
        };
        integer(self.process).map_or_else(of_text, i64::cast_unsigned)
    }

    /// Some versions have texts such as `stream 7`.
    #[inline]
    pub fn thread(&self) -> u32 {
        let last_word = || self.thread.rsplit(|&byte| byte == b' ').next().and_then(integer);
        integer(self.thread)
            .or_else(last_word)
            .map_or_else(|| FxBuildHasher.hash_one(self.thread) as u32, |id| id as u32)
    }

    #[inline]
    pub fn time(&self) -> Option<Nanos> {
        nanos(self.time)
    }

    /// A call that had not returned when Kineto stopped has a negative duration, which counts as 0.
    #[inline]
    pub fn span(&self) -> Option<Interval> {
        let start = self.time()?;
        let duration = if self.duration.starts_with(b"-") { 0 } else { nanos(self.duration)? };
        Some(Interval { start, end: (start + duration).min(LATEST) })
    }
}

#[inline]
fn nanos(micros: &[u8]) -> Option<Nanos> {
    parse_decimal(micros, 3).or_else(|| parse_decimal(unescape(micros).trim().as_bytes(), 3))
}

/// A whole number as `7.0`, from a tool that made floats of all numbers.
#[cold]
fn with_point(text: &[u8]) -> Option<i64> {
    parse_decimal(text, 0)
}

#[inline]
pub fn integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    if digits.is_empty() {
        return None;
    }
    if digits.len() > 18 {
        return str::from_utf8(text).ok()?.parse().ok().or_else(|| Some(sign * with_point(digits)?));
    }
    let push = |number: i64, &byte: &u8| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0'));
    digits.iter().try_fold(0, push).or_else(|| with_point(digits)).map(|number| sign * number)
}
