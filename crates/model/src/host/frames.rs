//! Places in Python source.

use crate::{Strings, Sym};

crate::index_type! {
    /// A list of frames; see [`Host::stack`](crate::Host::stack).
    StackId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: Sym,
    pub line: u32,
    pub function: Sym,
}

impl Frame {
    /// From `model.py(12): forward`, as PyTorch writes it. A built-in function has no frame.
    pub fn parse(strings: &Strings, text: &str) -> Option<Self> {
        let (place, function) = text.trim().rsplit_once("): ")?;
        let (file, line) = place.rsplit_once('(')?;
        Some(Self { line: line.parse().ok()?, file: strings.intern(file), function: strings.intern(function) })
    }

    pub fn text(&self, strings: &Strings) -> String {
        format!("{}({}): {}", &strings[self.file], self.line, &strings[self.function])
    }
}
