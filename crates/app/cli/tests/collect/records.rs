//! Reads what the library wrote, by the vendor's offsets rather than by the writer's own code.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::{entries, name};

pub const MARK: u32 = 0;
pub const PUSH_POP: u32 = 1;
pub const RANGE: u32 = 2;

/// The slices of each stream in `folder/data`, in order.
pub fn slices(folder: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let mut streams: BTreeMap<String, BTreeMap<u32, PathBuf>> = BTreeMap::new();
    for path in entries(&folder.join("data")) {
        if let Some((stream, Ok(number))) = name(&path).rsplit_once(".slice_").map(|(stream, n)| (stream, n.parse())) {
            streams.entry(stream.into()).or_default().insert(number, path.clone());
        }
    }
    streams.into_iter().map(|(stream, slices)| (stream, slices.into_values().collect())).collect()
}

pub fn stream(folder: &Path, name: &str) -> Vec<u8> {
    let slices = slices(folder).remove(name).unwrap_or_default();
    slices.iter().map(|slice| fs::read(slice).unwrap()).collect::<Vec<_>>().concat()
}

pub fn number<const N: usize>(record: &[u8], offset: usize) -> u64 {
    record[offset..offset + N].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

#[derive(Debug)]
pub struct Marker {
    pub message: String,
    /// Empty for a stamp.
    pub domain: String,
    pub event: u32,
    pub process: u64,
    pub thread: u64,
    pub category: u64,
    pub id: u64,
    pub start: u64,
    pub end: u64,
}

/// In order of their start.
pub fn markers(capture: &Path) -> Vec<Marker> {
    let host = capture.join("host");
    let dictionary = String::from_utf8(stream(&host, "unaging.additional.hash_dic")).unwrap();
    let names: BTreeMap<_, _> = dictionary.lines().filter_map(|line| line.split_once(':')).collect();
    let bytes = ["aging", "unaging"].map(|life| stream(&host, &format!("{life}.additional.msproftx"))).concat();
    let mut markers: Vec<Marker> = Vec::new();
    for record in bytes.chunks(256) {
        assert_eq!((record.len(), number::<2>(record, 0), number::<2>(record, 2)), (256, 0x5A5A, 20500));
        let text = str::from_utf8(record[100..].split(|&byte| byte == 0).next().unwrap()).unwrap();
        if number::<2>(record, 26) > 0 {
            markers.last_mut().unwrap().message.push_str(text);
            continue;
        }
        let is_stamp = number::<2>(record, 24) == 0;
        markers.push(Marker {
            message: text.into(),
            domain: if is_stamp { "" } else { names[&*number::<8>(record, 88).to_string()] }.into(),
            event: number::<4>(record, 48) as u32,
            process: number::<4>(record, 36),
            thread: number::<4>(record, 40),
            category: number::<4>(record, 44),
            id: number::<8>(record, 80),
            start: number::<8>(record, 64),
            end: number::<8>(record, 72),
        });
    }
    markers.sort_by_key(|marker| marker.start);
    markers
}

pub fn messages(markers: &[Marker]) -> Vec<&str> {
    markers.iter().map(|marker| marker.message.as_str()).collect()
}
