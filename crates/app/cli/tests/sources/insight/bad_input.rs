//! Names that look like code, queries that write, and damaged captures.

use std::fs;

use npuprof_format::host::level;
use npuprof_sim::{Capture, Core, MS, Marker, Operator, Setup, Span, US};

use super::{diff, job, list, number, report, rows, simulate, sql, top};
use crate::support::npuprof;

const NAME: &str = "=1\"');DROP TABLE kernels;--</script><!--{data}\x1b[2J";

#[test]
fn names_stay_text() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path().join("PROF_1"), Setup::default());
    capture.kernel(
        &Operator::new(NAME, Core::Vector).named(NAME),
        2,
        Span::new(MS, 10 * US),
        Span::new(2 * MS, 7 * US),
    );
    capture.marker(&Marker::new(1, NAME, Span::new(900 * US, MS)));
    let path = &capture.finish().unwrap();

    assert_eq!(top(path, "")["kernels"][0]["type"], NAME);
    assert_eq!(rows(path, "SELECT name FROM kernels INTERSECT SELECT name FROM markers")[0]["name"], NAME);
    for shown in [npuprof("top DIR", path), sql(path, "SELECT * FROM markers", "")] {
        assert!(shown.stdout.contains("DROP TABLE") && !shown.stdout.contains('\x1b'), "{}", shown.stdout);
    }
    for table in
        [npuprof("top DIR --csv", path), diff(path, path, "--csv"), sql(path, "SELECT name FROM kernels", "--csv")]
    {
        let first = csv::Reader::from_reader(table.stdout.as_bytes()).records().next().unwrap().unwrap();
        assert_eq!(&first[0], format!("'{NAME}"));
    }
    let (page, data) = report(path, 0);
    assert_eq!((page.matches("</script>").count(), page.matches("<!--").count()), (3, 0));
    assert!(list(&data["ranks"][0]["names"]).iter().any(|name| name[0] == NAME));
}

#[test]
fn sql_only_reads_and_explains_its_errors() {
    let (dir, _) = simulate(&job(1));
    let copy = dir.path().join("copy.db");
    let [attach, vacuum] =
        [format!("ATTACH '{}' AS other", copy.display()), format!("VACUUM INTO '{}'", copy.display())];
    for query in
        ["DELETE FROM kernels RETURNING 1", "DROP TABLE steps", "SELECT 1; DELETE FROM steps", &attach, &vacuum, ""]
    {
        assert!(sql(dir.path(), query, "").exits(2).stderr.contains("one SELECT statement"), "{query}");
    }
    assert!(!copy.exists());
    let wrong = sql(dir.path(), "SELECT dur FROM steps", "").exits(2).stderr;
    assert!(wrong.contains("no such column: dur") && wrong.contains("steps: rank, device, step"), "{wrong}");
    assert_eq!(rows(dir.path(), "SELECT 1 AS a, 2 AS a;")[0].to_string(), r#"{"a":1,"a_2":2}"#);
    assert_eq!(rows(dir.path(), "-- A saved query\nSELECT 1 AS a")[0]["a"], 1);
    assert_eq!(sql(dir.path(), "SELECT * FROM collectives", "--json").exits(0).stdout, "[]\n");
}

#[test]
fn a_query_that_fails_among_its_rows_leaves_only_the_error_in_json_and_whole_rows_in_csv() {
    let (dir, _) = simulate(&job(1));
    let texts = |rows: u32, last: &str| {
        format!(
            "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
            SELECT i, iif(i < {rows}, printf('%.*c', 100000, 'x'), json('{last}')) AS text FROM n"
        )
    };
    // 170 rows are more than is held in memory.
    for count in [3, 170] {
        let error = sql(dir.path(), &texts(count, "{"), "--json").exits(1).json()["error"].take();
        assert_eq!(error["message"], "the query failed: malformed JSON");
    }
    let whole = rows(dir.path(), &texts(170, "7"));
    assert_eq!((whole.len(), &whole[169]["text"]), (170, &"7".into()));
    let table = sql(dir.path(), &texts(3, "{"), "--csv").exits(1);
    assert_eq!(table.stdout, format!("i,text\n1,{0}\n2,{0}\n", "x".repeat(100_000)));
    assert!(table.stderr.contains("malformed JSON"), "{}", table.stderr);
}

#[test]
fn damage_is_warned_of_and_the_rest_is_used() {
    let (dir, ranks) = simulate(&job(2));
    fs::remove_dir_all(ranks[1].path.join("device_1")).unwrap();
    let ran = npuprof("top DIR --json", dir.path()).exits(3);
    assert!(ran.stderr.contains("no-device-folder"), "{}", ran.stderr);
    assert_eq!(number(&ran.json()["kernel_count"]), 212);
    npuprof("top DIR --allow-partial", dir.path()).exits(0);
    sql(dir.path(), "SELECT count(*) FROM kernels", "").exits(3);
    diff(dir.path(), &ranks[0].path, "").exits(3);
    let health = report(dir.path(), 3).1["answers"]["health"].take();
    assert!(health["partial"] == "1" && health["findings"][0]["code"] == "no-device-folder", "{health}");
}

#[test]
fn a_folder_with_no_kernels_says_so() {
    let dir = tempfile::tempdir().unwrap();
    assert!(npuprof("report DIR", dir.path()).exits(1).stderr.contains("there is no capture"));
    let mut capture = Capture::new(dir.path().join("PROF_1"), Setup::default());
    capture.call(level::ACL, "aclInit", Span::new(MS, MS));
    capture.finish().unwrap();
    assert!(npuprof("top DIR", dir.path()).exits(1).stderr.contains("it has no kernels"));
    assert_eq!(rows(dir.path(), "SELECT name FROM api_calls")[0]["name"], "aclInit");
    assert!(list(&report(dir.path(), 0).1["answers"]["findings"]).is_empty());
    let blocked = npuprof("report DIR -o DIR/npuprof_report.html/below.html", dir.path()).exits(1);
    assert!(blocked.stderr.contains("cannot write"), "{}", blocked.stderr);
}
