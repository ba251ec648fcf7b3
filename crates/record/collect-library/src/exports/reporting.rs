//! The calls of `libprofapi.so` with which GE, ACL, HCCL and the runtime report records and name what is in them.

use std::ffi::c_char;

use npuprof_collect::clock::HostClock;
use npuprof_collect::driver::Driver;
use npuprof_collect::pool::{EntryKind, MAX_PAYLOAD};
use npuprof_collect::threads;
use npuprof_format::host::{ApiCall, Header, level};
use zerocopy::IntoBytes;

use crate::collector::registry::{self, Dictionary};
use crate::collector::reports::{ADDITIONAL_SIZE, API_SIZE, COMPACT_SIZE, header_of};
use crate::foreign::{Stream, trace_point};
use crate::guest::{Leaked, c_bytes, c_text, shield};
use crate::rings::{LOCAL, Route};

const BAD_ARGUMENT: i32 = -1;
const ERROR: i32 = 5;
const NOT_INITIALIZED: i32 = 6;
const LONGEST_BATCH: usize = 128 << 10;

/// Between collections a record is taken and forgotten; before the first, that is an error.
#[inline(always)]
fn report(kind: EntryKind, record: &[u8]) -> i32 {
    match Route::for_reports() {
        Some(route) if shield(false, || route.push(kind, [], record)) => 0,
        Some(_) => ERROR,
        None => LOCAL.get().map_or(NOT_INITIALIZED, |_| 0),
    }
}

/// `aging` says whether the storage limit may delete the record.
#[inline(always)]
fn aged(kinds: [EntryKind; 2], aging: u32) -> EntryKind {
    kinds[usize::from(aging != 0)]
}

#[inline(always)]
fn report_api(aging: u32, record: Option<&[u8; API_SIZE]>) -> i32 {
    match record {
        None => BAD_ARGUMENT,
        Some(record) if header_of(record).level.get() == 0 => 0,
        Some(record) => report(aged(EntryKind::API, aging), record),
    }
}

#[unsafe(no_mangle)]
extern "C" fn MsprofReportApi(aging: u32, record: Option<&[u8; API_SIZE]>) -> i32 {
    report_api(aging, record)
}

#[unsafe(no_mangle)]
extern "C" fn MsprofReportEvent(aging: u32, record: Option<&[u8; API_SIZE]>) -> i32 {
    report_api(aging, record)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MsprofReportCompactInfo(aging: u32, record: *const u8, length: u32) -> i32 {
    // SAFETY: the record is null or `length` bytes long.
    match unsafe { c_bytes(record, (length as usize).min(COMPACT_SIZE)) } {
        Some(record @ [_, ..]) => report(aged(EntryKind::COMPACT, aging), record),
        _ => BAD_ARGUMENT,
    }
}

#[inline(always)]
fn report_additional(aging: u32, record: Option<&[u8]>) -> i32 {
    let Some(record) = record.filter(|record| (1..=MAX_PAYLOAD).contains(&record.len())) else { return BAD_ARGUMENT };
    let kind = match header_of(record).level.get() {
        _ if record.len() > ADDITIONAL_SIZE => EntryKind::VARIABLE,
        level::AICPU => EntryKind::AICPU,
        _ => aged(EntryKind::ADDITIONAL, aging),
    };
    report(kind, record)
}

fn report_batch(records: Option<&[u8]>) -> i32 {
    let fits = |records: &&[u8]| records.len() <= LONGEST_BATCH && records.len().is_multiple_of(ADDITIONAL_SIZE);
    let Some(records) = records.filter(fits) else { return BAD_ARGUMENT };
    records.chunks(MAX_PAYLOAD).map(|chunk| report(EntryKind::AICPU, chunk)).find(|&code| code != 0).unwrap_or(0)
}

/// Defines one function under each of the names that CANN's components know it by.
macro_rules! under_each_name {
    ($($name:ident)*, $arguments:tt -> $result:ty $body:block) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $arguments -> $result $body
    )*};
}

under_each_name!(MsprofReportAdditionalInfo AdprofReportAdditionalInfo,
(aging: u32, record: *const u8, length: u32) -> i32 {
    // SAFETY: the record is null or `length` bytes long.
    report_additional(aging, unsafe { c_bytes(record, length as usize) })
});

under_each_name!(MsprofReportBatchAdditionalInfo AdprofReportBatchAdditionalInfo,
(_aging: u32, records: *const u8, length: u32) -> i32 {
    // SAFETY: the records are null or `length` bytes long.
    report_batch(unsafe { c_bytes(records, length as usize) })
});

under_each_name!(MsprofGetBatchReportMaxSize AdprofGetBatchReportMaxSize, (_kind: u32) -> usize { LONGEST_BATCH });

under_each_name!(MsprofGetHashId MsprofStr2Id ProfStr2Id AdprofGetHashId AdprofStr2Id,
(text: *const u8, length: usize) -> u64 {
    // SAFETY: the text is null or `length` bytes long.
    shield(u64::MAX, || registry::intern(unsafe { c_bytes(text, length) }.unwrap_or_default()))
});

#[unsafe(no_mangle)]
extern "C" fn MsprofId2Str(id: u64) -> *const c_char {
    shield(c"".as_ptr(), || registry::string(id))
}

/// # Safety
/// `name` is null or a C string.
unsafe fn name_type(dictionary: Dictionary, level: u16, kind: u32, name: *const c_char) -> i32 {
    // SAFETY: the caller promised it.
    let name = Some(unsafe { c_text(name, MAX_PAYLOAD) }).filter(|name| !name.is_empty());
    shield(None, || name.map(|name| registry::name_type(dictionary, level, kind, name))).map_or(BAD_ARGUMENT, |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MsprofRegTypeInfo(level: u16, kind: u32, name: *const c_char) -> i32 {
    // SAFETY: the name is null or a C string.
    unsafe { name_type(Dictionary::Types, level, kind, name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MsprofRegDataFormat(level: u16, kind: u32, format: *const c_char) -> i32 {
    // SAFETY: the format is null or a C string.
    unsafe { name_type(Dictionary::Formats, level, kind, format) }
}

#[inline]
fn clock() -> HostClock {
    static CLOCK: Leaked<HostClock> = Leaked::new();
    let ask_driver = || shield(None, || Driver::load().ok().map(Driver::host_clock)).unwrap_or_default();
    *CLOCK.get_or_init(ask_driver)
}

#[unsafe(no_mangle)]
extern "C" fn MsprofSysCycleTime() -> u64 {
    clock().now()
}

#[unsafe(no_mangle)]
extern "C" fn MsprofHostFreqIsEnable() -> bool {
    clock().counts_ticks()
}

/// Has the device log a point of an iteration, and reports the call that asked for it.
pub fn step_point(index: u64, tag: u16, stream: Stream) -> bool {
    /// Its type at the node level.
    const STEP_INFO: u32 = 11;
    let begin = clock().now();
    let is_traced = trace_point(index, tag, stream);
    let header = Header::new(level::NODE, STEP_INFO, threads::current_id(), 0, begin);
    let call = ApiCall { header, end_ticks: clock().now().into(), item: u64::from(tag).into() };
    is_traced.then(|| report(EntryKind::API[1], call.as_bytes())).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn profSetStepInfo(index: u64, tag: u16, stream: Stream) -> i32 {
    if shield(false, || step_point(index, tag, stream)) { 0 } else { BAD_ARGUMENT }
}
