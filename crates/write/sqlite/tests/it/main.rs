//! Every file is read back by SQLite itself.

mod errors;
mod indexes;
mod schema;
mod tables;

use npuprof_sqlite::{Database, Fields, Leaves};
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::NamedTempFile;

type Row = (i64, Vec<Value>);

fn create() -> (Database, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    (Database::new(file.reopen().unwrap()), file)
}

fn fill(fields: &mut impl Fields, values: &[Value]) {
    for value in values {
        match value {
            Value::Null => fields.null(),
            Value::Integer(value) => fields.int(*value),
            Value::Real(value) => fields.real(*value),
            Value::Text(value) => fields.text(value),
            Value::Blob(_) => unreachable!(),
        }
    }
}

fn pack(leaves: &mut Leaves, rows: &[Row]) {
    for (rowid, values) in rows {
        if leaves.add_short_rows(*rowid, 1, values.len(), |_, row| fill(row, values)) == 0 {
            fill(leaves, values);
            leaves.end_row(*rowid);
        }
    }
}

/// Writes a table of untyped columns `c0`, `c1`, … in chunks of the given count of rows.
fn write_table(db: &Database, name: &str, columns: usize, rows: &[Row], chunk: usize) {
    let columns: Vec<_> = (0..columns).map(|column| format!("c{column}")).collect();
    let table = db.table(name, &format!("CREATE TABLE {name} ({})", columns.join(", ")));
    let mut leaves = Leaves::new();
    for rows in rows.chunks(chunk) {
        pack(&mut leaves, rows);
        table.append(&mut leaves).unwrap();
        table.append(&mut leaves).unwrap(); // an empty chunk changes nothing
    }
    table.finish().unwrap();
}

fn numbered(count: i64) -> Vec<Row> {
    (1..=count).map(|rowid| (rowid, vec![Value::Integer(rowid * 3)])).collect()
}

fn open_checked(file: &NamedTempFile) -> Connection {
    let sqlite = Connection::open(file).unwrap();
    assert_eq!(one::<String>(&sqlite, "PRAGMA integrity_check"), "ok");
    assert_eq!(one::<u64>(&sqlite, "PRAGMA page_count") * 4096, file.as_file().metadata().unwrap().len());
    sqlite
}

fn one<T: rusqlite::types::FromSql>(sqlite: &Connection, sql: &str) -> T {
    sqlite.query_row(sql, [], |row| row.get(0)).unwrap()
}

fn read(sqlite: &Connection, table: &str) -> Vec<Row> {
    let mut query = sqlite.prepare(&format!("SELECT rowid, * FROM {table} ORDER BY rowid")).unwrap();
    let columns = query.column_count();
    let rows = query.query_map([], |row| Ok((row.get(0)?, (1..columns).map(|at| row.get_unwrap(at)).collect())));
    rows.unwrap().map(Result::unwrap).collect()
}

/// The count of levels in a b-tree, leaves included.
fn depth(sqlite: &Connection, name: &str) -> usize {
    let slashes = "length(path) - length(replace(path, '/', ''))";
    one(sqlite, &format!("SELECT max({slashes}) FROM dbstat WHERE name = '{name}' AND pagetype = 'leaf'"))
}

fn round_trip(columns: usize, rows: &[Row], chunk: usize) -> (Connection, NamedTempFile) {
    let (db, file) = create();
    write_table(&db, "t", columns, rows, chunk);
    db.finish().unwrap();
    let sqlite = open_checked(&file);
    assert!(read(&sqlite, "t") == rows, "SQLite reads other rows than were written");
    (sqlite, file)
}
