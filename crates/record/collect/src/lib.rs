//! What the launcher and the library in the user's process share.
//!
//! Application threads copy records into a [`pool`] of rings. One background thread empties the rings, another the
//! [`device`] channels of the [`driver`], and both write to the streams of a [`capture`].

pub mod capture;
pub mod clock;
pub mod config;
pub mod device;
pub mod driver;
pub mod host;
pub mod markers;
pub mod pool;
pub mod system;
pub mod threads;
