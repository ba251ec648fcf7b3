//! Markers under the launcher.

use std::collections::HashSet;
use std::fs;
use std::process::{Command, Output};

use serde_json::json;

use crate::records::{MARK, Marker, PUSH_POP, RANGE, markers, messages, number, stream};
use crate::sandbox::{Sandbox, program, succeed, text};
use crate::support::{Exported, project, read_json};

fn with_program(sandbox: Sandbox, libraries: &[&str]) -> Sandbox {
    sandbox.compile(&program("markers.c"), "markers", libraries);
    sandbox
}

fn laptop() -> Sandbox {
    with_program(Sandbox::new(), &["-lmsprofiler"])
}

fn launcher(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    sandbox.clear();
    let mut launcher = sandbox.npuprof();
    launcher.args(["--msproftx=on", "--output=out"]).args(arguments);
    launcher
}

/// The markers, and what the launcher said.
#[track_caller]
fn record(sandbox: &Sandbox, arguments: &[&str]) -> (Vec<Marker>, String) {
    let Output { stderr, .. } = succeed(&mut launcher(sandbox, arguments));
    (markers(&sandbox.capture()), text(&stderr))
}

fn summary(markers: &[Marker]) -> Vec<(&str, &str, u32)> {
    markers.iter().map(|marker| (marker.message.as_str(), marker.domain.as_str(), marker.event)).collect()
}

#[test]
fn marks_and_ranges_keep_their_domain_thread_and_time() {
    let sandbox = laptop();
    let (markers, _) = record(&sandbox, &["./markers", "domains"]);
    let expected = [
        ("=1+1", "default", MARK),
        ("in input", "input", MARK),
        ("in model", "模型", RANGE),
        ("across threads", "default", RANGE),
    ];
    assert_eq!(summary(&markers), expected);
    assert!(markers.iter().all(|marker| marker.thread == marker.process));
    let [start, end] = ["start", "end"].map(|edge| {
        let info = read_json(&sandbox.capture().join(format!("host/{edge}_info")));
        info["clockMonotonicRaw"].as_str().unwrap().parse().unwrap()
    });
    assert!(markers[0].start >= start && markers[3].end <= end, "{start} {end} {markers:?}");
    assert!(markers[3].end - markers[3].start >= 19_000_000);

    let exported = Exported(sandbox.capture());
    assert_eq!(exported.csv("msprof_tx")[2]["domain"], "模型");
    assert_eq!(exported.select("SELECT count(*) FROM MSTX_EVENTS"), [["4"]]);
    assert!(fs::read_to_string(exported.file("msprof", "json")).unwrap().contains("across threads"));
}

#[test]
fn domains_are_included_and_excluded_by_name() {
    let sandbox = laptop();
    let (markers, said) = record(&sandbox, &["--mstx-domain-include=模型,default,typo", "./markers", "domains"]);
    assert_eq!(messages(&markers), ["=1+1", "in model", "across threads"]);
    assert!(said.contains("never used the mstx domain \"typo\"") && said.matches("never used").count() == 1, "{said}");
    let (markers, said) = record(&sandbox, &["--mstx-domain-exclude=default,模型", "./markers", "domains"]);
    assert_eq!(messages(&markers), ["in input"]);
    assert!(!said.contains("never used"), "{said}");
}

#[test]
fn stamps_nest_overlap_and_keep_their_category() {
    let sandbox = laptop();
    let (markers, _) = record(&sandbox, &["./markers", "stamps"]);
    assert_eq!(
        summary(&markers),
        [("outer", "", PUSH_POP), ("other", "", RANGE), ("inner", "", PUSH_POP), ("other", "", MARK)]
    );
    assert!(markers[2].end <= markers[0].end && markers[0].end <= markers[1].end);
    assert_eq!(markers.iter().map(|marker| marker.category).collect::<Vec<_>>(), [0, 7, 0, 7]);
    assert_eq!(read_json(&sandbox.capture().join("host/marker_categories.json")), json!({"7": "io"}));
}

#[test]
fn without_a_profiler_markers_do_nothing() {
    let sandbox = laptop();
    let output = succeed(sandbox.command(sandbox.path("markers")).arg("unprofiled"));
    assert_eq!((text(&output.stdout).as_str(), output.stderr.len(), sandbox.captures().len()), ("finished\n", 0, 0));
}

#[test]
fn misuse_is_survived_and_counted() {
    let (markers, said) = record(&laptop(), &["./markers", "misuse"]);
    assert_eq!(messages(&markers), [&"模".repeat(65_536 / 3), "bad \u{fffd} byte", "no runtime", "ended twice"]);
    for count in [
        "null or empty argument: 4",
        "destroyed domain or stamp: 2",
        "in its place: 1",
        "for their length: 1",
        "never ended: 1",
        "no such range was open: 2",
        "on their stream: 1",
    ] {
        assert!(said.contains(count), "{count}: {said}");
    }
}

/// The benchmark does the same with ten million.
#[test]
fn a_flood_from_eight_threads_loses_nothing() {
    let sandbox = laptop();
    let output = succeed(&mut launcher(&sandbox, &["--type=db", "./markers", "flood", "8", "25000"]));
    let records = stream(&sandbox.capture().join("host"), "aging.additional.msproftx");
    let distinct = |field: fn(&[u8]) -> u64| records.chunks(256).map(field).collect::<HashSet<_>>().len();
    assert_eq!((distinct(|it| number::<8>(it, 80)), distinct(|it| number::<4>(it, 40))), (200_000, 8));
    assert_eq!(records.len(), 200_000 * 256, "{}", text(&output.stderr));
}

