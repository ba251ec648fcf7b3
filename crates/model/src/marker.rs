//! The marks and ranges that a program sets through mstx or msproftx.

use crate::{Interval, Sym};

#[derive(Clone, Debug, Default)]
pub struct Marker {
    /// On the host.
    pub span: Interval,
    pub name: Sym,
    pub domain: Option<Sym>,
    pub thread: u32,
    pub is_range: bool,
    /// When a stream passed it. One in a graph is passed again at each replay.
    pub runs: Vec<MarkerRun>,
}

#[derive(Clone, Copy, Debug)]
pub struct MarkerRun {
    pub span: Interval,
    pub device: u16,
    pub stream: u32,
}
