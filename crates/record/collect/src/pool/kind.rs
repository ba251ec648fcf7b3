//! The kinds of entry in a ring.

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryKind(pub(super) u32);

impl EntryKind {
    /// Fills the ring up to its end.
    pub(super) const PADDING: Self = Self(0);
    /// The process and thread of the entries that follow.
    pub(super) const OWNER: Self = Self(1);
    /// These hold a time, an id and a tag, then text. The tag is a domain's hash, or a stamp's category and
    /// payload type.
    pub const MARK: Self = Self(2);
    pub const RANGE_START: Self = Self(3);
    pub const RANGE_END: Self = Self(4);
    pub const STREAM_MARK: Self = Self(5);
    pub const STAMP_MARK: Self = Self(6);
    pub const STAMP_PUSH: Self = Self(7);
    pub const STAMP_RANGE_START: Self = Self(8);
    pub const DOMAIN_NAME: Self = Self(9);
    pub const CATEGORY_NAME: Self = Self(10);
    /// These hold a record of the reporting interface, as it was given.
    pub const API: [Self; 2] = [Self(16), Self(17)];
    pub const COMPACT: [Self; 2] = [Self(18), Self(19)];
    pub const ADDITIONAL: [Self; 2] = [Self(20), Self(21)];
    pub const VARIABLE: Self = Self(22);
    pub const AICPU: Self = Self(23);
}
