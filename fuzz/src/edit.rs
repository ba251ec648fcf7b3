//! A change to the bytes of a file.

use libfuzzer_sys::arbitrary::{self, Arbitrary};

/// Values at which arithmetic and formats break.
const NUMBERS: [u64; 8] = [0, 1, 0xFFFF, 0x7FFF_FFFF, 0xFFFF_FFFF, i64::MAX as u64, 1 << 63, u64::MAX];
const WORDS: [&str; 8] =
    ["0", "-1", "1e308", "1e-308", "NaN", "4294967296", "9223372036854775807", "18446744073709551615"];

#[derive(Arbitrary, Debug)]
pub struct Edit {
    /// From the start of the file, wrapping at its end.
    at: u16,
    change: Change,
}

#[derive(Arbitrary, Debug)]
enum Change {
    Overwrite(Vec<u8>),
    Insert(Vec<u8>),
    Remove(u8),
    Cut,
    /// Some words of eight bytes are written twice, so whole records can be.
    Repeat(u8),
    /// A field of four or eight bytes gets one of [`NUMBERS`].
    Number {
        wide: bool,
        which: u8,
    },
    /// The next run of digits becomes one of [`WORDS`].
    Digits(u8),
}

impl Edit {
    pub fn apply(&self, bytes: &mut Vec<u8>) {
        let size = bytes.len();
        let at = usize::from(self.at) % (size + 1);
        let part = |start: usize, length: usize| start..size.min(start + length);
        let (old, new) = match self.change {
            Change::Overwrite(ref new) => (part(at, new.len()), new.clone()),
            Change::Insert(ref new) => (at..at, new.clone()),
            Change::Remove(length) => (part(at, length.into()), Vec::new()),
            Change::Cut => (at..size, Vec::new()),
            Change::Repeat(words) => (at..at, bytes[part(at, 8 * usize::from(words))].to_vec()),
            Change::Number { wide, which } => {
                let (width, number) = (if wide { 8 } else { 4 }, NUMBERS[usize::from(which) % NUMBERS.len()]);
                (part(at / width * width, width), number.to_le_bytes()[..width].to_vec())
            }
            Change::Digits(which) => {
                let start = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                (part(start, digits), WORDS[usize::from(which) % WORDS.len()].into())
            }
        };
        bytes.splice(old, new);
    }
}
