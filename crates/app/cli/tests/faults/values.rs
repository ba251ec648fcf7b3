//! Records that are whole but hold values that nobody expects.

use npuprof_format::host::level;
use npuprof_sim::{Collective, Job, Link, Marker, Setup, Span, Transfer, US};

use crate::export::{Export, nanos_of};
use crate::inputs::{Input, launch_in, run_in};
use crate::support::{command, nanos};

#[test]
fn communication_values_above_the_largest_signed_integer_are_not_negative() {
    const HUGE: u64 = (1 << 63) + 5;
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        for (slot, amount) in [(1, HUGE), (2, HUGE), (3, 4096)] {
            let transfer =
                Transfer { name: "Memcpy", peer: Some(1), link: Link::Hccs, bytes: amount, run: run_in(slot) };
            script.capture.collective(&Collective {
                name: "hcom_allReduce_",
                group: "world".into(),
                rank: 0,
                ranks: 2,
                elements: amount,
                stream: 9,
                launch: launch_in(slot),
                transfers: vec![transfer],
            });
        }
    });
    let export = Export::of(&input.path);
    assert_eq!((export.code, export.kernels()), (0, input.kernels));
    assert_eq!(export.table("communication_statistic")[0]["Count"], "3");
    let lane = export.lane("Communication");
    assert_eq!(
        lane.iter().filter_map(|event| event["args"]["size(Byte)"].as_u64()).collect::<Vec<_>>(),
        [HUGE, HUGE, 4096]
    );
    for query in ["SELECT count FROM COMMUNICATION_OP", "SELECT size FROM COMMUNICATION_TASK_INFO"] {
        assert_eq!(export.select::<(f64,)>(query), [(HUGE as f64,), (HUGE as f64,), (4096.0,)], "{query}");
    }
    let analyzed = Export::by(command().args(["analyze", "-dir"]).arg(&input.path), &input.path);
    assert_eq!(analyzed.code, 0, "{analyzed:#?}");
}

#[test]
fn level_1_without_counters_keeps_the_shape_columns() {
    let (input, _) = Input::of(&Job { counters: false, kernels: 20, ..Job::default() });
    let export = Export::of(&input.path).complete(&[]);
    assert_eq!(export.kernels(), input.kernels);
    let row = &export.table("op_summary")[1];
    assert_eq!((&*row["Input Shapes"], &*row["Input Data Types"]), ("\"1024,4096;4096\"", "FLOAT16;FLOAT16"));
    assert!(!row.contains_key("aiv_total_cycles"));
}

#[test]
fn a_call_or_range_that_ends_before_it_begins_has_no_negative_duration() {
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        script.capture.call(level::ACL, "aclrtMalloc", launch_in(1));
        script.capture.call(level::ACL, "aclrtMalloc", Span::new(launch_in(2).start, -300 * US));
        script.capture.marker(&Marker::new(1, "backwards", Span::new(launch_in(3).start, -300 * US)));
        script.kernel(4);
    });
    let export = Export::of(&input.path);
    assert_eq!(export.kernels(), input.kernels);
    assert_eq!(export.timeline().iter().find(|event| event["ph"] == "X" && nanos_of(&event["dur"]) < 0), None);
    assert_eq!(export.select::<(i64,)>("SELECT startNs FROM CANN_API WHERE endNs < startNs"), []);
    let rows = export.table("api_statistic");
    let row = rows.iter().find(|row| row["API Name"] == "aclrtMalloc").unwrap();
    assert_eq!(nanos(&row["Time(us)"]), launch_in(1).duration());
    assert!(export.health()["findings"].to_string().contains("api_event"), "{:#}", export.health());
}
