//! Makes the next input by adding one edit to an earlier one.
//!
//! libFuzzer's own mutations know nothing of fields, records and words, so most of theirs would end at the first check.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};

use crate::Seed;
use crate::input::{Edit, Input};

/// Values at which arithmetic and formats break.
const NUMBERS: [u64; 12] =
    [0, 1, 0x7FFF, 0x8000, 0xFFFE, 0xFFFF, 0x7FFF_FFFF, 0xFFFF_FFFF, (1 << 62) - 1, (1 << 63) - 1, 1 << 63, u64::MAX];
const NUMERALS: &str = "0 -1 0.001 1e308 1e-308 NaN inf 65535 65536 2147483648 4294967295 4294967296 \
    4611686018427387 9223372036854775 4611686018427387903 9223372036854775807 -9223372036854775808 18446744073709551615";
const SYMBOLS: [&str; 22] = [
    "\"", ",", ";", ":", ".", "-", "_", " ", "\t", "\n", "\r\n", "\0", "\\", "/", "[", "]", "{", "}", "null", "é",
    "\u{feff}", "\\ud800",
];
/// Those of most fixed-size records, and of a database's pages and an archive's blocks.
const RECORD_SIZES: [usize; 8] = [24, 32, 40, 64, 64, 128, 256, 512];

/// Some bytes of a file, and what takes their place.
type Change = (Range<usize>, Vec<u8>);

/// Changes the input in `data[..size]`, and returns its new size.
pub fn mutate(seeds: &[Seed], data: &mut [u8], size: usize, max_size: usize, entropy: u32) -> usize {
    let random = &mut SmallRng::seed_from_u64(entropy.into());
    let is_ours = |seed: usize| seeds.get(seed).is_some_and(|seed| !seed.editable.is_empty());
    let earlier = Input::parse(&data[..size]).filter(|input| is_ours(input.seed.into()) && !random.random_ratio(1, 32));
    let mut input = earlier.unwrap_or_else(|| {
        let seed = (0..seeds.len()).filter(|&seed| is_ours(seed)).choose(random).expect("a target has seeds");
        Input { seed: seed as u8, variant: random.random(), edits: Vec::new() }
    });
    if random.random_ratio(1, 16) {
        input.variant = random.random();
    }
    if !input.edits.is_empty() && random.random_ratio(1, 3) {
        input.edits.remove(random.random_range(..input.edits.len()));
    }
    input.edits.push(next_edit(&seeds[usize::from(input.seed)], &input, random));
    let bytes = input.to_bytes();
    let size = bytes.len().min(max_size);
    data[..size].copy_from_slice(&bytes[..size]);
    size
}

fn next_edit(seed: &Seed, input: &Input, random: &mut SmallRng) -> Edit {
    let latest = input.edits.last().map(|edit| usize::from(edit.file)).filter(|file| seed.editable.contains(file));
    let file = latest.filter(|_| random.random_ratio(2, 3)).unwrap_or_else(|| *seed.editable.choose(random).unwrap());
    let bytes = input.edited(file, &seed.files[file].bytes);
    // Ids, times and names only match if they come from the same seed.
    let donor = &seed.files[if random.random() { file } else { *seed.editable.choose(random).unwrap() }].bytes;
    let mut editor = Editor { bytes: &bytes, donor, random };
    let (old, inserted) = match editor.random.random_range(0..16) {
        0 => editor.change_any(),
        _ if seed.files[file].is_text => editor.change_text(),
        _ => editor.change_records(),
    };
    Edit { file: file as u8, at: old.start as u32, removed: old.len().try_into().unwrap_or(u16::MAX), inserted }
}

struct Editor<'a> {
    bytes: &'a [u8],
    /// A sound file to copy from.
    donor: &'a [u8],
    random: &'a mut SmallRng,
}

