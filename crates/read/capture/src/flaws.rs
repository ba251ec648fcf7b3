//! Findings for the flaws of a stream's bytes.

use npuprof_base::units::agreeing;
use npuprof_format::stream::{Flaw, FlawKind};

use crate::{Code, Health};

const COPY_AGAIN: &str = "every whole record was kept; if this is a copy, copy it again from the machine that made it";

const AGED_OUT: Code =
    Code::loss("slices-aged-out", "the rest was kept; collect for a shorter time, or raise msprof's --storage-limit");
const MISSING_SLICE: Code = Code::loss("missing-slice", COPY_AGAIN);
const SHORT_FILE: Code = Code::loss("short-file", COPY_AGAIN);
const LONG_FILE: Code = Code::note("long-file", "all of it was read; copy captures in binary mode");
const CUT_RECORD: Code =
    Code::loss("cut-record", "every whole record was kept; stop the profiler before the job is killed");
const GARBAGE: Code = Code::loss("garbage", COPY_AGAIN);
const ZEROS: Code =
    Code::loss("zeros", "every whole record was kept; the disk was full, or the machine stopped before it was written");
const UNREADABLE: Code =
    Code::loss("unreadable", "check the file's permissions, that nothing else is changing it, and any cap on memory");
const LONGER_RECORDS: Code =
    Code::note("longer-records", "the known fields were read; a newer npuprof may know the rest");

pub(crate) const UNKNOWN_LAYOUT: Code = Code::loss(
    "unknown-record-layout",
    "they were left out; npuprof reads CANN 7 and later, and a newer npuprof may know this layout",
);

/// Returns whether the finding is new. A source that is read twice gives the same flaws twice.
pub fn report_flaw(health: &Health, flaw: &Flaw) -> bool {
    let (code, cause) = match &flaw.kind {
        FlawKind::MissingHead(count) => (
            &AGED_OUT,
            format!("before this one, the {} gone", agreeing(*count, "oldest slice is", "oldest slices are")),
        ),
        FlawKind::MissingSlices(count) => {
            (&MISSING_SLICE, agreeing(*count, "slice before this one is missing", "slices before this one are missing"))
        }
        FlawKind::WrongSize { declared, actual } => (
            if actual < declared { &SHORT_FILE } else { &LONG_FILE },
            format!("it has {actual} bytes, but its .done file says {declared}"),
        ),
        FlawKind::CutRecord { bytes, of } => (&CUT_RECORD, format!("a record has {bytes} of its {of} bytes")),
        FlawKind::Garbage(bytes) => (&GARBAGE, format!("{bytes} bytes hold no valid record")),
        FlawKind::Zeros(bytes) => (&ZEROS, format!("{bytes} bytes are zeros, not records")),
        FlawKind::Unreadable(cause) => (&UNREADABLE, format!("it cannot be read: {cause}")),
        FlawKind::LongerRecords(bytes) => (&LONGER_RECORDS, format!("its records have grown to {bytes} bytes")),
        FlawKind::Implausible(count) => (&UNKNOWN_LAYOUT, implausible(*count)),
    };
    health.add(code, &flaw.path, Some(flaw.offset), cause)
}

pub(crate) fn implausible(records: u64) -> String {
    format!("{} values that fit no known layout", agreeing(records, "record has", "records have"))
}
