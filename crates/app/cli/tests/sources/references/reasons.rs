//! Every reason for an absent output is true, and names the options of the profiler that was used.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Case;
use crate::support::{npuprof, read_json, reference};

fn absences(health: &Value) -> impl Iterator<Item = [&str; 2]> {
    health["absent"]
        .as_array()
        .unwrap()
        .iter()
        .map(|absence| ["output", "why"].map(|key| absence[key].as_str().unwrap()))
}

/// The first line of the table `NAME.csv` or `NAME_TIME.csv`.
fn header(folder: &Path, name: &str) -> Option<String> {
    let is_it = |path: &Path| {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        stem.trim_end_matches(|letter: char| letter == '_' || letter.is_ascii_digit()) == name
    };
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let text = fs::read_to_string(files.find(|path| is_it(path))?).unwrap();
    text.lines().next().map(String::from)
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn nothing_that_is_listed_as_absent_exists_and_no_whole_case_has_a_loss() {
    let mut checked = 0;
    for entry in fs::read_dir(reference("captures")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let case = Case::copy(&name);
        let is_pytorch = case.path.to_string_lossy().ends_with("_ascend_pt");
        let (line, folder) = match is_pytorch {
            true => ("torch DIR --type text", "ASCEND_PROFILER_OUTPUT"),
            false => ("export DIR --format csv", "mindstudio_profiler_output"),
        };
        npuprof(line, &case.path).exits(if name == "real-310b-host-only" { 3 } else { 0 });
        let folder = case.path.join(folder);
        for [output, why] in absences(&read_json(&folder.join("capture_health.json"))) {
            let has_column = |table, column| header(&folder, table).is_some_and(|header| header.contains(column));
            let exists = match output.strip_prefix("counter columns in ") {
                Some(table) => has_column(table, "total_cycles"),
                None if output == "CANN 8 column names" => !is_pytorch && has_column("op_summary", "Block Dim"),
                None => header(&folder, output).is_some(),
            };
            assert!(!exists, "{name} has {output}, although {why}");
            assert!(!is_pytorch || !why.replace("--compat", "").contains("--"), "{name}: {why}");
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn an_option_is_named_only_if_it_was_off() {
    let why = |case: &str, wanted: &str| {
        let case = Case::copy(case);
        let health = case.export("--format csv").health();
        absences(&health).find(|[output, _]| *output == wanted).map(|[_, why]| why.to_owned()).unwrap_or_default()
    };
    assert_eq!(why("real-910b-l2cache", "aicpu"), "the AI CPU reported no kernel");
    assert!(why("real-910b-2025", "aicpu").contains("--aicpu=on"));
    assert!(why("real-910b-2025", "CANN 8 column names").contains("--compat cann8"));
    assert_eq!(why("real-910b-div", "CANN 8 column names"), "");
}
