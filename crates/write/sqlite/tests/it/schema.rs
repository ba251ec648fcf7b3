use super::indexes::indexed;
use super::*;

#[test]
fn sqlite_reads_extends_and_empties_a_schema_of_any_size() {
    // The last has statements that need overflow pages.
    for (tables, columns) in [(0, 1), (1, 1), (70, 20), (400, 300), (3, 1500)] {
        let (db, file) = create();
        for table in 0..tables {
            write_table(&db, &format!("t{table}"), columns, &numbered(table % 3), 10);
        }
        db.finish().unwrap();
        let sqlite = open_checked(&file);
        assert_eq!(one::<i64>(&sqlite, "SELECT count(*) FROM sqlite_schema"), tables);
        sqlite.execute_batch("PRAGMA synchronous = OFF; BEGIN").unwrap();
        for table in 0..60 {
            let sql = format!("CREATE TABLE new{table} (name TEXT PRIMARY KEY); INSERT INTO new{table} VALUES ('x')");
            sqlite.execute_batch(&sql).unwrap();
        }
        for table in 0..tables {
            assert_eq!(one::<i64>(&sqlite, &format!("SELECT count(c0) FROM t{table}")), table % 3);
            sqlite.execute_batch(&format!("DROP TABLE t{table}")).unwrap();
        }
        sqlite.execute_batch("COMMIT").unwrap();
        assert_eq!(one::<String>(&open_checked(&file), "SELECT name FROM new59"), "x");
    }
}

#[test]
fn sqlite_drops_the_only_table() {
    let (sqlite, file) = round_trip(1, &numbered(10), 10);
    sqlite.execute_batch("DROP TABLE t").unwrap();
    assert_eq!(one::<i64>(&open_checked(&file), "SELECT count(*) FROM sqlite_schema"), 0);
}

#[test]
fn sqlite_changes_rows_under_an_index() {
    let (sqlite, file) = indexed(&(0..6000).map(|row| [row * 7919 % 6000]).collect::<Vec<_>>());
    let changes = "INSERT INTO t SELECT c0 FROM t; DELETE FROM t WHERE c0 % 3 = 0; UPDATE t SET c0 = c0 << 30";
    sqlite.execute_batch(changes).unwrap();
    assert_eq!(one::<i64>(&open_checked(&file), "SELECT count(*) FROM t INDEXED BY i WHERE c0 >= 1 << 30"), 8000);
}
