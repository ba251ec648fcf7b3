//! Joins a message that takes several records. The bytes are joined first, because a cut may fall inside a character.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::Nanos;

/// A marker's id and start, which all its records have.
pub type Key = (u64, Nanos);

pub struct Piece {
    pub key: Key,
    pub part: u16,
    pub bytes: Box<[u8]>,
}

#[derive(Default)]
pub struct Joined {
    pub bytes: Vec<u8>,
    /// Whether the bytes begin with part 0.
    pub has_head: bool,
    pub has_gap: bool,
}

/// Pieces may come in any order.
pub fn join(mut pieces: Vec<Piece>) -> FxHashMap<Key, Joined> {
    pieces.sort_by_key(|piece| (piece.key, piece.part));
    pieces.dedup_by_key(|piece| (piece.key, piece.part));
    let message = |parts: &[Piece]| {
        let bytes = parts.iter().flat_map(|piece| &piece.bytes).copied().collect();
        let has_head = parts[0].part == 0;
        let has_gap = usize::from(parts[parts.len() - 1].part) != parts.len() - usize::from(has_head);
        (parts[0].key, Joined { bytes, has_head, has_gap })
    };
    pieces.chunk_by(|a, b| a.key == b.key).map(message).collect()
}

/// The text of a message, without a last character that the record had no room to finish.
#[inline]
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(error) if error.error_len().is_none() => String::from_utf8_lossy(&bytes[..error.valid_up_to()]),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_join_in_order_and_a_gap_shows() {
        let bytes = "推理".as_bytes();
        let piece = |id, part, bytes: &[u8]| Piece { key: (id, 0), part, bytes: bytes.into() };
        let joined =
            join(vec![piece(1, 1, &bytes[4..]), piece(2, 0, b"a"), piece(1, 0, &bytes[..4]), piece(2, 2, b"c")]);
        assert_eq!((text(&joined[&(1, 0)].bytes), joined[&(1, 0)].has_gap), ("推理".into(), false));
        assert_eq!((text(&joined[&(2, 0)].bytes), joined[&(2, 0)].has_gap), ("ac".into(), true));
        assert_eq!(text(&bytes[..4]), "推");
    }
}
