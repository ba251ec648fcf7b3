use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::*;

fn text(len: usize) -> Value {
    let mut text = format!("{len}-abcdefg").repeat(len / 9 + 1);
    text.truncate(len);
    Value::Text(text)
}

pub fn any_width() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64).prop_map(|(bits, shift)| bits >> shift)
}

fn any_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        2 => Just(Value::Null),
        8 => any_width().prop_map(Value::Integer),
        3 => any::<f64>().prop_filter("NaN reads as NULL", |real| !real.is_nan()).prop_map(Value::Real),
        3 => vec(any::<char>(), 0..40).prop_map(|chars| Value::Text(chars.into_iter().collect())),
        1 => (0..14_000usize).prop_map(text),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_rows_read_back(rows in btree_map(any_width(), vec(any_value(), 4), 0..200), chunk in 1..80usize) {
        round_trip(4, &Vec::from_iter(rows), chunk);
    }
}

#[test]
fn short_rows_of_every_length_and_count_of_columns() {
    for columns in [1, 2, 3, 14, 15, 16, 40, 126, 127, 300] {
        let value = |row: i64, column: i64| match (row + column) % 4 {
            0 if column < 4 => text(row as usize % 70),
            1 => Value::Real(0.5),
            _ if row % 3 == 0 => Value::Null,
            _ => Value::Integer(i64::MAX >> (row % 64)),
        };
        let row = |row| (row * row * row, (0..columns).map(|column| value(row, column)).collect());
        round_trip(columns as usize, &Vec::from_iter((1..700).map(row)), 500);
    }
}

#[test]
fn integers_and_rowids_at_the_edge_of_every_width() {
    let mut edges: Vec<i64> =
        (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1]).flat_map(|edge| [edge, !edge]).collect();
    edges.extend([i64::MIN, i64::MAX]);
    edges.sort_unstable();
    edges.dedup();
    let rows: Vec<Row> = edges.into_iter().map(|edge| (edge, vec![Value::Integer(edge)])).collect();
    round_trip(1, &rows, 1);
    round_trip(1, &rows, 1000);
}

#[test]
fn text_of_every_length_around_the_overflow_thresholds() {
    let lengths = (0..130).chain(4040..4110).chain(4560..4600).chain(8130..8200).chain([300_000]);
    let rows: Vec<Row> = lengths.map(|len| (i64::MIN + len as i64, vec![text(len)])).collect();
    round_trip(1, &rows, 7);
}

#[test]
fn headers_around_the_one_byte_length() {
    for columns in [125, 126, 127, 128, 129, 1999] {
        round_trip(columns, &[(1, (0..columns as i64).map(Value::Integer).collect())], 1);
    }
}

#[test]
fn every_count_of_leaves_around_a_full_interior_page() {
    // Negative rowids have the longest keys, so a page holds about 272.
    let rows: Vec<Row> = (-280..0).map(|rowid| (rowid, vec![Value::Null])).collect();
    let depths: Vec<_> =
        [0, 1, 2].into_iter().chain(268..280).map(|leaves| depth(&round_trip(1, &rows[..leaves], 1).0, "t")).collect();
    assert_eq!((&depths[..4], depths.last()), (&[1, 1, 2, 2][..], Some(&3)));
}

#[test]
fn nan_and_missing_values_are_null_and_the_primary_key_is_the_rowid() {
    let (db, file) = create();
    let table = db.table("t", "CREATE TABLE t (a REAL, id INTEGER PRIMARY KEY)");
    let mut leaves = Leaves::new();
    let infinite = Value::Real(f64::INFINITY);
    pack(
        &mut leaves,
        &[(0, vec![f64::NAN.into(), Value::Null]), (5, vec![]), (9, vec![infinite.clone(), Value::Null])],
    );
    table.append(&mut leaves).unwrap();
    table.finish().unwrap();
    db.finish().unwrap();
    let expected = [(0, Value::Null), (5, Value::Null), (9, infinite)].map(|(id, a)| (id, vec![a, id.into()]));
    assert_eq!(read(&open_checked(&file), "t"), expected);
}

#[test]
fn threads_fill_tables_at_once() {
    let (db, file) = create();
    let (names, rows) = (["a", "b", "c", "d"], numbered(5000));
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(|| write_table(&db, name, 1, &rows, 20));
        }
    });
    db.finish().unwrap();
    let sqlite = open_checked(&file);
    assert!(names.iter().all(|name| read(&sqlite, name) == rows));
}

#[test]
fn reused_leaves_give_the_same_bytes_as_new_ones() {
    let rows: Vec<Row> = (0..200).map(|rowid| (rowid, vec![text(rowid as usize * 613 % 9000)])).collect();
    let (db, file) = create();
    let table = db.table("t", "CREATE TABLE t (c0)");
    for rows in rows.chunks(9) {
        let mut leaves = Leaves::new();
        pack(&mut leaves, rows);
        table.append(&mut leaves).unwrap();
    }
    table.finish().unwrap();
    db.finish().unwrap();
    assert!(std::fs::read(file).unwrap() == std::fs::read(round_trip(1, &rows, 9).1).unwrap());
}

#[test]
fn a_four_level_tree_and_an_overflow_chain_across_the_lock_page() {
    let (db, file) = create();
    let deep: Vec<Row> = (-76_000..0).map(|rowid| (rowid, vec![Value::Null])).collect();
    write_table(&db, "deep", 1, &deep, 1);
    let long = "0123456789abcdefghijklmnopq".repeat(150_000);
    let table = db.table("long", "CREATE TABLE long (c0)");
    let (mut leaves, mut count) = (Leaves::new(), 0);
    while file.as_file().metadata().unwrap().len() < (1 << 30) + 4_000_000 {
        count += 1;
        leaves.text(&long);
        leaves.end_row(count);
        table.append(&mut leaves).unwrap();
    }
    table.finish().unwrap();
    db.finish().unwrap();
    let sqlite = open_checked(&file);
    assert_eq!(depth(&sqlite, "deep"), 4);
    let last_three = "SELECT count(*) FROM long WHERE rowid > ? - 3 AND c0 = ?";
    assert_eq!(sqlite.query_row(last_three, (count, &long), |row| row.get(0)), Ok(3));
}

#[test]
fn short_rows_are_added_in_runs_up_to_a_long_row_or_the_end_of_a_page() {
    let value = |rowid: i64| if rowid % 700 == 0 { Value::Text("x".repeat(300)) } else { Value::Integer(rowid << 20) };
    let (db, file) = create();
    let (table, mut leaves) = (db.table("T", "CREATE TABLE T (c0)"), Leaves::new());
    let (mut next, mut longest) = (1, 0);
    while next <= 20_000 {
        let count = (20_001 - next) as usize;
        let added = leaves.add_short_rows(next, count, 1, |place, row| fill(row, &[value(next + place as i64)]));
        (next, longest) = (next + added as i64, longest.max(added));
        if added < count {
            fill(&mut leaves, &[value(next)]);
            leaves.end_row(next);
            next += 1;
        }
    }
    table.append(&mut leaves).unwrap();
    table.finish().unwrap();
    db.finish().unwrap();
    let is_right = "c0 = iif(rowid % 700, rowid << 20, printf('%.300c', 'x'))";
    assert_eq!(one::<i64>(&open_checked(&file), &format!("SELECT count(*) FROM T WHERE {is_right}")), 20_000);
    assert!(longest > 200);
}
