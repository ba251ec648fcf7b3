use proptest::prelude::*;

use super::tables::any_width;
use super::*;

/// `integrity_check` looks every row up in the index, and compares the counts.
pub fn indexed<const COLUMNS: usize>(keys: &[[i64; COLUMNS]]) -> (Connection, NamedTempFile) {
    let (db, file) = create();
    let rows: Vec<Row> = (1..).zip(keys).map(|(rowid, key)| (rowid, key.map(Value::Integer).into())).collect();
    write_table(&db, "t", COLUMNS, &rows, 1000);
    let mut entries: Vec<_> = keys.iter().copied().zip(1..).collect();
    entries.sort_unstable();
    let columns = (0..COLUMNS).map(|column| format!("c{column}")).collect::<Vec<_>>().join(", ");
    db.index("i", "t", &format!("CREATE INDEX i ON t ({columns})"), entries.iter().copied()).unwrap();
    db.finish().unwrap();
    let sqlite = open_checked(&file);
    let in_index_order: Vec<i64> = {
        let mut query = sqlite.prepare(&format!("SELECT rowid FROM t INDEXED BY i ORDER BY {columns}")).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    assert!(in_index_order.iter().eq(entries.iter().map(|(_, rowid)| rowid)));
    (sqlite, file)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_keys_are_found(keys in proptest::collection::vec([any_width(), any_width()], 0..1500)) {
        indexed(&keys);
    }
}

#[test]
fn every_count_of_entries_up_to_three_levels() {
    let keys: Vec<_> = (0..220).map(|key| [i64::MAX - key; 32]).collect();
    let depths: Vec<_> = (0..keys.len()).map(|count| depth(&indexed(&keys[..count]).0, "i")).collect();
    assert_eq!((depths.first(), depths.last()), (Some(&1), Some(&3)));
}

#[test]
fn four_levels_with_equal_keys() {
    let keys: Vec<_> = (0..4000).map(|row| [i64::MIN + row % 7; 32]).collect();
    assert_eq!(depth(&indexed(&keys).0, "i"), 4);
}
