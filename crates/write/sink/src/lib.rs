//! Tables and timeline lanes, and the writers that stream them into files.
//!
//! A [`Table`] or [`Lane`] holds no rows, only functions from an index to the rows or events of that item. A writer
//! calls them for many chunks at once and puts the bytes in order, so the output is the same at any thread count.

#![forbid(unsafe_code)]

mod chunks;
mod columns;
pub mod csv;
pub mod database;
pub mod json;
mod lane;
mod number;
mod staging;
mod table;
pub mod trace;
mod value;
mod views;

pub use chunks::{Part, write_in_order};
pub use columns::{Cells, Column, ColumnType, Columns, Filled};
pub use lane::{EmitEvents, Event, Events, Lane, Phase, Process, Thread};
pub use npuprof_base::{Nanos, Strings, Sym};
pub use staging::{StagedFile, Staging};
pub use table::{EmitRows, Rows, Table};
pub use value::Value;
pub use views::{Views, Wanted};
