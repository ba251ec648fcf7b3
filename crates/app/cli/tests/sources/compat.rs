//! `--compat cann8`.

use npuprof_sim::Job;

use crate::support::{Exported, command, export, finish, npuprof};

#[test]
fn the_flag_and_the_variable_give_the_same_numbers_under_the_old_names() {
    let dir = tempfile::tempdir().unwrap();
    let capture = Job { kernels: 20, ..Job::default() }.write(dir.path()).unwrap().remove(0).path;
    let blocks = |exported: &Exported, columns: [&str; 2], sql: &str| {
        let summary: Vec<_> =
            exported.csv("op_summary").iter().map(|row| columns.map(|name| row[name].clone())).collect();
        (summary, exported.select(&format!("SELECT {sql} FROM COMPUTE_TASK_INFO")))
    };
    let current = blocks(&export(&capture), ["Block Num", "Mix Block Num"], "blockNum, mixBlockNum, blockDim");
    assert_eq!(current.0.len(), 20);

    let [by_flag, by_variable] = ["flag", "variable"].map(|name| dir.path().join(name));
    finish(command().args(["export", "--compat", "cann8"]).arg(&capture).arg("-o").arg(&by_flag)).exits(0);
    finish(command().env("NPUPROF_COMPAT", "cann8").arg("export").arg(&capture).arg("-o").arg(&by_variable)).exits(0);
    for old in [by_flag, by_variable].map(Exported) {
        assert_eq!(blocks(&old, ["Block Dim", "Mix Block Dim"], "blockDim, mixBlockDim, simtBlockDim"), current);
    }
}

#[test]
fn a_table_without_counters_has_its_blocks_under_both_names() {
    for (counters, options) in [(false, ""), (false, "--compat cann8"), (true, "")] {
        let dir = tempfile::tempdir().unwrap();
        let capture = Job { kernels: 20, counters, ..Job::default() }.write(dir.path()).unwrap().remove(0).path;
        npuprof(&format!("export DIR {options}"), &capture).exits(0);
        for row in Exported(capture).csv("op_summary") {
            assert_eq!(row.get("Block Dim"), (!counters).then_some(&row["Block Num"]));
        }
    }
}

#[test]
fn an_unknown_release_is_wrong_usage() {
    let dir = tempfile::tempdir().unwrap();
    assert!(npuprof("export DIR --compat cann7", dir.path()).exits(2).stderr.contains("cann8"));
}
