//! One cell of a table, or one argument of an event.

use std::borrow::Cow;

use npuprof_base::{Nanos, Strings, Sym};

use crate::{csv, number};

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

impl<'a> Value<'a> {
    pub const NA: Self = Self::Word("N/A");

    pub fn or_na(value: Option<impl Into<Self>>) -> Self {
        value.map_or(Self::NA, Into::into)
    }

    /// The value as a float, if it is a number. Times are microseconds.
    #[inline]
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::Uint(value) => Some(value as f64),
            Self::Real(value) => Some(value),
            Self::Rounded(value, decimals) => Some(number::round(value, decimals)),
            Self::Micros(nanos) | Self::Stamp(nanos) => Some(nanos as f64 / 1000.0),
            _ => None,
        }
    }

    /// The value as text, with no quoting.
    #[inline]
    pub fn text(&self, strings: &'a Strings) -> Cow<'a, str> {
        match *self {
            Self::Sym(sym) => strings[sym].into(),
            Self::Text(text) | Self::Word(text) => text.into(),
            Self::Null => "".into(),
            _ => self.printed(strings).into(),
        }
    }

    fn printed(&self, strings: &Strings) -> String {
        let mut field = Vec::new();
        csv::value(&mut field, self, strings);
        String::from_utf8_lossy(&field).trim_end().to_owned()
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

/// An event's arguments under keys that need no escaping: `args!["Task Id" => id]`.
#[macro_export]
macro_rules! args {
    ($($key:literal => $value:expr),* $(,)?) => { &[$(($crate::Value::Word($key), $crate::Value::from($value))),*] };
}
