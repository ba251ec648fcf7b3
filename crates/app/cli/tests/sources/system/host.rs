//! Each source of the host gives back the load that it sampled.

use std::fs;

use npuprof_sim::system::{Load, PERIOD, sample_host};
use npuprof_sim::{ASCEND_910B, Clocks};
use serde_json::json;

use super::{SAMPLES, exported, time_of, written};
use crate::support::export;

#[test]
fn the_process_has_its_cpu_memory_network_disk_and_calls() {
    let (_dir, out) = exported(ASCEND_910B, |capture| sample_host(capture, Load::default(), SAMPLES));
    assert_eq!(out.codes(), [""; 0]);
    out.has_rows(&format!("SELECT cpuId, usage, min(timestampNs) - {} FROM CPU_USAGE", time_of(1)), &["2|50|0"]);
    out.has_counter("CPU Usage", "CPU Avg", "Usage(%)", 50.0 / 192.0);
    out.has_summary("host_cpu_usage", "Total Cpu Numbers|Occupied Cpu Numbers", &["192|1"]);
    out.has_summary("host_mem_usage", "Peak Used Memory(KB)|Recommend Memory(KB)", &["2097152|2621440"]);
    out.has_counter("Memory Usage", "Memory Usage", "Usage(%)", 12.5);
    out.has_summary("host_network_usage", "Peak Used Speed(KB/s)", &["1280000"]);
    out.has_counter("Network Usage", "Network Usage", "Usage(%)", 41.943);
    out.has_summary("host_disk_usage", "Peak Disk Read(KB/s)|Peak Disk Write(KB/s)", &["256000|1024000"]);
    out.has_summary("cpu_usage", "Device_id|Cpu Type|User(%)", &["host|host|50"]);
    let calls = ["4242|futex|75|15000|5", "4243|pthread_join|25|5000|5"];
    out.has_summary("os_runtime_statistic", "Thread ID|Name|Time(%)|Time(us)|Count", &calls);
    assert_eq!(out.events("OS Runtime API", "X").len(), 10);
}

#[test]
fn a_start_time_belongs_to_its_own_rows_whether_it_is_before_or_after_them() {
    let start = |sample: i64| format!("start_time {}\n", Clocks::default().host_uptime + sample * PERIOD);
    let rows = "00:00:00 7 be/4 user 1.00 K/s 0.00 B/s ?unavailable? job\n".repeat(2);
    for parts in [[&start(1), &rows, &start(10), &rows], [&rows, &start(1), &rows, &start(10)]] {
        let text = parts.map(String::as_str).concat();
        let (_dir, out) = exported(ASCEND_910B, |capture| capture.append_host("host_disk.data", text.as_str()));
        let sql = format!("SELECT (timestampNs - {}) / {PERIOD}, readRate FROM HOST_DISK_USAGE", time_of(0));
        out.has_rows(&sql, &["1|1024", "2|1024", "10|1024", "11|1024"]);
    }
}

#[test]
fn a_host_alone_with_few_samples_and_a_card_without_a_speed_is_complete() {
    for samples in [1, 2] {
        let dir = written(ASCEND_910B, |capture| {
            capture.info.insert("netCard".into(), json!([{"netCardName": "eth0", "speed": -1}]));
            sample_host(capture, Load::default(), samples);
        });
        fs::remove_dir_all(dir.path().join("device_3")).unwrap();
        let out = export(dir.path());
        out.has_summary("host_mem_usage", "Peak Used Memory(KB)", &["2097152"]);
        assert_eq!(out.health()["absent"].to_string().contains("a rate needs two samples"), samples == 1);
        if samples == 2 {
            out.has_summary("host_network_usage", "Netcard Speed(KB/s)|Peak Used Speed(KB/s)", &["N/A|1280000"]);
            out.has_rows("SELECT usage FROM HOST_NETWORK_USAGE", &["NULL"]);
        }
    }
}
