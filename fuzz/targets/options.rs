//! Texts that users write: the options of a collection, their values, and the collector's configuration.

#![no_main]

use npuprof_base::Ids;
use npuprof_collect::config::{Config, parse_events};
use npuprof_fuzz::{Damage, Seed};
use npuprof_launch::Request;
use npuprof_sim::HARDWARE;

const TEXTS: [(&str, &str); 4] = [
    (
        "command",
        "--output=out\n--sys-devices=0,1\n--sys-period=10\n--host-sys-pid=42\n--task-time=l1\n--aic-freq=50\napp\n",
    ),
    ("values", "2G\n1.5GiB\n1,4-9\n2-\n0x8,0xa\n"),
    ("settings", "Custom:0x8,0xa\nPipeUtilization\n200MB\nl1\ncpu,mem\nread\nopType:Add,Mul;opName:a\n"),
    (
        "config",
        r#"{"storageLimit": "200MB", "profLevel": "l1", "ai_core_profiling": "on", "ai_core_metrics": "Memory"}"#,
    ),
];

npuprof_fuzz::target!(TEXTS.map(|file| Seed::of([file])).into(), parse);

fn parse(damage: &Damage) {
    let text = String::from_utf8_lossy(damage.bytes(0));
    let chip = HARDWARE[usize::from(damage.variant) % HARDWARE.len()].chip();
    match damage.seed.files[0].path.to_str().unwrap() {
        // The request is only parsed. Nothing is run.
        "command" => drop(Request::parse(text.lines().map(Into::into).collect())),
        "values" => text.lines().for_each(parse_value),
        "settings" => {
            let mut config = Config::default();
            for line in text.lines() {
                config.set_metrics(chip, line).ok();
                config.set_npu_events(chip, line).ok();
                config.set_storage_limit(chip, line).ok();
                config.set_task_time(chip, line).ok();
                config.set_host_sys(line).ok();
                config.set_op_types(chip, line).ok();
                config.set_scale(chip, line).ok();
                config.set_service_flow(chip, line).ok();
            }
        }
        _ => {
            let Ok(mut config) = Config::from_json(&text) else { return };
            config.derive(chip);
            config.storage_limit();
            config.level();
        }
    }
}

fn parse_value(text: &str) {
    npuprof_memory::parse_size(text).ok();
    parse_events(text).ok();
    if let Ok(ids) = text.parse::<Ids>() {
        assert_eq!(ids.to_string().parse(), Ok(ids));
    }
}
