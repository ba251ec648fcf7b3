use super::*;

/// Returns the error, having checked that the file does not pass for a database.
fn refused(db: Database, file: &NamedTempFile) -> String {
    let error = db.finish().unwrap_err();
    assert!(!std::fs::read(file).unwrap().starts_with(b"SQLite"));
    error.to_string()
}

#[test]
fn rowids_must_ascend_within_and_across_chunks() {
    for (second_chunk, message) in [
        ([7, 7], "rowid 7 follows 7"),
        ([7, 6], "rowid 6 follows 7"),
        ([5, 6], "rowid 5 follows 5"),
        ([-1, 9], "rowid -1 follows 5"),
    ] {
        let (db, file) = create();
        let table = db.table("t", "CREATE TABLE t (a)");
        let mut leaves = Leaves::new();
        pack(&mut leaves, &numbered(5));
        table.append(&mut leaves).unwrap();
        pack(&mut leaves, &second_chunk.map(|rowid| (rowid, vec![Value::Null])));
        let error = table.append(&mut leaves).unwrap_err();
        assert_eq!(error.to_string(), format!("table t: {message}, but rowids must ascend"));
        assert_eq!(table.finish().unwrap_err().to_string(), "table t lost rows to an earlier error");
        assert_eq!(refused(db, &file), "table t was not finished");
    }
}

#[test]
fn a_row_must_be_ended() {
    let (db, _file) = create();
    let mut leaves = Leaves::new();
    leaves.int(1);
    let error = db.table("t", "CREATE TABLE t (a)").append(&mut leaves).unwrap_err();
    assert_eq!(error.to_string(), "table t: the last row was not ended");
}

#[test]
fn names_must_differ() {
    let (db, file) = create();
    write_table(&db, "t", 1, &[], 1);
    write_table(&db, "T", 1, &[], 1);
    assert_eq!(refused(db, &file), "the name T is used twice");
}

#[test]
fn an_index_must_be_sorted_and_cover_its_table() {
    for (table, entries, is_sorted, message) in [
        ("t", &[([6], 2), ([3], 1)][..], false, "index i was not finished"),
        ("t", &[([3], 1), ([3], 1)], false, "index i was not finished"),
        ("t", &[([3], 1)], true, "index i has 1 entries for 2 rows"),
        ("u", &[], true, "index i was started before its table u"),
    ] {
        let (db, file) = create();
        write_table(&db, "t", 1, &numbered(2), 2);
        assert_eq!(db.index("i", table, "CREATE INDEX i ON t (c0)", entries.iter().copied()).is_ok(), is_sorted);
        assert_eq!(refused(db, &file), message);
    }
}

#[test]
fn a_failed_write_fails_the_database() {
    let file = NamedTempFile::new().unwrap();
    let db = Database::new(std::fs::File::open(&file).unwrap());
    let table = db.table("t", "CREATE TABLE t (a)");
    let mut leaves = Leaves::new();
    pack(&mut leaves, &numbered(1));
    assert!(table.append(&mut leaves).unwrap_err().raw_os_error().is_some());
    assert!(table.finish().is_err());
    assert_eq!(refused(db, &file), "table t was not finished");
}
