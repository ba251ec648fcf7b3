//! Each source of the device gives back the load that it sampled.

use npuprof_sim::system::{Load, operator_memory, sample_device, sample_step};
use npuprof_sim::{
    ASCEND_310B, ASCEND_310P, ASCEND_910A, ASCEND_910B, ASCEND_950, HARDWARE, Hardware, Job, MS, SECOND,
};
use tempfile::TempDir;

use super::{SAMPLES, exported, time_of};
use crate::support::{Exported, export, nanos};

fn steady(hardware: Hardware) -> (TempDir, Exported) {
    exported(hardware, |capture| sample_device(capture, Load::default(), SAMPLES))
}

#[test]
fn every_chip_has_memory_and_cpu_samples_and_no_finding() {
    for hardware in HARDWARE {
        let (_dir, out) = steady(hardware);
        assert_eq!(out.codes(), [""; 0], "platform {}", hardware.platform);
        let modules = "SELECT DISTINCT name, totalReserved >> 20 FROM NPU_MODULE_MEM JOIN ENUM_MODULE ON id = moduleId";
        out.has_rows(modules, &["RUNTIME|256", "APP|1792"]);
        assert_eq!(nanos(&out.csv("npu_module_mem")[0]["Timestamp(us)"]), time_of(1));
        out.has_summary("cpu_usage", "Device_id|Cpu Type|User(%)|Idle(%)", &["3|aicpu|50|50", "3|ctrlcpu|50|50"]);
        out.has_summary("process_cpu_usage", "PID|Name|CPU(%)", &["4242|simulated|25"]);
        out.has_summary("process_mem", "Size(pages)|Resident(pages)|Shared(pages)", &["1048576|524288|131072"]);
        out.has_summary("sys_mem", "Memory Free(kB)|Huge Pages Free(pages)", &["14680064|2"]);
        out.has_summary(
            "ai_cpu_top_function",
            "Function|Module|Cycles",
            &["aicpu::Run(void*, int)|/usr/lib64/libsim.so|50000000"],
        );
        out.has_summary(
            "ctrl_cpu_pmu_events",
            "Event|Name|Count",
            &["0x11|Cpu_cycles|50000000", "0x8|Inst_retired|25000000"],
        );
        if hardware.platform != ASCEND_950.platform {
            out.has_summary("ts_cpu_top_function", "Function|Cycles|Cycles(%)", &["0x10040|50000000|100"]);
            out.has_summary("ts_cpu_pmu_events", "Event|Count", &["0x11|50000000", "0x8|25000000"]);
        }
    }
}

#[test]
fn both_layouts_of_memory_samples_and_both_modes_of_the_cache_agree() {
    for (version, mode) in [("1.0", "read"), ("2.0", "write")] {
        let (_dir, out) = exported(ASCEND_910B, |capture| {
            capture.info.insert("version".into(), version.into());
            capture.set("llc_profiling", mode);
            sample_device(capture, Load::default(), SAMPLES);
        });
        // The first sample has no period, and counts as 0.
        out.has_summary("hbm", "Read(MB/s)|Write(MB/s)", &["5120|1280"; 5]);
        out.has_counter("HBM", "HBM 3/Write", "Write(MB/s)", 1600.0);
        let cache = ["Average", "0"].map(|task| format!("{mode}|{task}|50|5120"));
        out.has_summary("llc_read_write", "Mode|Task|Hit Rate(%)|Throughput(MB/s)", &[&cache[0], &cache[1]]);
        out.has_counter("NPU MEM", "Device/HBM", "KB", f64::from(5 << 20));
        for table in ["HBM", "LLC", "NPU_MEM"] {
            out.has_rows(&format!("SELECT max(timestampNs) - {} FROM {table}", time_of(SAMPLES)), &["0"]);
        }
        let exact_rates = "SELECT DISTINCT bandwidth - 1600 * 1048576 FROM HBM WHERE bandwidth BETWEEN 1 AND 2e9";
        out.has_rows(exact_rates, &["0"]);
    }
}

#[test]
fn ddr_is_the_sum_of_its_controllers_at_each_width() {
    for hardware in [ASCEND_910A, ASCEND_310P, ASCEND_310B] {
        let (_dir, out) = steady(hardware);
        out.has_summary("ddr", "Read(MB/s)|Write(MB/s)", &["25600|6400"]);
        out.has_counter("DDR", "DDR/Read", "Read(MB/s)", 25600.0);
        out.has_rows("SELECT DISTINCT round(write / 1048576.0) FROM DDR", &["6400"]);
    }
}

#[test]
fn links_show_their_rates_and_errors() {
    let (_dir, out) = steady(ASCEND_910B);
    out.has_summary("hccs", "Mode|Max|Min|Average", &["Tx (MB/s)|1000|1000|1000", "Rx (MB/s)|250|250|250"]);
    out.has_counter("PCIe", "PCIe_nonpost_latency", "Tx", 1.5);
    out.has_rows("SELECT DISTINCT txPostAvg, rxCplMax FROM PCIE", &["1048000000|524000000"]);
    out.has_rows("SELECT DISTINCT roceTxPkt, round(nicRxBandwidth) FROM NETDEV_STATS", &["20480|262144000"]);
    for (stem, lane) in [("nic", "NIC"), ("roce", "RoCE")] {
        out.has_summary(stem, "Tx Bandwidth efficiency(%)|txPacket/s|rxPacket/s", &["8|1024000|256000"]);
        let row = &out.csv(stem)[0];
        assert_eq!(nanos(&row["Timestamp(us)"]), time_of(1));
        let [errors, dropped] = ["txError rate(%)", "rxDropped rate(%)"].map(|name| row[name].parse::<f64>().unwrap());
        assert!((errors - 1.0).abs() < 0.01 && (dropped - 0.5).abs() < 0.01, "{row:?}");
        out.has_counter(lane, "Port 0/Rx", "Rx Bandwidth Efficiency", 0.02);
    }
    out.has_summary("dvpp", "Engine Type|All Time(us)|All Frame|All Utilization(%)", &["VDEC|40000|40|50"]);
}

