//! `npu_module_mem`: the memory that each component of CANN has reserved.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{Ticks, U32, U64, layouts};

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::timed::Timed;

const STREAM: &str = "npu_module_mem";

pub const SOURCE: Source<Timed<ModuleMemory>> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("hardware_mem"), read };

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
        ticks: Ticks,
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

/// The id and the name of every module.
pub fn module_names() -> impl Iterator<Item = (u16, &'static str)> {
    (0..).zip(NAMES).filter(|(_, name)| !name.is_empty())
}

fn read(input: SiteReader) -> OrAbsent<Timed<ModuleMemory>> {
    let clock = input.host_clock();
    let mut samples = input.reader.records(input.site, STREAM, |raw: &Raw| {
        Some(ModuleMemory { time: clock.time(raw.ticks), module: raw.module.get(), bytes: raw.bytes.get() })
    });
    input.reject(STREAM, &mut samples, "a negative size", |sample| i64::try_from(sample.bytes).is_err());
    samples.sort_by_key(|sample| (sample.module, sample.time));
    input.timed(STREAM, samples, |sample| sample.time)
}
