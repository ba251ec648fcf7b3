//! One cell of a table, or one argument of an event.

use npuprof_base::{Nanos, Sym};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Empty in a CSV file.
    Null,
    Int(i64),
    /// A database gets one above `i64::MAX` as a float.
    Uint(u64),
    /// With as many digits as it takes. One that is not finite is `N/A`, or null.
    Real(f64),
    /// With at most this many decimals, and at least one.
    Rounded(f64, u8),
    /// Nanoseconds, written as microseconds with three decimals.
    Micros(Nanos),
    /// As `Micros`, for a point in time: a string in JSON and followed by a tab in CSV, so that nothing rounds it.
    Stamp(Nanos),
    /// In a database, its id in `STRING_IDS` unless the column is `TEXT`.
    Sym(Sym),
    Text(&'a str),
    /// Text of our own that needs no escaping anywhere.
    Word(&'a str),
    /// A word and a number, as one string.
    Numbered(&'a str, u64),
}

impl Value<'_> {
    pub const NA: Self = Self::Word("N/A");

    pub fn or_na(value: Option<impl Into<Self>>) -> Self {
        value.map_or(Self::NA, Into::into)
    }
}

macro_rules! from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Value<'_> {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
from!(Int: i64, i32, i16, u32, u16, u8);
from!(Uint: u64);
from!(Real: f64);
from!(Sym: Sym);

impl From<usize> for Value<'_> {
    #[inline]
    fn from(value: usize) -> Self {
        Self::Uint(value as u64)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A slice of values: `rows.row(cells![device.id, name, Value::Micros(duration)])`.
#[macro_export]
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { &[$($crate::Value::from($cell)),*] };
}

/// An event's arguments under keys that need no escaping: `args!["Task Id" => id]`.
#[macro_export]
macro_rules! args {
    ($($key:literal => $value:expr),* $(,)?) => { &[$(($crate::Value::Word($key), $crate::Value::from($value))),*] };
}
