//! The spellings and options of the export, and the exit codes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use npuprof_sim::Job;
use serde_json::Value;
use tempfile::TempDir;

use crate::export::Export;
use crate::inputs::{Input, TASK_LOG, contents, kernels_of, put};
use crate::support::{command, finish, npuprof, read_json};

/// Runs a command line in which `DIR` stands for `folder`.
fn run(line: &str, folder: &Path) -> Export {
    Export::ended(npuprof(line, folder), folder)
}

/// Exports to a new folder. The time of the export is taken out of the files' names, and out of the files that list them.
fn outputs(input: &Input, options: &[&str], code: i32) -> BTreeMap<String, Vec<u8>> {
    let out = TempDir::new().unwrap();
    let export = Export::with(&input.path, &[options, &["-o", out.path().to_str().unwrap()]].concat()).at(out.path());
    assert_eq!(export.code, code, "{export:#?}");
    let database = export.files("msprof", "db").remove(0);
    let time = database.file_stem().unwrap().to_str().unwrap().trim_start_matches("msprof");
    let timeless = |(name, bytes): (String, Vec<u8>)| match name.contains(time) {
        true => (name.replace(time, ""), bytes),
        false => (name, String::from_utf8(bytes).unwrap().replace(time, "").into()),
    };
    contents(out.path()).into_iter().map(timeless).collect()
}

#[track_caller]
fn assert_same(these: &BTreeMap<String, Vec<u8>>, those: &BTreeMap<String, Vec<u8>>) {
    assert!(these.len() >= 7 && these.keys().eq(those.keys()), "{:?}", these.keys());
    assert_eq!(these.keys().find(|&name| these[name] != those[name]), None);
}

#[test]
fn outputs_have_the_same_bytes_at_any_number_of_threads() {
    // Large enough for several threads to be started.
    let (input, _) = Input::of(&Job { kernels: 2500, ranks: 2, ..Job::default() });
    input.edit(TASK_LOG, |bytes| (1..30).for_each(|place| bytes[place * 6400 + 2] = 0));
    let [one, many] = ["1", "7"].map(|threads| outputs(&input, &["-j", threads], 3));
    assert_same(&one, &many);
}

#[test]
fn outputs_have_the_same_bytes_when_a_memory_limit_moves_arrays_to_disk() {
    // Only arrays of a megabyte or more are moved.
    let (input, _) = Input::of(&Job { kernels: 20_000, counters: false, l2_cache: false, ..Job::default() });
    let [free, limited] = ["1T", "1M"].map(|limit| outputs(&input, &["--memory-limit", limit, "--format=csv,db"], 0));
    assert_same(&free, &limited);
}

#[test]
fn each_spelling_writes_the_outputs_that_it_names() {
    let lines = [
        ("export DIR", "op_summary.csv msprof.json msprof.db"),
        ("--export=on --output=DIR", "op_summary.csv msprof.json msprof.db"),
        ("--output DIR --export on --type text", "op_summary.csv msprof.json msprof.db"),
        ("--export=on --output=DIR --type=db", "msprof.db"),
        ("--export=on --output=DIR --summary-format=json", "op_summary.json msprof.json msprof.db"),
        ("export summary -dir DIR", "op_summary.csv"),
        ("export summary --collection-dir DIR --format json", "op_summary.json"),
        ("export timeline -dir=DIR", "msprof.json"),
        ("export db -dir DIR", "msprof.db"),
        ("export DIR --format csv,db", "op_summary.csv msprof.db"),
        ("--parse=on --output=DIR", ""),
        ("import -dir DIR", ""),
        ("check DIR", ""),
        ("query DIR", ""),
    ];
    let mut first_seen = BTreeMap::new();
    for (line, expected) in lines {
        let input = Input::plain(3);
        let export = run(line, &input.path);
        assert_eq!(export.code, 0, "{line}: {export:#?}");
        let mut written = Vec::new();
        for output in ["op_summary.csv", "op_summary.json", "msprof.json", "msprof.db"] {
            let (name, extension) = output.split_once('.').unwrap();
            for bytes in export.files(name, extension).iter().map(|path| fs::read(path).unwrap()) {
                // The database also holds the texts of whatever is exported with it.
                let same = extension == "db" || *first_seen.entry(output).or_insert(bytes.clone()) == bytes;
                assert!(same, "{line}: {output} differs");
                written.push(output);
            }
        }
        assert_eq!(written.join(" "), expected, "{line}");
    }
}

#[test]
fn a_table_as_json_has_the_rows_of_the_csv() {
    let input = Input::plain(3);
    let export = run("export DIR --format csv,json", &input.path);
    let rows = read_json(&export.files("op_summary", "json")[0]);
    let names = rows.as_array().unwrap().iter().map(|row| row["Op Name"].as_str().unwrap());
    assert!(names.eq(export.table("op_summary").iter().map(|row| &row["Op Name"])), "{rows:#}");
}

#[test]
fn query_prints_the_eight_fields_in_every_spelling() {
    let (input, _) = Input::of(&Job { kernels: 5, ranks: 2, ..Job::default() });
    let fields = "Job Info,Device ID,Dir Name,Collection Time,Model ID,Iteration Number,Top Time Iteration,Rank ID";
    for line in ["query DIR", "query -dir DIR", "--query=on --output=DIR", "--parse=on --output=DIR"] {
        let stdout = run(line, &input.path).stdout;
        assert!(
            fields.split(',').chain(["device_0", "2026-05-28"]).all(|text| stdout.contains(text)),
            "{line}: {stdout}"
        );
    }
}

