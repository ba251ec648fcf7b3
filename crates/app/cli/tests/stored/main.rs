//! What a release wrote must open in every later one. A new format version adds a file here, and none is ever changed.

mod release;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use npuprof_format::layout::find_captures;
use support::{Exported, finish, npuprof, read_csv, select};

/// Version 1 of the manifest and the health file. It holds a recording of `examples/markers/steps.c` and a simulated
/// PyTorch profile of 17 kernels, each with its outputs.
const BUNDLE_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/bundle-1.tar.gz");

#[test]
fn a_bundle_of_version_1_opens_with_its_captures_and_databases() {
    npuprof("bundle --verify DIR", Path::new(BUNDLE_1)).exits(0);
    let folder = tempfile::tempdir().unwrap();
    finish(Command::new("tar").args(["-xzf", BUNDLE_1, "-C"]).arg(folder.path())).exits(0);
    let job = folder.path().join("bundle-1/profile");

    let recorded = Exported(find_captures(&job).unwrap().remove(0));
    let (table, database) = (recorded.file("msprof_tx", "csv"), recorded.file("msprof", "db"));
    let messages = |table: &Path| Vec::from_iter(read_csv(table).into_iter().map(|row| row["message"].clone()));
    let stored = messages(&table);
    assert_eq!((stored.len(), select(&database, "SELECT * FROM MSTX_EVENTS").len()), (7, 7));

    npuprof("export DIR", &recorded.0).exits(0);
    assert_eq!(messages(&recorded.file("msprof_tx", "csv")), stored);
    assert!(!table.exists() && !database.exists(), "the health file tells which outputs are ours to replace");

    let kernels = npuprof("sql DIR select(count(*))from(kernels) --csv", &job).exits(0).stdout;
    assert_eq!(kernels.lines().last(), Some("17"));
}
