use npuprof_sim::{ASCEND_910A, ASCEND_910B, ASCEND_950, Capture, Link, MS, Setup, Span, TaskKind, US};

use super::{all_reduce, exchange, folder, text, transfers};
use crate::support::{export, nanos};

const COLLECTIVES: &str = "SELECT value, endNs - startNs FROM COMMUNICATION_OP JOIN STRING_IDS ON id = opName";

#[test]
fn a_collective_is_in_every_output_on_every_scheduler() {
    for hardware in [ASCEND_910A, ASCEND_910B, ASCEND_950] {
        let (folder, setup) = (folder(), Setup::on(hardware));
        let mut capture = Capture::new(folder.path().join("PROF_plain"), setup.clone());
        let tail = capture.hash("world") % 1000;
        capture.collective(&all_reduce(100 * US, exchange(MS)));
        capture.collective(&all_reduce(200 * US, exchange(2 * MS)));
        let out = export(&capture.finish().unwrap());

        let names = [0, 1].map(|number| format!("hcom_allReduce__{tail:03}_{number}_1"));
        assert_eq!(text(out.select(COLLECTIVES)), names.clone().map(|name| format!("{name} 142000")));
        let row = &out.csv("op_summary")[0];
        assert_eq!((&row["Op Name"], nanos(&row["Task Start Time(us)"])), (&names[0], setup.clocks.epoch(MS)));
        let row = &out.csv("communication_statistic")[0];
        assert_eq!([&row["OP Type"], &row["Count"], &row["Total Time(us)"]], ["hcom_allReduce_", "2", "284.000"]);
        let sent = "SELECT endNs - startNs, dstRank, bandwidth FROM COMMUNICATION_TASK_INFO JOIN TASK USING (globalTaskId) \
            WHERE size = 2000000";
        assert_eq!(text(out.select(sent)), ["100000 1 20000000000"; 2]);
        assert_eq!(["X", "f"].map(|phase| out.events("Communication", phase).len()), [8, 2]);
    }
}

#[test]
fn each_replay_of_a_graph_is_a_collective_of_its_own() {
    let folder = folder();
    let mut capture = Capture::new(folder.path().join("PROF_replay"), Setup::default());
    let id = capture.collective(&all_reduce(100 * US, exchange(MS)))[0];
    for start in [2 * MS, 3 * MS] {
        capture.run(id, TaskKind::FFTS_PLUS, Span::new(start - US, 150 * US));
        (0..).zip(exchange(start)).for_each(|(context, transfer)| capture.run_context(id, context, 8, transfer.run));
    }
    let rows = text(export(&capture.finish().unwrap()).select(COLLECTIVES));
    let endings: Vec<_> = rows.iter().map(|row| &row[row.len() - 10..]).collect();
    assert_eq!(endings, ["0_1 142000", "0_2 142000", "0_3 142000"]);
}

#[test]
fn an_rdma_payload_takes_until_it_is_confirmed() {
    let folder = folder();
    let mut capture = Capture::new(folder.path().join("PROF_rdma"), Setup::default());
    let (payload, tell) = (("RDMASend", Link::Roce, 500_000, 1), ("RDMASend", Link::Roce, 4, 1));
    let plan = [payload, payload, tell, ("Notify_Wait", Link::Roce, 0, 90), tell, ("Notify_Wait", Link::Roce, 0, 1)];
    capture.collective(&all_reduce(100 * US, transfers(MS, &plan)));
    let out = export(&capture.finish().unwrap());
    assert_eq!(
        text(out.select("SELECT bandwidth FROM COMMUNICATION_TASK_INFO WHERE rdmaType = 1")),
        ["10000000000"; 2]
    );
}

#[test]
fn values_above_the_largest_signed_integer_stay_positive() {
    let (folder, huge) = (folder(), u64::MAX - 5);
    let mut capture = Capture::new(folder.path().join("PROF_huge"), Setup::default());
    let mut groups = (0..).map(|number| format!("{number} group"));
    let group = groups.find(|group| capture.hash(group) > i64::MAX as u64).unwrap();
    let (hash, plan) = (capture.hash(&group), [("Memcpy", Link::Hccs, huge, 10); 2]);
    capture.collective(&npuprof_sim::Collective {
        group,
        elements: huge,
        ..all_reduce(100 * US, transfers(MS, &plan))
    });
    let path = capture.finish().unwrap();
    let out = export(&path);

    let events = out.events("Communication", "X");
    assert_eq!([&events[0]["args"]["count"], &events[1]["args"]["size(Byte)"]], [huge; 2]);
    assert_eq!(events[1]["args"]["notify_id"], u64::MAX.to_string());
    let signs =
        "SELECT DISTINCT count > 1.8e19, size > 1.8e19 FROM COMMUNICATION_OP JOIN COMMUNICATION_TASK_INFO USING (opId)";
    assert_eq!(text(out.select(signs)), ["1 1"]);
    crate::support::npuprof("analyze DIR", &path).exits(0);
    let matrix = crate::support::read_json(&path.join("analyze/communication_matrix.json"));
    let link = &matrix[format!("hcom_allReduce__{:03}_0_1@{hash}", hash % 1000)]["0-1"];
    assert!((link["Transit Size(MB)"].as_f64().unwrap() / (2.0 * huge as f64 / 1e6) - 1.0).abs() < 1e-12, "{link}");
}

#[test]
fn level_0_has_collectives_and_says_why_it_has_no_statistic() {
    let folder = folder();
    let mut capture = Capture::new(folder.path().join("PROF_level0"), Setup::default());
    capture.set("profLevel", "l0");
    capture.collective(&all_reduce(100 * US, exchange(MS)));
    let out = export(&capture.finish().unwrap());
    assert_eq!(out.csv("op_summary")[0]["Task Duration(us)"], "142.000");
    assert_eq!(out.events("Communication", "X").len(), 1);
    assert!(out.find("communication_statistic", "csv").is_none());
    assert!(out.health()["absent"].to_string().contains("communication_statistic"));
}
