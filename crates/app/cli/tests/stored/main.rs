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

/// What torch_npu 2.7.1.post4 and npuprof's collector recorded of `tests/rig/job.py train --layers 2 --steps 3`.
const RIG_CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/torch-npu-2.7.1.tar.gz");

#[test]
fn a_decoder_under_the_real_framework_has_its_steps_layers_and_modules() {
    // Each of the two layers has seven linear modules, and each of those has one product forward and two backward.
    let query = "SELECT step, inferred, layers, tokens, count(*) FROM kernels JOIN steps USING (step)
        JOIN modules USING (module_id)
        WHERE type = 'MatMulV2' AND class = 'Linear' AND path LIKE '%DecoderLayer_' || layer || '/%' GROUP BY 1";
    let rows = finish(support::command().args(["sql", RIG_CAPTURE, query, "--csv"])).exits(0).stdout;
    assert_eq!(Vec::from_iter(rows.lines().skip(1)), ["1,1,2,48,42", "2,1,2,48,42", "3,1,2,48,42"]);
}
