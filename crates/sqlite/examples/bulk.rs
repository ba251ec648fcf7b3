//! Writes two million rows shaped like a profile's, on one thread: `time bulk FILE`.

use std::fs::File;
use std::io;

use npuprof_sqlite::{Database, Leaves};

const ROWS: i64 = 2_000_000;
const INDEXED_ROWS: i64 = 100_000;
const CHUNK: i64 = 4096;

fn start_ns(row: i64) -> i64 {
    1_780_000_000_000_000_000 + row * 2500
}

fn fill(db: &Database, name: &str, rows: i64) -> io::Result<()> {
    let table = db.table(name, &format!("CREATE TABLE {name} (startNs, endNs, device, task, name, stream, value)"));
    let mut leaves = Leaves::new();
    for row in 1..=rows {
        for value in [start_ns(row), start_ns(row) + 900, 0, row, row * 7919 % 600, row % 40] {
            leaves.int(std::hint::black_box(value));
        }
        leaves.real(row as f64 * 0.37);
        leaves.end_row(row);
        if row % CHUNK == 0 || row == rows {
            table.append(&mut leaves)?;
        }
    }
    table.finish()
}

fn main() -> io::Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| io::Error::other("usage: bulk FILE"))?;
    let db = Database::new(File::create_new(path)?);
    fill(&db, "TASK", INDEXED_ROWS)?;
    let entries = (1..=INDEXED_ROWS).map(|row| ([start_ns(row), row], row));
    db.index("TaskIndex", "TASK", "CREATE INDEX TaskIndex ON TASK (startNs, task)", entries)?;
    fill(&db, "API", ROWS - INDEXED_ROWS)?;
    db.finish()
}
