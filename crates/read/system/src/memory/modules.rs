//! `npu_module_mem`: the memory that each component of CANN has reserved.

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::{Table, Value, Views, cells};

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const STREAM: &str = "npu_module_mem";

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("memProfiling"), add };

/// By id. An id that no module has is empty.
#[rustfmt::skip]
const NAMES: [&str; 78] = [
    "SLOG", "IDEDD", "SCC", "HCCL", "FMK", "CCU", "DVPP", "RUNTIME", "CCE", "HDC",
    "DRV", "NET", "", "", "", "", "", "", "", "",
    "", "", "DEVMM", "KERNEL", "LIBMEDIA", "CCECPU", "", "ROS", "HCCP", "ROCE",
    "TEFUSION", "PROFILING", "DP", "APP", "TS", "TSDUMP", "AICPU", "LP", "TDT", "FE",
    "MD", "MB", "ME", "IMU", "IMP", "GE", "", "CAMERA", "ASCENDCL", "TEEOS",
    "ISP", "SIS", "HSM", "DSS", "PROCMGR", "BBOX", "AIVECTOR", "TBE", "FV", "",
    "TUNE", "HSS", "FFTS", "OP", "UDF", "HICAID", "TSYNC", "AUDIO", "TPRT", "ASCENDCKERNEL",
    "ASYS", "ATRACE", "RTC", "SYSMONITOR", "AMP", "ADETECT", "MBUFF", "CUSTOM",
];

layouts! {
    struct Raw {
        module: U32,
        reserved: U32,
        /// The host's, although the file is the device's.
        ticks: U64,
        bytes: U64,
    }
}

impl Record for Raw {}

#[derive(Clone, Copy, Debug)]
pub struct ModuleMemory {
    pub time: Nanos,
    /// Its id in `ENUM_MODULE`.
    pub module: u32,
    pub bytes: u64,
}

impl ModuleMemory {
    pub fn name(&self) -> &'static str {
        NAMES.get(self.module as usize).copied().filter(|name| !name.is_empty()).unwrap_or("UNKNOWN")
    }
}

/// The samples of a device, by module and then by time.
pub fn module_memory(reader: &Reader, site: &Site) -> Vec<ModuleMemory> {
    let origin = SiteReader { reader, site };
    let clock = origin.host_clock();
    let mut samples = reader.records(site, STREAM, |raw: &Raw| {
        Some(ModuleMemory { time: clock.time(raw.ticks.get()), module: raw.module.get(), bytes: raw.bytes.get() })
    });
    origin.reject(STREAM, &mut samples, "have a negative size", |sample| i64::try_from(sample.bytes).is_err());
    samples.sort_by_key(|sample| (sample.module, sample.time));
    samples
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = origin.captured(STREAM, module_memory(origin.reader, origin.site), |sample| sample.time)?;
    views.summary(|| {
        let device = Value::Numbered("NPU:", origin.id().into());
        let table = origin.summary(STREAM, "Component,Timestamp(us),Total Reserved(KB),Device");
        table.each(samples.clone(), move |sample, rows| {
            let (name, time) = (Value::Word(sample.name()), Value::Stamp(sample.time));
            rows.row(cells![origin.label(), name, time, sample.bytes / 1024, device]);
        })
    });
    views.table(|| {
        Table::typed("NPU_MODULE_MEM", "moduleId INTEGER, timestampNs INTEGER, totalReserved NUMERIC, deviceId INTEGER")
            .each(samples, move |sample, rows| rows.row(cells![sample.module, sample.time, sample.bytes, origin.id()]))
    });
    Ok(())
}

pub fn enum_table<'a>() -> Table<'a> {
    Table::typed("ENUM_MODULE", "id INTEGER PRIMARY KEY, name TEXT").rows(NAMES.len(), |id, rows| {
        if !NAMES[id].is_empty() {
            rows.row(cells![id, NAMES[id]]);
        }
    })
}
