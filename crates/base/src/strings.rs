//! Names and shapes repeat millions of times. Each is stored, and examined for escapes, once.

use std::num::NonZeroU32;
use std::ops::Index;
use std::sync::Arc;

use crate::Interner;

/// A string in [`Strings`]. It has no order, because its number differs from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sym(NonZeroU32);

impl Default for Sym {
    fn default() -> Self {
        Self::NA
    }
}

impl Sym {
    /// `N/A`, which is also the default.
    pub const NA: Self = Self::new(0);
    pub const EMPTY: Self = Self::new(1);

    const fn new(index: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index))
    }

    /// Its place in [`Strings::all`].
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A string, and whether it can be written as it is.
pub struct Text {
    text: Arc<str>,
    pub plain_in_json: bool,
    pub plain_in_csv: bool,
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_plain_in_json(text: &str) -> bool {
        !text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\')
    }

    pub fn is_plain_in_csv(text: &str) -> bool {
        !Self::is_formula(text) && !text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'))
    }

    /// Whether a spreadsheet would run this text. A signed number is only a number.
    pub fn is_formula(text: &str) -> bool {
        match text.as_bytes() {
            [b'=' | b'@' | b'\t' | b'\r', ..] => true,
            [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
            _ => false,
        }
    }
}

/// Clones share their strings.
#[derive(Clone)]
pub struct Strings(Arc<Interner<Arc<str>, Text>>);

impl Default for Strings {
    fn default() -> Self {
        let strings = Self(Arc::default());
        for text in ["N/A", ""] {
            strings.intern(text);
        }
        strings
    }
}

impl Strings {
    pub fn intern(&self, text: &str) -> Sym {
        Sym::new(self.0.intern(text, || {
            let (plain_in_json, plain_in_csv) = (Text::is_plain_in_json(text), Text::is_plain_in_csv(text));
            let text = Arc::<str>::from(text);
            (text.clone(), Text { text, plain_in_json, plain_in_csv })
        }))
    }

    pub fn find(&self, text: &str) -> Option<Sym> {
        self.0.find(text).map(Sym::new)
    }

    #[inline]
    pub fn text(&self, sym: Sym) -> &Text {
        self.0.get(sym.index() as u32)
    }

    pub fn all(&self) -> impl Iterator<Item = &Text> {
        self.0.values()
    }
}

impl Index<Sym> for Strings {
    type Output = str;

    #[inline]
    fn index(&self, sym: Sym) -> &str {
        self.text(sym).as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_strings_share_a_symbol() {
        let strings = Strings::default();
        let add = strings.intern("Add");
        assert_eq!((strings.intern("Add"), &strings[add]), (add, "Add"));
        assert_eq!((strings.intern("N/A"), strings.find(""), strings.find("Mul")), (Sym::NA, Some(Sym::EMPTY), None));
    }

    #[test]
    fn formulas_are_told_from_numbers() {
        assert!(["=1+1", "@SUM(A1)", "-2+3", "+cmd", "\t=1"].into_iter().all(Text::is_formula));
        assert!(!["-1", "+0.5", "a=b", "", "-"].into_iter().any(Text::is_formula));
    }
}
