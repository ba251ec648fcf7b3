//! The values of one row. A record is a header with the type of each value, followed by the values.

use std::borrow::Cow;

use npuprof_base::{LATEST, parse_decimal};
use npuprof_model::{Interval, Nanos};

/// A column that the table lacks is null, and so is a blob.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
}

impl<'a> Value<'a> {
    /// Some versions store numbers as texts.
    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Null => None,
            Self::Integer(number) => Some(number),
            Self::Real(number) => Some(number as i64),
            Self::Text(text) => integer_in(text),
        }
    }

    #[inline]
    pub fn real(self) -> Option<f64> {
        match self {
            Self::Null => None,
            Self::Integer(number) => Some(number as f64),
            Self::Real(number) => Some(number).filter(|number| number.is_finite()),
            Self::Text(_) => self.text().trim().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Null => "".into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Real(number) => number.to_string().into(),
            Self::Text(text) => String::from_utf8_lossy(text),
        }
    }

    #[inline]
    pub fn id(self) -> Option<u32> {
        self.integer().and_then(npuprof_exported::id)
    }

    #[inline]
    pub fn device(self) -> Option<u16> {
        self.integer()?.try_into().ok()
    }

    /// The thread in a `globalTid`, whose upper half is the process.
    #[inline]
    pub fn thread(self) -> u32 {
        self.integer().unwrap_or(0) as u32
    }

    #[inline]
    pub fn time(self) -> Option<Nanos> {
        self.integer().filter(|time| (0..=LATEST).contains(time))
    }

    /// The span from this time to another.
    #[inline]
    pub fn until(self, end: Self) -> Option<Interval> {
        let start = self.time()?;
        Some(Interval { start, end: end.time()?.max(start) })
    }
}

#[inline(never)]
fn integer_in(text: &[u8]) -> Option<i64> {
    parse_decimal(text, 0).or_else(|| str::from_utf8(text).ok()?.trim().parse().ok())
}

/// Takes a number of up to nine bytes, the most significant first, from the front of `bytes`.
#[inline(always)]
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    if first < 0x80 {
        return Some(first.into());
    }
    let mut number = u64::from(first & 0x7f);
    for _ in 1..8 {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some(number << 8 | u64::from(*bytes.split_off_first()?))
}

/// The bytes of a value of each type that is no text or blob.
static FIXED_LENGTHS: [u8; 12] = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];

/// Puts the values of a record into `row`. `slots` has the place there of each of the first columns that is wanted.
#[inline(always)]
pub fn decode<'a>(record: &'a [u8], slots: &[Option<u8>], row: &mut [Value<'a>]) -> Option<()> {
    let mut types = record;
    let (header, mut values) = record.split_at_checked(usize::try_from(varint(&mut types)?).ok()?)?;
    types = header.get(record.len() - types.len()..)?;
    for slot in slots {
        // A row from before a column was added ends early.
        if types.is_empty() {
            break;
        }
        let serial_type = varint(&mut types)?;
        let length = match serial_type {
            0..12 => FIXED_LENGTHS[serial_type as usize].into(),
            _ => usize::try_from((serial_type - 12) / 2).ok()?,
        };
        let from_here = values;
        let bytes = values.split_off(..length)?;
        let Some(slot) = *slot else { continue };
        row[usize::from(slot)] = match serial_type {
            1..=6 => Value::Integer(match from_here.first_chunk() {
                Some(&word) => i64::from_be_bytes(word) >> (64 - 8 * length),
                None => {
                    bytes[1..].iter().fold(bytes[0].cast_signed().into(), |high: i64, &low| high << 8 | i64::from(low))
                }
            }),
            7 => Value::Real(f64::from_be_bytes(*bytes.first_chunk()?)),
            8 | 9 => Value::Integer(serial_type as i64 - 8),
            13.. if serial_type % 2 == 1 => Value::Text(bytes),
            _ => Value::Null,
        };
    }
    Some(())
}
