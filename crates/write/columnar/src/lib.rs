//! Tables as typed columns, and as Parquet files.

#![forbid(unsafe_code)]

mod batch;
pub mod parquet;
mod schema;

pub use batch::{Batch, Column, Values, batches};
pub use schema::{Field, Type, schema};
