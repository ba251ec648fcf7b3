//! Parsers for option values.

use clap::ValueEnum;

const MAX_APPLICATION_BYTES: usize = 2048;
const MAX_DEVICE_ID: u32 = 63;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Switch {
    On,
    Off,
}

impl Switch {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Off => "off",
        }
    }
}

#[derive(Clone)]
pub enum Devices {
    All,
    Listed(Vec<u32>),
}

pub fn devices(text: &str) -> Result<Devices, String> {
    if text == "all" {
        return Ok(Devices::All);
    }
    let ids = text.split(',').map(|id| id.parse().ok().filter(|id| *id <= MAX_DEVICE_ID));
    let mut ids: Vec<u32> = ids.collect::<Option<_>>().ok_or("give `all`, or ids from 0 to 63 with commas between")?;
    ids.sort_unstable();
    ids.dedup();
    Ok(Devices::Listed(ids))
}

pub fn pid(text: &str) -> Result<u32, String> {
    text.parse::<i32>().ok().filter(|pid| *pid > 0).map(i32::unsigned_abs).ok_or_else(|| "not a process id".into())
}

pub fn names(text: &str) -> Result<String, String> {
    if text.split(',').any(|name| name.trim().is_empty()) {
        return Err("give names with commas between, none of them empty".into());
    }
    Ok(text.into())
}

pub fn application(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("name a program".into()),
        long if long.len() > MAX_APPLICATION_BYTES => {
            Err(format!("longer than {MAX_APPLICATION_BYTES} bytes; put the command after the options instead"))
        }
        command => Ok(command.into()),
    }
}
