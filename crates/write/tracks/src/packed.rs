//! A window of one lane or curve as the page reads it. `timeline/packed.js` is the other end.

use npuprof_model::{Interval, Nanos, Strings, Sym};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::{Block, Curve, Item};

const MAX_LETTERS: usize = 100;

/// What decides a block's colour.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Device,
    Host,
    Collective,
    Task,
    Step,
}

impl Tone {
    fn of(item: Item) -> Self {
        match item {
            Item::Kernel(_) | Item::PathOnDevice => Self::Device,
            Item::Span(_) | Item::Marker(_) | Item::PathOnHost => Self::Host,
            Item::Collective(_) => Self::Collective,
            Item::Task(_) => Self::Task,
            Item::Step(_) | Item::Layer(_) => Self::Step,
        }
    }
}

/// The names that some blocks of one rank refer to. It serializes to a list of texts with their tones.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Names {
    list: Vec<(String, Tone)>,
    #[serde(skip)]
    places: FxHashMap<(Sym, Tone), usize>,
}

impl Names {
    fn place(&mut self, strings: &Strings, name: Sym, tone: Tone) -> usize {
        *self.places.entry((name, tone)).or_insert_with(|| {
            self.list.push((shortened(&strings[name]), tone));
            self.list.len() - 1
        })
    }

    /// About the size of its JSON.
    pub fn bytes(&self) -> usize {
        self.list.iter().map(|(text, _)| text.len() + 16).sum()
    }
}

/// Keeps both ends, because a Python frame has its function last.
fn shortened(text: &str) -> String {
    let head = text.char_indices().nth(MAX_LETTERS / 2).map(|(end, _)| end);
    let tail = text.char_indices().nth_back(MAX_LETTERS / 2 - 1).map(|(start, _)| start);
    match head.zip(tail) {
        Some((head, tail)) if head < tail => format!("{}…{}", &text[..head], &text[tail..]),
        _ => text.into(),
    }
}

/// Its times count from an origin, because JavaScript's numbers cannot hold nanoseconds since 1970.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Packed {
    Blocks {
        /// The place in the lane of the first event.
        first: usize,
        /// Five for each block: the gap before it, its duration, its name, its count and how many percent it is busy.
        numbers: Vec<i64>,
    },
    Curve {
        peak: f64,
        /// The time, the greatest value and the last value of each.
        samples: Vec<(Nanos, f64, f64)>,
    },
}

impl Packed {
    pub fn blocks(
        blocks: impl IntoIterator<Item = Block>,
        origin: Nanos,
        strings: &Strings,
        names: &mut Names,
    ) -> Self {
        let (mut first, mut numbers, mut reached) = (None, Vec::new(), origin);
        for block in blocks {
            first.get_or_insert(block.places.start);
            let (duration, longest) = (block.span.duration(), block.longest);
            let busy = if duration > 0 { (100.0 * block.busy as f64 / duration as f64).round() as i64 } else { 100 };
            let name = names.place(strings, longest.name, Tone::of(longest.item));
            numbers.extend([block.span.start - reached, duration, name as i64, block.places.len() as i64, busy]);
            reached = block.span.end;
        }
        Self::Blocks { first: first.unwrap_or(0), numbers }
    }

    pub fn curve(curve: &Curve, window: Interval, resolution: Nanos, origin: Nanos) -> Self {
        let samples = curve.samples(window, resolution).map(|sample| (sample.time - origin, sample.most, sample.last));
        Self::Curve { peak: curve.peak(), samples: samples.collect() }
    }

    /// Adds to all its times, for an earlier origin.
    pub fn delay(&mut self, by: Nanos) {
        match self {
            Self::Blocks { numbers, .. } => numbers.iter_mut().take(1).for_each(|first| *first += by),
            Self::Curve { samples, .. } => samples.iter_mut().for_each(|(time, ..)| *time += by),
        }
    }

    /// About the size of its JSON.
    pub fn bytes(&self) -> usize {
        let digits = |number: i64| number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 2;
        32 + match self {
            Self::Blocks { numbers, .. } => numbers.iter().copied().map(digits).sum(),
            Self::Curve { samples, .. } => samples.len() * 44,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!(shortened(&"µ".repeat(100)), "µ".repeat(100));
        let short = shortened(&format!("start{}end", "µ".repeat(500)));
        assert!(short.starts_with("startµ") && short.ends_with("µend") && short.chars().count() == 101, "{short}");
    }
}