impl Editor<'_> {
    fn change_any(&mut self) -> Change {
        let (at, length) = (self.place_in(self.bytes), self.random.random_range(1..64));
        match self.random.random_range(0..5) {
            0 => (at..self.bytes.len(), Vec::new()),
            1 => (at..at + length, Vec::new()),
            2 => (at..at + length, vec![0; length]),
            3 => (at..at, self.donated(length, 1)),
            _ => (at..at + 1, vec![self.random.random()]),
        }
    }

    fn change_records(&mut self) -> Change {
        if self.random.random_ratio(5, 6) {
            return self.change_field();
        }
        let size = *RECORD_SIZES.choose(self.random).unwrap();
        let at = self.place_in(self.bytes) / size * size;
        match self.random.random_range(0..4) {
            0 => (at..at + size, Vec::new()),
            1 => (at..at + size, self.donated(size, size)),
            2 => (at..at, self.donated(size, size)),
            _ => (at..at, part(self.bytes, at..at + size).into()),
        }
    }

    fn change_field(&mut self) -> Change {
        let width = *[1, 1, 2, 4, 4, 8, 8].choose(self.random).unwrap();
        let alignment = if self.random.random_ratio(1, 4) { 1 } else { width };
        let at = self.place_in(self.bytes) / alignment * alignment;
        let old = part(self.bytes, at..at + width).iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
        let new = match self.random.random_range(0..8) {
            0 => return (at..at + width, self.donated(width, alignment)),
            1 => old ^ 1 << self.random.random_range(..8 * width),
            2 => old.wrapping_add_signed(self.random.random_range(-8..=8) << self.random.random_range(0..20)),
            3 => self.random.random_range(0..32),
            4 => self.random.random(),
            // Databases are big-endian.
            5 => NUMBERS.choose(self.random).unwrap().swap_bytes() >> (64 - 8 * width),
            _ => *NUMBERS.choose(self.random).unwrap(),
        };
        (at..at + width, new.to_le_bytes()[..width].into())
    }

    fn change_text(&mut self) -> Change {
        let (at, from) = (self.place_in(self.bytes), self.place_in(self.donor));
        let is_digit = |byte: u8| byte.is_ascii_digit();
        let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let is_in_value = |byte: u8| !b",;:\"{}[]\n".contains(&byte);
        let is_in_line = |byte: u8| byte != b'\n';
        let (digits, word) = (run(self.bytes, at, is_digit), run(self.bytes, at, is_in_word));
        let line = run(self.bytes, at, is_in_line);
        let donated_line = || [&self.donor[run(self.donor, from, is_in_line)], b"\n"].concat();
        match self.random.random_range(0..14) {
            0..=3 => (digits, NUMERALS.split(' ').choose(self.random).unwrap().into()),
            4 => (digits, self.random.random_range(0..70u8).to_string().into()),
            5 => {
                let place = digits.choose(self.random).unwrap_or(at);
                (place..place + 1, vec![self.random.random_range(b'0'..=b'9')])
            }
            6 => (digits, self.donor[run(self.donor, from, is_digit)].into()),
            7 => (word, self.donor[run(self.donor, from, is_in_word)].into()),
            8 => (run(self.bytes, at, is_in_value), self.donor[run(self.donor, from, is_in_value)].into()),
            9 => (word, Vec::new()),
            10 => (at..at + self.random.random_range(0..2), SYMBOLS.choose(self.random).unwrap().as_bytes().into()),
            11 => (line.start..line.end + 1, Vec::new()),
            _ => (line.start..line.start, donated_line()),
        }
    }

    /// Long records are mostly padding, so a place close behind a byte that is not zero is preferred.
    fn place_in(&mut self, bytes: &[u8]) -> usize {
        let places: [usize; 4] = std::array::from_fn(|_| self.random.random_range(..bytes.len().max(1)));
        let is_used = |&at: &usize| part(bytes, at.saturating_sub(12)..at + 1).iter().any(|&byte| byte != 0);
        places.into_iter().find(is_used).unwrap_or(places[0])
    }

    fn donated(&mut self, length: usize, alignment: usize) -> Vec<u8> {
        let from = self.place_in(self.donor) / alignment * alignment;
        part(self.donor, from..from + length).into()
    }
}

fn part(bytes: &[u8], range: Range<usize>) -> &[u8] {
    &bytes[range.start.min(bytes.len())..range.end.min(bytes.len())]
}

/// The run of bytes of one class that has the place `at`, or else the next one.
fn run(bytes: &[u8], at: usize, is_in: impl Fn(u8) -> bool) -> Range<usize> {
    let inside = at + bytes[at..].iter().take_while(|&&byte| !is_in(byte)).count();
    let before = bytes[..inside].iter().rev().take_while(|&&byte| is_in(byte)).count();
    inside - before..inside + bytes[inside..].iter().take_while(|&&byte| is_in(byte)).count()
}
