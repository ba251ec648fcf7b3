//! Writes a new SQLite database page by page, without SQLite.
//!
//! Any thread packs rows into [`Leaves`]; [`Table::append`] writes them as they are and keeps only the open interior
//! page of each level in memory. The same calls in the same order give the same bytes. The layouts are those of
//! SQLite's "Database File Format".
//!
//! ```
//! use npuprof_sqlite::{Database, Fields, Leaves};
//!
//! let db = Database::new(tempfile::tempfile()?);
//! let table = db.table("TASK", "CREATE TABLE TASK (id INTEGER PRIMARY KEY, startNs INTEGER, name TEXT)");
//! let mut leaves = Leaves::new();
//! leaves.null(); // an INTEGER PRIMARY KEY is the rowid
//! leaves.int(1500);
//! leaves.text("MatMul");
//! leaves.end_row(7);
//! table.append(&mut leaves)?;
//! table.finish()?;
//! db.index("TaskIndex", "TASK", "CREATE INDEX TaskIndex ON TASK (startNs)", [([1500], 7)])?;
//! db.finish()?;
//! # std::io::Result::Ok(())
//! ```
//!
//! The SQL is stored, not parsed, which leaves two duties to the caller:
//!
//! - Give each value the type of its column. No affinity is applied, so a number in a `TEXT` column stays a number.
//! - Declare nothing that needs an automatic index or table: no `UNIQUE`, `AUTOINCREMENT` or `WITHOUT ROWID`, and no
//!   primary key but an `INTEGER PRIMARY KEY`.

#![forbid(unsafe_code)]

mod buffer;
mod database;
mod index;
mod interior;
mod leaves;
mod page;
mod pager;
mod record;
mod short_row;
mod table;

pub use database::Database;
pub use leaves::Leaves;
pub use record::{EncodedInteger, Fields};
pub use short_row::ShortRow;
pub use table::Table;

fn invalid(message: String) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidInput, message)
}