#[test]
fn more_threads_than_rings_lose_nothing() {
    let (markers, _) = record(&laptop(), &["./markers", "crowd"]);
    assert_eq!((markers.len(), markers.iter().map(|marker| marker.thread).collect::<HashSet<_>>().len()), (1100, 1100));
}

#[test]
fn children_record_across_fork_exec_and_an_exit_without_clean_up() {
    let (markers, _) = record(&laptop(), &["./markers", "family"]);
    assert_eq!(messages(&markers), ["parent", "forked", "executed", "waited"]);
    let [parent, forked, executed, waited] = &markers[..] else { unreachable!() };
    assert!(forked.process == executed.process && forked.process != parent.process && parent.end >= waited.end);
    assert_eq!(markers.iter().map(|marker| marker.id).collect::<HashSet<_>>().len(), 4);
}

#[test]
fn kill_9_loses_nothing_older_than_a_second() {
    let sandbox = laptop();
    for (scenario, status, message) in [("killed", Some(137), "last words"), ("all_killed", None, "a second old")] {
        assert_eq!(launcher(&sandbox, &["./markers", scenario]).output().unwrap().status.code(), status);
        assert_eq!(messages(&markers(&sandbox.capture())), [message]);
    }
}

#[test]
fn on_a_full_disk_the_program_runs_on_and_the_loss_is_reported() {
    let sandbox = laptop();
    // The first run unpacks the library, which is larger than the limit.
    record(&sandbox, &["./markers", "domains"]);
    let launcher = launcher(&sandbox, &["./markers", "flood", "1", "100000"]);
    let mut limited = sandbox.command("sh");
    limited.args(["-c", "ulimit -f 2048 && exec \"$@\"", "sh"]).arg(launcher.get_program()).args(launcher.get_args());
    let output = limited.output().unwrap();
    assert!(text(&output.stdout).contains("finished"));
    let (lost, said) = (100_000 - markers(&sandbox.capture()).len(), text(&output.stderr));
    assert!(lost > 0 && said.contains(&format!("did not take them: {lost}\n")), "{lost}: {said}");
    assert_eq!(output.status.code(), Some(3), "{said}");
    // Whoever gets the capture later is told too.
    let check = sandbox.command(env!("CARGO_BIN_EXE_npuprof")).arg("check").arg(sandbox.capture()).output().unwrap();
    let found = text(&check.stdout);
    assert!(
        check.status.code() == Some(3) && found.contains("[collector-lost]") && found.contains("too large"),
        "{found}"
    );
}

/// A second copy of the library, under the prefix, plays CANN's collector: markers reach it only as they would CANN's.
#[test]
fn an_active_collector_gets_each_marker_once_in_its_capture_and_on_its_clock() {
    let sandbox = with_program(Sandbox::with_npu(), &["-lprofapi", "-lruntime"]);
    for (collector, host_khz, early) in
        [("cann", "0", None), ("cann", "2000000", Some("early")), ("npuprof", "2000000", None)]
    {
        let mut launcher = launcher(&sandbox, &[&format!("--collector={collector}"), "--mstx-domain-exclude=noise"]);
        succeed(launcher.env("MOCK_HOST_KHZ", host_khz).args(["--type=db", "./markers", "with_collector"]).args(early));
        let (captures, others): (Vec<_>, Vec<_>) =
            sandbox.captures().into_iter().partition(|it| it.join("device_0").exists());
        let before: Vec<_> = others.iter().flat_map(|capture| markers(capture)).map(|marker| marker.message).collect();
        assert_eq!(before, Vec::from_iter(early.map(|_| "before")));

        let (markers, call) = (markers(&captures[0]), stream(&captures[0].join("host"), "aging.api_event.data"));
        assert_eq!(messages(&markers), [&["=on a stream"][..], &["burst"; 20_000], &["mark ex"]].concat());
        assert_eq!(markers[0].domain, "input");
        assert!(markers.iter().all(|it| number::<8>(&call, 16) <= it.start && it.end <= number::<8>(&call, 24)));
        assert_eq!(markers.iter().map(|marker| marker.id).collect::<HashSet<_>>().len(), markers.len());
        let traced = sandbox.log().into_iter().filter(|line| line.get("runtime").is_some());
        let traced: Vec<_> = traced.map(|line| json!([line["id"], line["tag"]])).collect();
        assert_eq!(traced, [json!([markers[0].id, 12]), json!([markers[0].id, 12]), json!([markers[20_001].id, 11])]);
    }
}

#[test]
fn python_marks_and_ranges() {
    let sandbox = Sandbox::new();
    // The module alone, so that the package's extension need not be built.
    fs::create_dir(sandbox.path("npuprof")).unwrap();
    fs::copy(project("python/npuprof/mstx.py"), sandbox.path("npuprof/mstx.py")).unwrap();
    fs::copy(program("markers.py"), sandbox.path("markers.py")).unwrap();
    assert_eq!(text(&succeed(sandbox.command("python3").arg("markers.py")).stdout), "finished\n");

    let (markers, _) = record(&sandbox, &["python3", "markers.py"]);
    let expected = [
        ("开始", "default", MARK),
        (r"lone \ud800 and \0", "odd", MARK),
        ("countdown", "default", RANGE),
        ("countdown", "default", RANGE),
        ("nap", "async", RANGE),
        ("raises", "input", RANGE),
    ];
    assert_eq!(summary(&markers), expected);
    assert!(markers[3].end <= markers[2].end && markers[4].end - markers[4].start >= 19_000_000);
}