#[test]
fn the_schedulers_samples_are_read_with_and_without_dies() {
    let classes = "SELECT DISTINCT value, bandwidth, dieId FROM QOS JOIN STRING_IDS ON id = eventName WHERE dieId < 1";
    for hardware in [ASCEND_910B, ASCEND_310B] {
        let (_dir, out) = steady(hardware);
        // The first is more than 32 bits hold.
        out.has_rows(classes, &["QoS AIC_DAT|6710886400|-1", "QoS SDMA|1677721600|-1"]);
        out.has_rows("SELECT DISTINCT accId, readBwLevel, writeOstLevel FROM ACC_PMU", &["1|3|0", "2|0|3"]);
        out.has_rows("SELECT DISTINCT l2BufferBwLevel, mataBwLevel FROM SOC_BANDWIDTH_LEVEL", &["3|1"]);
        out.has_counter("Acc PMU", "read_bandwidth", "value", 3.0);
        out.has_counter("SIO", "dat_tx", "die 1", 1000.0);
        out.has_counter("Stars Chip Trans", "PCIE Write Bandwidth", "PCIE Write Bandwidth", f64::from(20 << 20));
    }
    let (_dir, out) = steady(ASCEND_950);
    out.has_rows(classes, &["QoS AIC_DAT|6710886400|0", "QoS SDMA|1677721600|0"]);
    out.has_counter("QoS", "QoS SDMA", "die 1", 1600.0);
    out.has_counter("SIO", "dat_rx", "U-DIE1", 250.0);
    out.has_counter("Stars Chip Trans", "PCIE Read Bandwidth", "U-Die1", f64::from(5 << 20));
    out.has_counter("Ub", "UB Port007", "bandwidth_tx(MB/s)", 1000.0);
}

#[test]
fn each_device_has_its_own_rows_and_clock() {
    let (_dir, out) = exported(ASCEND_310P, |capture| {
        sample_device(capture, Load::default(), 2);
        capture.use_device(5);
        sample_device(capture, Load { memory_rates: [100 << 20, 0], ..Load::default() }, 2);
    });
    out.has_summary("ddr", "Device_id|Read(MB/s)", &["3|25600", "5|400"]);
    out.has_rows(&format!("SELECT deviceId, min(timestampNs) - {} FROM PCIE GROUP BY 1", time_of(1)), &["3|0", "5|0"]);
}

#[test]
fn time_goes_on_after_microseconds_outgrow_32_bits() {
    let (_dir, out) = exported(ASCEND_310P, |capture| {
        for minutes in [30u64, 60, 90] {
            capture.append_device("npu_mem.app", &[(minutes * 60_000_000) & 0xFFFF_FFFF, 0, 4096, 0]);
        }
    });
    let sql = format!("SELECT round((timestampNs - {}) / {}.0) FROM NPU_MEM", time_of(0), 60 * SECOND);
    out.has_rows(&sql, &["30", "60", "90"]);
}

#[test]
fn an_allocation_is_paired_with_the_release_of_its_operator_and_address() {
    let (_dir, out) = exported(ASCEND_910B, |capture| {
        operator_memory(capture, MS, "MatMul", 0x1000, 2048, [2048, 8192]);
        operator_memory(capture, 2 * MS, "Add", 0x2000, 512, [2560, 8192]);
        operator_memory(capture, 5 * MS, "MatMul", 0x1000, -2048, [512, 8192]);
    });
    let columns = "Name|Size(KB)|Duration(us)|Allocation Total Allocated(KB)|Release Total Allocated(KB)|Device";
    out.has_summary("operator_memory", columns, &["MatMul|2|4000|2|0.5|NPU:3", "Add|0.5|0|2.5|0|NPU:3"]);
    out.has_summary("memory_record", "Device_id|Total Allocated(KB)", &["3|2", "3|2.5", "3|0.5"]);
    let events = "SELECT value, size, addr, deviceId FROM NPU_OP_MEM JOIN STRING_IDS ON id = type ORDER BY timestampNs";
    out.has_rows(events, &["allocate|2048|4096|3", "allocate|512|8192|3", "release|2048|4096|3"]);
}

#[test]
fn a_job_has_memory_traffic_while_its_kernels_run() {
    let dir = tempfile::tempdir().unwrap();
    let ranks = Job::default().stream(dir.path(), |capture, step| sample_step(capture, &step)).unwrap();
    let out = export(&ranks[0].path);
    out.has_rows(
        "SELECT max(bandwidth) > 0, max(timestampNs) < (SELECT endTimeNs FROM SESSION_TIME_INFO) FROM HBM",
        &["1|1"],
    );
}
