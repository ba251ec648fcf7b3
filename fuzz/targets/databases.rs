//! The pages and the tables of a profile's database, read from memory.

#![no_main]

use std::sync::LazyLock;

use npuprof_fuzz::{Edit, import, with_file};
use npuprof_model::Needs;

static SEED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    with_file("profile.db", &[], |path| {
        let script = include_str!("../../crates/read/database/tests/profile.sql");
        rusqlite::Connection::open(path).unwrap().execute_batch(script).unwrap();
        std::fs::read(path).unwrap()
    })
});

libfuzzer_sys::fuzz_target!(|edits: Vec<Edit>| {
    let mut bytes = SEED.clone();
    edits.iter().for_each(|edit| edit.apply(&mut bytes));
    import(|trace| npuprof_database::read_bytes(&bytes, Needs::ALL, trace));
});
