//! The numbers agree with the simulator's ground truth and with the vendor's tables.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use npuprof_base::Progress;
use npuprof_input::Input;
use npuprof_insight::diff::Sampling;
use npuprof_insight::{By, Preparation, Question, Summary, Top};
use npuprof_model::Needs;
use npuprof_sim::Job;
use serde_json::json;

use super::{job, list, number, report, rows, simulate, sql, top};
use crate::support::{Row, nanos, npuprof, read_csv};

#[test]
fn groups_have_the_counts_totals_and_percentiles_of_all_ranks() {
    let (dir, ranks) = simulate(&job(3));
    let mut truth = BTreeMap::<String, Vec<i64>>::new();
    for (task, operator) in ranks.iter().flat_map(|rank| rank.kernels()) {
        truth.entry(operator.op_type.to_string()).or_default().push(task.run.duration());
    }
    let answer = top(dir.path(), "");
    assert_eq!(list(&answer["kernels"]).len(), truth.len());
    for group in list(&answer["kernels"]) {
        let durations = truth.get_mut(group["type"].as_str().unwrap()).unwrap();
        durations.sort();
        let exact = [durations.len() as i64, durations.iter().sum(), durations[0], *durations.last().unwrap()];
        assert_eq!(["count", "total_ns", "min_ns", "max_ns"].map(|key| number(&group[key])), exact);
        let p90 = durations[(durations.len() * 9).div_ceil(10) - 1];
        assert!((number(&group["p90_ns"]) - p90).abs() <= p90 / 128, "{group}");
        assert_eq!(group["bound"].is_null(), group["core"] == "AI_CPU");
    }
    assert_eq!(answer["kernels"][0]["bound"], "mte2");
    let shapes = top(dir.path(), "--by shape");
    assert_eq!(list(&shapes["kernels"]).iter().filter(|group| group["type"] == "MatMulV2").count(), 10);
}

#[test]
fn the_views_have_what_happened() {
    let (dir, ranks) = simulate(&job(2));
    let kernels = rows(dir.path(), "SELECT rank, step, name, start_ns, duration_ns FROM kernels ORDER BY 1, 4");
    let mut truth = Vec::new();
    for (rank, step) in ranks.iter().flat_map(|rank| rank.steps.iter().map(move |step| (rank, step))) {
        truth.extend(step.kernels().map(|(task, operator)| {
            let (name, start) = (&*operator.name, rank.epoch(task.run.start));
            json!({ "rank": step.rank, "step": step.number, "name": name, "start_ns": start, "duration_ns": task.run.duration() })
        }));
    }
    truth.sort_by_key(|row| (number(&row["rank"]), number(&row["start_ns"])));
    assert_eq!(kernels, truth);

    let count = |from: &str| number(&rows(dir.path(), &format!("SELECT count(*) AS n FROM {from}"))[0]["n"]);
    assert_eq!(count("kernels k JOIN api_calls a USING (rank, call_id) WHERE a.start_ns < k.start_ns"), 424);
    assert_eq!(count("Collectives WHERE group_size = 2 AND step > 0 AND exposed_ns <= duration_ns"), 32);
    assert_eq!(count("markers WHERE name LIKE 'step %' AND kind = 'range' AND device_end_ns > device_start_ns"), 8);
    assert_eq!(
        count("steps WHERE computing_ns + exposed_ns + idle_ns = duration_ns AND min(idle_ns, exposed_ns) > 0"),
        8
    );
    let table = sql(dir.path(), "SELECT rank, count(*) AS n, NULL AS x FROM kernels GROUP BY 1", "--rank 1").exits(0);
    assert_eq!(table.stdout, "rank    n  x\n   1  212\n");
}

#[test]
fn summaries_that_were_sent_as_json_combine_to_the_local_answer_in_any_order() {
    let (dir, _) = simulate(&job(3));
    let question = Question { sampling: Sampling::Baseline, ..Question::default() };
    let sent = |input: &Input| {
        let mut trace = input.load(Needs::default(), &Progress::default()).unwrap();
        Preparation::default().apply(&mut trace).unwrap();
        serde_json::from_str(&serde_json::to_string(&Summary::of(&trace, &question)).unwrap()).unwrap()
    };
    let summaries: Vec<Summary> = Input::find(dir.path()).unwrap().iter().rev().map(sent).collect();
    let mut combined = Top::new(&summaries.into_iter().collect(), By::Type);
    combined.name_inputs(&[dir.path()]);
    let combined = serde_json::to_string_pretty(&combined).unwrap();
    for jobs in [1, 3] {
        assert_eq!(npuprof(&format!("top DIR --json -j {jobs}"), dir.path()).stdout.trim(), combined);
    }
}

#[test]
fn a_report_of_many_ranks_is_small_and_the_same_each_time() {
    let (dir, _) = simulate(&Job { kernels: 17, layers: 1, ranks: 66, ..Job::default() });
    let (page, data) = report(dir.path(), 0);
    assert_eq!(page, report(dir.path(), 0).0);
    assert_eq!(data["answers"]["heat"][0]["rows"][32], "64–65");
    assert_eq!(list(&data["ranks"]).len(), 66);
    assert!(page.len() < 1 << 20, "{}", page.len());
}

fn files(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let below = |path: PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        name if name.starts_with(prefix) && name.contains(".csv") => vec![path],
        _ => files(&path, prefix),
    };
    fs::read_dir(folder).into_iter().flatten().flat_map(|entry| below(entry.unwrap().path())).collect()
}

/// Large tables are kept compressed.
fn read_packed_csv(path: &Path) -> Vec<Row> {
    let plain = tempfile::NamedTempFile::new().unwrap();
    assert!(Command::new("gzip").arg("-dcf").arg(path).stdout(plain.reopen().unwrap()).status().unwrap().success());
    read_csv(plain.path())
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn totals_agree_with_the_expected_tables_of_the_real_captures() {
    let cases = fs::read_dir(std::env::var_os("NPUPROF_CAPTURES").unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let mut compared = 0;
    for case in cases.filter(|case| case.file_name().unwrap().to_str().unwrap().starts_with("real-")) {
        let tables = [
            ("export", "op_summary", "Op Name", "Task Duration(us)"),
            ("torch", "kernel_details", "Name", "Duration(us)"),
        ];
        for (run, table, name, duration) in tables {
            let mut expected = BTreeMap::<String, (i64, i64)>::new();
            for row in files(&case.join("expected").join(run), table).iter().flat_map(|file| read_packed_csv(file)) {
                let (count, total) = expected.entry(row[name].clone()).or_default();
                (*count, *total) = (*count + 1, *total + nanos(&row[duration]));
            }
            if expected.is_empty() {
                continue;
            }
            let answer = top(&case.join("capture"), "--by name --allow-partial");
            // One name has a row for each kind of core that it ran on.
            let mut found = BTreeMap::<&str, (i64, i64)>::new();
            for group in list(&answer["kernels"]) {
                let (count, total) = found.entry(group["name"].as_str().unwrap()).or_default();
                (*count, *total) = (*count + number(&group["count"]), *total + number(&group["total_ns"]));
            }
            assert_eq!(found.len(), expected.len(), "{case:?}");
            for (name, (count, total)) in found {
                assert_eq!(count, expected[name].0, "{case:?}");
                // Each start and end is rounded to a nanosecond.
                assert!((total - expected[name].1).abs() <= count, "{case:?}: {total} for {name}");
            }
            compared += 1;
        }
    }
    assert!(compared >= 8, "{compared}");
}
