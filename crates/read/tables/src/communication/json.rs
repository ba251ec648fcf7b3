//! `communication.json` and `communication_matrix.json`.
//!
//! ```text
//! step13 ─ collective ─ hcom_allReduce__612_4_1@GROUP ─ Communication Time Info, Communication Bandwidth Info
//! step13 ─ collective ─ allreduce-total@GROUP ─ 0-1 ─ Transport Type, Transit Size(MB), Transit Time(ms)
//! ```
//!
//! msprof writes them without the two outer levels. Entries are kept as they come, so a cut file gives the whole ones.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use npuprof_base::parse_decimal;
use npuprof_exported::file::without_mark;
use npuprof_model::{Nanos, Strings, Trace};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Reported, step_number};
use crate::Table;

const MAX_BYTES: u64 = 2 << 30;
const START: &str = "\"Start Timestamp(us)\"";

#[derive(Deserialize)]
struct Times<'a> {
    #[serde(rename = "Start Timestamp(us)", borrow)]
    start: Option<&'a RawValue>,
    #[serde(rename = "Elapse Time(ms)", borrow)]
    elapsed: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Transit<'a> {
    #[serde(rename = "Transport Type", default)]
    transport: String,
    #[serde(rename = "Transit Size(MB)", borrow)]
    megabytes: Option<&'a RawValue>,
    #[serde(rename = "Transit Time(ms)", borrow)]
    millis: Option<&'a RawValue>,
}

/// A number, quoted or not, times ten to the power of `scale`.
fn scaled(number: Option<&RawValue>, scale: i32) -> Option<i64> {
    parse_decimal(number?.get().trim_matches('"').trim_end_matches("\\t").as_bytes(), scale)
}

/// An object at any level, with the key that it has and the step that it lies in.
struct Level<'a> {
    name: &'a str,
    step: Option<u64>,
    depth: usize,
    strings: &'a Strings,
    reported: &'a mut Reported,
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let (name, group) = self.name.split_once('@').map_or((self.name, None), |(name, group)| (name, Some(group)));
        let (mut times, mut sizes) = (None, BTreeMap::<String, Transit>::new());
        while let Some(key) = map.next_key::<String>()? {
            let ends = key.split_once('-').and_then(|(from, to)| from.parse().ok().zip(to.parse().ok()));
            let is_entry = self.depth == 3 || group.is_some();
            match (&*key, ends) {
                ("Communication Time Info", _) => times = Some(map.next_value::<Times>()?),
                ("Communication Bandwidth Info", _) => sizes = map.next_value()?,
                (_, Some(ends)) => {
                    let link: Transit = map.next_value()?;
                    let [Some(bytes), Some(busy)] = [link.megabytes, link.millis].map(|number| scaled(number, 6))
                    else {
                        return Err(M::Error::custom(format!("link {key} of {name} has no size or no time")));
                    };
                    self.reported.add_link(name, group.unwrap_or_default(), ends, &link.transport, bytes as u64, busy);
                }
                _ if is_entry || key.starts_with("Total") => drop(map.next_value::<IgnoredAny>()?),
                _ => {
                    let (step, depth) = (step_number(&key).or(self.step), self.depth + 1);
                    map.next_value_seed(Level {
                        name: &key,
                        step,
                        depth,
                        strings: self.strings,
                        reported: self.reported,
                    })?;
                }
            }
        }
        let Some(times) = times else { return Ok(()) };
        let sizes = sizes.iter().map(|(transport, size)| (&**transport, scaled(size.megabytes, 6).unwrap_or(0) as u64));
        let span = scaled(times.start, 3).zip(scaled(times.elapsed, 6));
        let span = span.ok_or_else(|| M::Error::custom(format!("{name} has no start time or no duration")))?;
        self.reported.add_collective(self.strings, (name, group), self.step, span, sizes);
        Ok(())
    }
}

pub fn read(table: &Table, trace: &Trace, reported: &mut Reported) {
    let mut text = Vec::new();
    if let Err(cause) = table.open().and_then(|stream| stream.take(MAX_BYTES).read_to_end(&mut text)) {
        table.unreadable(&trace.health, cause);
    }
    if text.len() as u64 == MAX_BYTES {
        table.unreadable(&trace.health, "only its first 2 GiB are read");
    }
    let before = reported.entries;
    let mut json = serde_json::Deserializer::from_slice(without_mark(&text));
    let top = Level { name: "", step: None, depth: 0, strings: &trace.strings, reported };
    if let Err(cause) = top.deserialize(&mut json).and_then(|()| json.end()) {
        table.unreadable(&trace.health, cause);
    }
    table.count(&trace.health, text.len() as u64, reported.entries - before, 0);
}

/// The start of the first collective in the head of a file.
pub fn first_start(head: &[u8]) -> Option<Nanos> {
    let value = &head[memchr::memmem::find(head, START.as_bytes())? + START.len()..];
    let digits = value.split(|byte| !byte.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    parse_decimal(digits, 3)
}
