//! Answers as text for a terminal, as rows of CSV or JSON, and as the views that SQL, Parquet and Python share.

#![forbid(unsafe_code)]

mod sql;
pub mod text;
pub mod views;

pub use sql::{Database, SqlError};
