//! How much of a device's memory is in use: by the application and in all, and by each component of CANN.

use npuprof_sink::{Event, Table, Value, Views, args, columns};
use npuprof_system::{ModuleMemory, Timed, UsedMemory};

use super::{DEVICE, SAMPLED_AT, SampledSite};

pub fn by_holder<'a>(of: SampledSite<'a>, samples: &'a Timed<UsedMemory>, views: &mut Views<'a>) {
    const HOLDER: &str = "Whether the row is of the application or of the whole device";
    let samples = samples.captured();
    views.summary(|| {
        let columns = columns! { |used: &UsedMemory|
            "event": Text = Value::Word(["APP", "Device"][used.holder as usize]) => HOLDER,
            "ddr(KB)": Integer = used.ddr / 1024 => "The DDR memory in use",
            "hbm(KB)": Integer = used.hbm / 1024 => "The on-chip memory in use",
            "memory(KB)": Integer = used.total() / 1024 => "Their sum",
            "timestamp(us)": Time = Value::Stamp(used.time) => SAMPLED_AT,
        };
        of.summary("npu_mem", samples, columns)
    });
    views.lane(|| {
        const COUNTERS: [[&str; 3]; 2] =
            [["APP/DDR", "APP/HBM", "APP/Memory"], ["Device/DDR", "Device/HBM", "Device/Memory"]];
        of.lane("npu_mem", "NPU MEM", 17).each(samples, |used: &UsedMemory, events| {
            for (name, bytes) in COUNTERS[used.holder as usize].into_iter().zip([used.ddr, used.hbm, used.total()]) {
                events.add(&Event::counter(Value::Word(name), used.time).args(args!["KB" => bytes as f64 / 1024.0]));
            }
        })
    });
    views.table(|| {
        let holders = ["app", "device"].map(|name| of.intern(name));
        let columns = columns! { |used: &UsedMemory|
            "type": Integer = holders[used.holder as usize] => HOLDER,
            "ddr": Numeric = used.ddr => "The bytes of DDR memory in use",
            "hbm": Numeric = used.hbm => "The bytes of on-chip memory in use",
            "timestampNs": Integer = used.time => SAMPLED_AT,
            "deviceId": Integer = of.id() => DEVICE,
        };
        Table::of("NPU_MEM", samples, columns)
    });
}

pub fn by_module<'a>(of: SampledSite<'a>, samples: &'a Timed<ModuleMemory>, views: &mut Views<'a>) {
    let samples = samples.captured();
    views.summary(|| {
        let columns = columns! { |sample: &ModuleMemory|
            "Component": Text = Value::Word(sample.name()) => "The component of CANN",
            "Timestamp(us)": Time = Value::Stamp(sample.time) => SAMPLED_AT,
            "Total Reserved(KB)": Integer = sample.bytes / 1024 => "The memory that it has reserved",
            "Device": Text = Value::Numbered("NPU:", of.id().into()) => DEVICE,
        };
        of.summary("npu_module_mem", samples, columns)
    });
    views.table(|| {
        let columns = columns! { |sample: &ModuleMemory|
            "moduleId": Integer = sample.module => "The component of CANN, as its id in `ENUM_MODULE`",
            "timestampNs": Integer = sample.time => SAMPLED_AT,
            "totalReserved": Numeric = sample.bytes => "The bytes that it has reserved",
            "deviceId": Integer = of.id() => DEVICE,
        };
        Table::of("NPU_MODULE_MEM", samples, columns)
    });
}
