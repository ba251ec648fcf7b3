//! What libFuzzer keeps in its corpus: the number of a seed, and edits to its files.

use std::io::Read;

#[derive(Default)]
pub struct Input {
    pub seed: u8,
    /// A number by which a target chooses among its ways to read.
    pub variant: u8,
    pub edits: Vec<Edit>,
}

/// Replaces some bytes of a file.
pub struct Edit {
    pub file: u8,
    pub at: u32,
    pub removed: u16,
    pub inserted: Vec<u8>,
}

impl Input {
    /// An edit that is cut short is left out.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let [seed, variant] = take(&mut bytes)?;
        Some(Self { seed, variant, edits: std::iter::from_fn(|| Edit::parse(&mut bytes)).collect() })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![self.seed, self.variant];
        for Edit { file, at, removed, inserted } in &self.edits {
            let length = inserted.len() as u16;
            bytes.extend(
                [&[*file][..], &at.to_le_bytes(), &removed.to_le_bytes(), &length.to_le_bytes(), inserted].concat(),
            );
        }
        bytes
    }

    /// What the edits make of a file.
    pub fn edited(&self, file: usize, sound: &[u8]) -> Vec<u8> {
        let mut bytes = sound.to_vec();
        for edit in self.edits.iter().filter(|edit| usize::from(edit.file) == file) {
            let start = bytes.len().min(edit.at as usize);
            let end = bytes.len().min(start + usize::from(edit.removed));
            bytes.splice(start..end, edit.inserted.iter().copied());
        }
        bytes
    }
}

impl Edit {
    fn parse(bytes: &mut &[u8]) -> Option<Self> {
        let [file] = take(bytes)?;
        let at = u32::from_le_bytes(take(bytes)?);
        let removed = u16::from_le_bytes(take(bytes)?);
        let length = u16::from_le_bytes(take(bytes)?);
        Some(Self { file, at, removed, inserted: bytes.split_off(..usize::from(length))?.into() })
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let mut taken = [0; N];
    bytes.read_exact(&mut taken).ok().map(|()| taken)
}
