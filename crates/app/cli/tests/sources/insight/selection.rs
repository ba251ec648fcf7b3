//! Filters, and what is said when they leave nothing.

use npuprof_sim::{Capture, Core, MS, Marker, Operator, Setup, Span, US};

use super::{job, list, number, simulate, top};
use crate::support::npuprof;

#[test]
fn steps_ranks_devices_streams_and_markers_narrow_the_answer() {
    let (dir, ranks) = simulate(&job(2));
    let count = |options| number(&top(dir.path(), options)["kernel_count"]);
    assert_eq!(["", "--step 2-", "--step 1,3 --rank 1", "--device 0"].map(count), [424, 318, 106, 212]);
    assert_eq!(["--marker *2", "--marker step* --step 4"].map(count), [106, 106]);

    let aside = top(dir.path(), "--rank 0 --stream 4");
    let truth: i64 =
        ranks[0].kernels().filter(|(task, _)| task.id.stream == 4).map(|(task, _)| task.run.duration()).sum();
    assert_eq!((number(&aside["time"]["computing_ns"]), number(&aside["time"]["exposed_ns"])), (truth, 0));
    assert_eq!((list(&aside["kernels"]).len(), aside["kernels"][0]["type"].as_str()), (1, Some("Cast")));
}

#[test]
fn a_range_on_the_host_selects_what_it_launched() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path().join("PROF_1"), Setup::default());
    for (op_type, place) in [("Before", 1), ("Inside", 2), ("After", 3)] {
        let (launch, run) = (Span::new(place * MS, 10 * US), Span::new((place + 1) * MS, 900 * US));
        capture.kernel(&Operator::new(op_type, Core::Vector), 2, launch, run);
    }
    capture.marker(&Marker::new(1, "forward", Span::new(1900 * US, 500 * US)));
    let answer = top(&capture.finish().unwrap(), "--marker forward");
    assert_eq!((number(&answer["kernel_count"]), answer["kernels"][0]["type"].as_str()), (1, Some("Inside")));
    assert_eq!(number(&answer["time"]["duration_ns"]), 900 * US);
}

#[test]
fn an_empty_selection_says_what_there_is() {
    let (dir, _) = simulate(&job(2));
    for line in ["top DIR --step 9", "top DIR --stream 7", "report DIR --marker nothing", "diff DIR DIR --device 5"] {
        let refused = npuprof(line, dir.path()).exits(1);
        let listed = ["steps: 1 to 4", "devices: 0, 1", "streams: 2 to 4", r#"marker ranges: "step 1", "step 2""#];
        assert!(
            listed.iter().all(|line| refused.stderr.contains(line)) && refused.stdout.is_empty(),
            "{}",
            refused.stderr
        );
    }
    assert!(npuprof("top DIR --rank 7", dir.path()).exits(1).stderr.contains("it has these ranks: 0, 1"));
    npuprof("top DIR --step 4-2", dir.path()).exits(2);
}
