//! Host samples hold what the application did.

use crate::sandbox::{Sandbox, program};

/// The numbers in one column of the lines that contain `mark`.
fn column(text: &str, mark: &str, index: usize) -> Vec<f64> {
    let lines = text.lines().filter(|line| line.contains(mark));
    lines.map(|line| line.split_whitespace().nth(index).unwrap().parse().unwrap()).collect()
}

#[test]
fn a_script_is_sampled_with_the_programs_it_runs() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sh", "-c", &format!("{}; true", program("workload"))]).exits(0);

    let cpu = sandbox.host_data("host_cpu.data");
    let ticks = [13, 14].map(|field| *column(&cpu, "(hot_loop)", field).last().unwrap());
    assert!((15.0..=32.0).contains(&(ticks[0] + ticks[1])), "{ticks:?}");

    let resident = column(&sandbox.host_data("host_mem.data"), "", 2).into_iter().fold(0.0, f64::max);
    assert!((64.0..80.0).contains(&(resident / 256.0)), "{resident} pages");

    let disk = sandbox.host_data("host_disk.data");
    let written = column(&disk, "K/s", 6).iter().sum::<f64>() / 50.0;
    assert!((4096.0..4400.0).contains(&written), "{written} KiB");

    let network = sandbox.host_data("host_network.data");
    assert_eq!(column(&network, "time", 1).len(), column(&network, " lo:", 1).len());
    let began: f64 = sandbox.json(&format!("{}/host/start_info", sandbox.capture()))["clockMonotonicRaw"]
        .as_str()
        .map(|nanoseconds| nanoseconds.parse().unwrap())
        .unwrap();
    for times in [column(&cpu, "time ", 1), column(&network, "time", 1), column(&disk, "start_time", 1)] {
        assert!(times.is_sorted() && (0.0..5e9).contains(&(times[0] - began)), "{times:?} after {began}");
    }
}

#[test]
fn only_the_chosen_items_are_sampled() {
    let sandbox = Sandbox::new();
    sandbox.run_line("--host-sys=mem sleep 0.1").exits(0);
    let files = sandbox.list(&format!("{}/host/data", sandbox.capture()), "");
    assert_eq!(files, ["host_mem.data.slice_0", "host_mem.data.slice_0.done"]);
}

#[test]
fn usage_is_written_in_frames_for_the_host_and_each_process() {
    let sandbox = Sandbox::new();
    let this = std::process::id();
    let line = format!("--host-sys-usage=cpu,mem --host-sys-usage-freq=4 --host-sys=cpu --host-sys-pid={this}");
    sandbox.run_line(&format!("{line} --sys-period=1")).exits(0);
    assert!(sandbox.host_data("host_cpu.data").contains(&format!("\n{this} (")));

    for (stream, content) in [
        ("host_sys_cpu.data", "\ncpu0 "),
        ("host_sys_mem.data", "MemFree:"),
        (&format!("{this}-CpuUsage.data"), "\ncpu  "),
        (&format!("{this}-Memory.data"), "\nProcessName:launch"),
    ] {
        let text = sandbox.host_data(stream);
        let frames: Vec<_> = text.split("TimeStamp:").skip(1).collect();
        assert!((2..=8).contains(&frames.len()), "{text}");
        for (index, frame) in frames.iter().enumerate() {
            let [_, number, length, body] = frame.splitn(4, '\n').collect::<Vec<_>>().try_into().unwrap();
            assert_eq!([number, length], [format!("Index:{index}"), format!("DataLen:{}", body.len() - 1)]);
            assert!(body.contains(content), "{body}");
        }
    }
}
