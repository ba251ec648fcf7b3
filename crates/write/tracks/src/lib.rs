//! A trace as the tracks of a timeline.
//!
//! A [`Track`] is a curve, or some [`Lane`]s of events that do not overlap. Both answer a window of time with data
//! that is bounded by the window's resolution, however many events it holds. The report and the viewer draw the same
//! tracks, from the same [`Packed`] form.

#![forbid(unsafe_code)]

mod curve;
mod device;
mod host;
mod lane;
mod packed;
mod pyramid;
mod track;

pub use self::curve::{Curve, Sample};
pub use self::lane::{Block, Event, Item, Lane};
pub use self::packed::{Names, Packed};
pub use self::track::{Track, TrackKind, Tracks};
