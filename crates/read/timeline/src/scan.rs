//! Finds where JSON values begin and end, and decodes none of them.
//!
//! Most of a timeline is texts that repeat, which are looked up by their bytes, and members that nothing uses.

use std::borrow::Cow;

/// A value that is nested deeper has lost its closing brackets.
const MAX_DEPTH: usize = 64;

/// Why a value could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The text ends inside it.
    Cut,
    Malformed,
}

pub struct Scanner<'a> {
    text: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is no white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match self.text.get(self.at) {
                Some(&byte) if byte > b' ' => return Ok(byte),
                Some(_) => self.at += 1,
                None => return Err(Stop::Cut),
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, wanted: u8) -> Result<(), Stop> {
        if self.peek()? != wanted {
            return Err(Stop::Malformed);
        }
        self.at += 1;
        Ok(())
    }

    /// Calls `member` with each key of an object. It must read the value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &'a [u8]) -> Result<(), Stop>) -> Result<(), Stop> {
        self.expect(b'{')?;
        while self.peek()? != b'}' {
            let key = self.string()?;
            self.expect(b':')?;
            member(self, key)?;
            match self.peek()? {
                b',' => self.at += 1,
                b'}' => break,
                _ => return Err(Stop::Malformed),
            }
        }
        self.at += 1;
        Ok(())
    }

    /// The text of a value. That of a string has no quotes, and still has its escapes.
    #[inline(always)]
    pub fn value(&mut self) -> Result<&'a [u8], Stop> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => return self.string(),
            b'[' | b'{' => self.skip_nested()?,
            b'-' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                let ends = |&byte: &u8| matches!(byte, 0..=b'"' | b',' | b'}' | b']');
                self.at += self.text[start..].iter().position(ends).ok_or(Stop::Cut)?;
            }
            _ => return Err(Stop::Malformed),
        }
        Ok(&self.text[start..self.at])
    }

    /// The name that was just read, and what belongs to it. Kineto does not escape the quotes in a user's text.
    #[inline(always)]
    pub fn with_stray_quotes(&mut self, name: &'a [u8]) -> Result<&'a [u8], Stop> {
        let end = self.at;
        if matches!(self.peek()?, b',' | b'}') || self.text[end - 1] != b'"' {
            return Ok(name);
        }
        // Another member or another line shows that a quote was lost instead.
        let rest = &self.text[end..];
        let length = rest.windows(2).position(|pair| pair == b"\":" || pair[0] == b'\n').ok_or(Stop::Cut)?;
        self.at = end
            + rest[..length]
                .strip_suffix(b", \"pid")
                .filter(|more| more.ends_with(b"\""))
                .ok_or(Stop::Malformed)?
                .len();
        Ok(&self.text[end - 1 - name.len()..self.at - 1])
    }

    /// Where a value lies that was read since `start`.
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.at]
    }

    #[inline(always)]
    fn string(&mut self) -> Result<&'a [u8], Stop> {
        self.expect(b'"')?;
        let (start, mut end) = (self.at, self.at);
        loop {
            end += next_quote(&self.text[end..]).ok_or(Stop::Cut)?;
            let text = &self.text[start..end];
            end += 1;
            if text.last() != Some(&b'\\') || text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
                self.at = end;
                return Ok(text);
            }
        }
    }

    fn skip_nested(&mut self) -> Result<(), Stop> {
        let mut depth = 0usize;
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'[' | b'{' if depth == MAX_DEPTH => return Err(Stop::Malformed),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }
}

/// Most strings are so short that a call of `memchr` would cost more than looking at a few words.
#[inline(always)]
fn next_quote(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let Some(head) = text.first_chunk::<24>() else { return memchr::memchr(b'"', text) };
    for (place, word) in head.as_chunks::<8>().0.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'"'));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Some(place * 8 + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(head.len() + memchr::memchr(b'"', &text[head.len()..])?)
}

/// A string without its escapes. Kineto has written Windows paths unescaped, and those stay as they are.
pub fn unescape(raw: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(raw);
    if text.contains('\\') { serde_json::from_str(&format!("\"{text}\"")).map_or(text, Cow::Owned) } else { text }
}

/// The items of an array, as [`Scanner::value`] gives them.
pub fn items(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut scanner = Scanner::new(array);
    let mut separator = b'[';
    std::iter::from_fn(move || {
        scanner.expect(std::mem::replace(&mut separator, b',')).ok()?;
        scanner.value().ok()
    })
    .fuse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_end_where_json_says() {
        let text = br#"["a\"b\\", [1, "]"], -1.5e3 ,{"k": "}"}, "a string that is longer than three words\""]"#;
        let found: Vec<_> = items(text).map(unescape).collect();
        let long = "a string that is longer than three words\"";
        assert_eq!(found, ["a\"b\\", r#"[1, "]"]"#, "-1.5e3", r#"{"k": "}"}"#, long]);
        assert_eq!(items(b"[]").count(), 0);
    }

    #[test]
    fn every_prefix_of_an_object_is_cut_and_not_malformed() {
        let text = br#"{"a": [1, {"b": "\""}], "c": 12}"#;
        let read = |text| Scanner::new(text).object(|scanner, _| scanner.value().map(drop));
        assert!((0..text.len()).all(|length| read(&text[..length]) == Err(Stop::Cut)));
        assert_eq!((read(text), read(br#"{"a" 1}"#)), (Ok(()), Err(Stop::Malformed)));
    }
}