#[test]
fn reports_selects_the_lanes_of_the_timeline() {
    let input = Input::plain(3);
    let file = input.path.join("reports.json");
    put(&file, "\u{feff}{\"json_process\": {\"ascend\": true,\r\n\"cann\": false}}");
    let export = run("--export=on --output=DIR --reports=DIR/reports.json", &input.path).complete(&[]);
    assert!(["CANN", "Overlap Analysis"].iter().all(|lane| export.lane(lane).is_empty()));
    assert_eq!(export.kernels(), input.kernels);

    for unusable in ["{\"json_process\": {", "[]", "{\"json_process\": {\"cann\": \"maybe\"}}"] {
        put(&file, unusable);
        let refused = run("export timeline -dir DIR -reports DIR/reports.json", &input.path);
        assert!(refused.code == 2 && refused.stderr.contains("reports.json"), "{unusable}: {refused:#?}");
    }
}

#[test]
fn clear_removes_the_vendor_s_sqlite_folders_and_nothing_else() {
    for line in ["--export=on --output=DIR --clear=on", "export summary -dir DIR --clear", "export DIR --clear on"] {
        let input = Input::plain(2);
        let (raw, theirs) =
            (contents(&input.path), ["host/sqlite", "device_0/sqlite"].map(|name| input.path.join(name)));
        theirs.iter().for_each(|folder| put(&folder.join("time.db"), "theirs"));
        run(line, &input.path).complete(&[]);
        assert!(theirs.iter().all(|folder| !folder.exists()), "{line}");
        assert!(raw.iter().all(|(name, bytes)| fs::read(input.path.join(name)).unwrap() == *bytes));
    }
}

#[test]
fn check_and_an_export_to_elsewhere_agree_and_write_nothing_into_the_capture() {
    let (input, out) = (Input::plain(5), TempDir::new().unwrap());
    input.edit(TASK_LOG, |bytes| bytes.truncate(bytes.len() - 7));
    let before = contents(&input.path);
    let export = Export::with(&input.path, &["-o", out.path().to_str().unwrap()]).at(out.path());
    let check = run("check DIR --json", &input.path);
    assert_eq!((export.code, check.code, export.kernels()), (3, 3, input.without(&[4])));
    let checked: Value = serde_json::from_str(&check.stdout).unwrap();
    assert_eq!(checked["findings"], export.health()["findings"]);
    assert!(contents(&input.path) == before);
}

#[test]
fn one_bad_capture_does_not_stop_the_others() {
    let folder = TempDir::new().unwrap();
    let ranks = Job { kernels: 10, ranks: 2, ..Job::default() }.write(folder.path()).unwrap();
    put(&folder.path().join("PROF_0/host/data/aging.api_event.data.slice_0"), [7; 100]);
    let all = run("export DIR", folder.path());
    assert!(all.code == 3 && all.stderr.contains("PROF_0"), "{all:#?}");
    ranks.iter().for_each(|rank| assert_eq!(all.at(&rank.path).kernels(), kernels_of(rank)));
}

#[test]
fn nothing_usable_is_1_and_wrong_usage_is_2() {
    let folder = TempDir::new().unwrap();
    put(&folder.path().join("noise/host/data/aging.api_event.data.slice_0"), [7; 100]);
    put(&folder.path().join("empty/file"), "");
    for name in ["absent", "empty", "empty/file", "noise"] {
        let export = run("export DIR", &folder.path().join(name));
        assert!(export.code == 1 && export.stderr.contains(name) && export.stderr.contains("help:"), "{export:#?}");
    }
    let wrong = [
        "export",
        "--export=on",
        "--export=yes --output=DIR",
        "--export=on --query=on --output=DIR",
        "--export=on --output=DIR --type=xml",
        "export tables -dir DIR",
        "export DIR -j 0",
        "export DIR -j 99999999999",
        "export DIR --memory-limit 99999999999999999999T",
    ];
    for line in wrong {
        let export = run(line, folder.path());
        assert!(export.code == 2 && export.stdout.is_empty() && !export.stderr.is_empty(), "{line}: {export:#?}");
    }
}

#[test]
fn every_command_that_can_lose_data_heeds_the_variable_that_allows_it() {
    let input = Input::plain(3);
    input.remove("host/end_info");
    input.remove("device_0/end_info.0");
    for word in ["export", "analyze", "check", "import", "query", "top", "report"] {
        let code = |value| finish(command().arg(word).arg(&input.path).env("NPUPROF_ALLOW_PARTIAL", value)).code;
        assert_eq!([code("0"), code("1")], [3, 0], "{word}");
    }
}

#[test]
fn an_unknown_release_in_the_environment_is_wrong_usage() {
    let folder = TempDir::new().unwrap();
    for words in [&["export"][..], &["torch"], &["demo"], &["--msproftx=on", "true"]] {
        let ran = finish(command().current_dir(&folder).args(words).arg(".").env("NPUPROF_COMPAT", "cann7")).exits(2);
        assert!(ran.stderr.contains("NPUPROF_COMPAT") && ran.stderr.contains("cann8"), "{}", ran.stderr);
    }
    assert!(contents(folder.path()).is_empty());
}

#[test]
fn the_names_of_files_and_folders_do_not_drive_the_terminal() {
    let input = Input::plain(3);
    input.edit(TASK_LOG, |bytes| bytes.truncate(bytes.len() - 7));
    put(&input.path.join("host/data/\x1b[2Jfile"), "stray");
    fs::rename(&input.path, input.folder.path().join("\x1b[2Jfolder")).unwrap();
    for word in ["export", "check", "import", "query", "top"] {
        let ran = finish(command().arg(word).arg(input.folder.path()));
        let text = ran.stdout + &ran.stderr;
        assert!(text.contains("[2Jfolder") && !text.contains('\x1b'), "{word}: {text:?}");
    }
}
