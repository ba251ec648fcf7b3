//! Options that choose counter events.

use super::Config;
use npuprof_format::chip::{Chip, Feature};

/// Reads a comma-separated list of hexadecimal (`0x…`) or decimal events.
pub fn parse_events(list: &str) -> Result<Vec<u16>, String> {
    let event = |text: &str| {
        let (digits, radix) = text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or((text, 10), |hex| (hex, 16));
        let value = u16::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
        value.ok_or_else(|| format!("{text:?} is not an event number such as 0x49"))
    };
    list.split(',').map(|text| event(text.trim())).collect()
}

fn checked_events(list: &str, most: usize, highest: u16) -> Result<Vec<u16>, String> {
    let events = parse_events(list)?;
    if events.len() > most {
        return Err(format!("{} events are too many: the limit is {most}", events.len()));
    }
    match events.iter().find(|&&event| event > highest) {
        Some(event) => Err(format!("event {event:#x} is above the highest, {highest:#x}")),
        None => Ok(events),
    }
}

impl Config {
    /// Chooses the AI Core counters: a group's name, or `Custom:` and a list of events.
    pub fn set_metrics(&mut self, chip: &Chip, metrics: &str) -> Result<(), String> {
        let events = |metrics: &str| match metrics.strip_prefix("Custom:") {
            Some(list) => checked_events(list, chip.max_events, u16::MAX)
                .map(|events| events.iter().map(|event| format!("{event:#x}")).collect::<Vec<_>>().join(",")),
            None => chip.metric_events(metrics).map(String::from).ok_or_else(|| {
                format!("the Ascend {} has {} and Custom:EVENT,…", chip.short_name, chip.metric_groups().join(", "))
            }),
        };
        let cube = if metrics == "PipeUtilization" { chip.cube_pipe_metrics } else { metrics };
        self.set("ai_core_profiling_events", events(cube)?);
        self.set("aiv_profiling_events", events(metrics)?);
        self.set("ai_core_metrics", cube);
        self.set("aiv_metrics", metrics);
        Ok(())
    }

    /// Chooses the SoC's counters: a list of events, or lists named as in `HA:…;SMMU:…`.
    pub fn set_npu_events(&mut self, chip: &Chip, text: &str) -> Result<(), String> {
        chip.require(Feature::L2)?;
        let mut seen = Vec::new();
        for part in text.split(';') {
            let (unit, list) = part.split_once(':').unwrap_or(("", part));
            let (most, highest) = match unit {
                "" if part == text => (8, 0xff),
                "HA" | "MATA" => (8, 0xff),
                "SMMU" => (8, 0x808),
                "NOC" => chip.require(Feature::NocEvents).map(|()| (4, 0x3f)).map_err(|why| format!("NOC: {why}"))?,
                _ => return Err(format!("{part:?} must begin with HA:, MATA:, SMMU: or NOC:")),
            };
            if seen.contains(&unit) {
                return Err(format!("{unit}: is given twice"));
            }
            seen.push(unit);
            checked_events(list, most, highest)?;
            if list.split(',').any(|event| !event.trim().to_ascii_lowercase().starts_with("0x")) {
                return Err("events must be hexadecimal, such as 0x49".into());
            }
        }
        self.set("npuEvents", text);
        Ok(())
    }
}
