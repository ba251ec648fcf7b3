//! Command lines that are refused, or draw a warning.

use crate::sandbox::Sandbox;

#[test]
fn wrong_usage_runs_and_creates_nothing() {
    let sandbox = Sandbox::new();
    for (options, message) in [
        ("--mstx-domain-include=a", "add --msproftx=on"),
        ("--msproftx=off --mstx-domain-exclude=a", "add --msproftx=on"),
        ("--msproftx=on --mstx-domain-include=a --mstx-domain-exclude=b", "cannot be used with"),
        ("--msproftx=on --mstx-domain-include=a,,b", "none of them empty"),
        ("--msproftx=yes", "on, off"),
        ("--storage-limit=199MB", "--storage-limit: the limit must be from 200MB"),
        ("--storage-limit=1GB", "--storage-limit"),
        ("--task-time=l4", "--task-time"),
        ("--aic-freq=101", "--aic-freq"),
        ("--aic-metrics=Speed", "PipeUtilization"),
        ("--aic-metrics=Custom:1,2,3,4,5,6,7,8,9,10,11", "too many"),
        ("--npu-events=HA:0x100", "--npu-events"),
        ("--instr-profiling-freq=299", "300 to 30000"),
        ("--sys-cpu-freq=51", "1 to 50 Hz"),
        ("--sys-sampling-freq=0", "1 to 10 Hz"),
        ("--llc-profiling=both", "--llc-profiling"),
        ("--host-sys=cpu,gpu", "\"gpu\" is not one of"),
        ("--host-sys-usage=disk", "--host-sys-usage"),
        ("--delay=0", "--delay"),
        ("--duration=4294967296", "--duration"),
        ("--pid=1", "needs --dynamic=on"),
        ("--dynamic=on --pid=1", "exactly one"),
        ("--dynamic=on --delay=1", "--delay cannot be used"),
        ("--dynamic=on --sys-period=1", "--sys-period cannot be used"),
        ("--aiv-mode=task-based", "embedded chips"),
        ("--no-such-option=on", "--no-such-option"),
    ] {
        sandbox.run_line(&format!("--output=out {options} touch ran")).exits(2).says(message);
    }
    for (line, message) in [
        ("--msproftx=on", "nothing to collect from"),
        ("--dynamic=on", "exactly one"),
        ("--sys-devices=0 --ai-core=on", "needs --sys-period"),
        ("--sys-devices=64 --sys-period=1", "0 to 63"),
        ("--sys-devices=0 --sys-period=2592001", "--sys-period"),
        ("--sys-devices=0 --sys-period=1", "alone collects nothing"),
        ("--host-sys=cpu --sys-period=1", "--host-sys-pid"),
        ("--host-sys=cpu --sys-period=1 --host-sys-pid=2147483647", "there is no process"),
    ] {
        sandbox.run_line(&format!("--output=out {line}")).exits(2).says(message);
    }
    assert_eq!(sandbox.list("", ""), [""; 0]);
}

#[test]
fn an_option_is_refused_only_on_a_chip_that_lacks_it() {
    let laptop = Sandbox::new();
    for (option, has, lacks) in [
        ("--task-time=l3", 5, 7),
        ("--task-block=all", 5, 4),
        ("--task-block=all", 15, 16),
        ("--task-block=on", 15, 5),
        ("--optype=Add", 16, 15),
        ("--scale=opType:Add", 15, 5),
        ("--aic-metrics=MemoryAccess", 5, 15),
        ("--aic-metrics=PipelineExecuteUtilization", 7, 5),
        ("--npu-events=NOC:0x1", 15, 5),
        ("--instr-profiling=on", 15, 7),
        ("--instr-profiling-freq=500", 5, 15),
        ("--sys-hardware-mem-freq=10000", 15, 5),
        ("--sys-io-profiling=on", 5, 4),
        ("--sys-interconnection-profiling=on", 4, 7),
        ("--sys-mem-serviceflow=a", 5, 1),
        ("--dvpp-profiling=on", 15, 16),
        ("--sys-lp=off", 16, 5),
        ("--l2=on", 1, 0),
        ("--duration=1", 1, 0),
        ("--storage-limit=200MB", 1, 0),
    ] {
        let line = format!("--dry-run {option} true");
        laptop.run_line(&line).exits(0);
        Sandbox::with_chip(has).run_line(&line).exits(0);
        Sandbox::with_chip(lacks).run_line(&line).exits(2).says(option.split('=').next().unwrap());
    }
}

#[test]
fn options_without_effect_draw_a_warning() {
    let run = Sandbox::new().run_line(
        "--dry-run --sys-period=1 --summary-format=json --export=off --hccl=on --model-execution=on --host-sys=osrt true",
    );
    let run = run.exits(0).says("with an application: --sys-period").says("collecting: --export, --summary-format");
    run.says("--hccl is deprecated").says("--model-execution is").says("--host-sys=osrt is not recorded");
}

#[test]
fn help_lists_the_collection_options() {
    Sandbox::new().run(&["--help"]).exits(0).prints("--mstx-domain-include").prints("--sys-devices");
}
