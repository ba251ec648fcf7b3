//! The reader against SQLite itself.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::*;

/// A tree of three levels with every type of value, long rows, freed pages and a column that was added later.
fn written_by_sqlite() -> (Vec<u8>, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let connection = Connection::open(file.path()).unwrap();
    let script = "PRAGMA page_size = 512; PRAGMA synchronous = off;
        CREATE TABLE \"Some rows\" ([row_id] INTEGER, Number DECIMAL(10, 2), text, PRIMARY KEY (row_id));
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
        INSERT INTO \"Some rows\" SELECT i * i * i * 7919 - 9, iif(i % 9, (1 - i % 2 * 2) * (1 << i % 63), i / 8.0),
            iif(i % 5, printf('%.*c', iif(i % 7, i % 40, i), 'x'), NULL) FROM n;
        DELETE FROM \"Some rows\" WHERE row_id % 3 = 0;
        ALTER TABLE \"Some rows\" ADD COLUMN later;
        INSERT INTO \"Some rows\" VALUES (5, 0, '', -1);";
    connection.execute_batch(script).unwrap();
    let mut query = connection.prepare("SELECT later, row_id, text, number, NULL FROM \"Some rows\"").unwrap();
    let rows = query.query_map([], |row| {
        let values = [0, 1, 2, 3, 4].map(|place| match row.get_ref_unwrap(place) {
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Real(number) => Value::Real(number),
            ValueRef::Text(text) => Value::Text(text),
            _ => Value::Null,
        });
        Ok(format!("{values:?}"))
    });
    (std::fs::read(file.path()).unwrap(), rows.unwrap().map(Result::unwrap).collect())
}

/// The rows, and whether a loss was reported.
fn read(bytes: &[u8]) -> (Vec<String>, bool) {
    let (path, health) = (Path::new("test.db"), Health::new(Path::new("")));
    let database = Database::open(Storage::Memory(bytes), path, &health).unwrap().unwrap();
    let columns = ["later", "rowId", "TEXT", "amount|number", "missing"];
    let rows = database.all("SOME_ROWS", columns, |row| Some(format!("{row:?}")));
    (rows, health.report().losses().next().is_some())
}

#[test]
fn gives_the_rows_that_sqlite_gives() {
    let (bytes, expected) = written_by_sqlite();
    assert!(expected.len() > 1000);
    assert!(read(&bytes) == (expected, false));
}

#[test]
fn a_cut_or_zeroed_file_gives_true_rows_and_a_loss() {
    let (mut bytes, expected) = written_by_sqlite();
    let cut = read(&bytes[..bytes.len() * 3 / 4 + 17]);
    bytes[20 * 512..40 * 512].fill(0);
    for (rows, is_loss) in [cut, read(&bytes)] {
        assert!(is_loss && (expected.len() / 4..expected.len()).contains(&rows.len()), "{} rows", rows.len());
        let mut remaining = expected.iter();
        assert!(rows.iter().all(|row| remaining.any(|true_row| true_row == row)));
    }
}
