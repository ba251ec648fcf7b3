use std::fs;

use npuprof_sim::{Capture, Core, MS, Operator, Setup, Span, US};
use serde_json::json;

use super::{all_reduce, exchange, folder, text};
use crate::support::{npuprof, read_json, select};

fn capture(path: std::path::PathBuf) -> Capture {
    let mut capture = Capture::new(path, Setup::default());
    capture.collective(&all_reduce(100 * US, exchange(MS)));
    capture.collective(&all_reduce(200 * US, exchange(2 * MS)));
    capture
}

#[test]
fn the_documents_and_the_database_have_the_true_times() {
    let folder = folder();
    let path = capture(folder.path().join("PROF_analyze")).finish().unwrap();
    npuprof("--analyze=on --output=DIR", &path).exits(0);

    let document = read_json(&path.join("analyze/communication.json"));
    let total = &document["Total HCCL Operators"];
    let times = ["Elapse", "Transit", "Wait", "Synchronization", "Idle"];
    let times = times.map(|kind| &total["Communication Time Info"][format!("{kind} Time(ms)")]);
    assert_eq!(times, [0.284, 0.2, 0.08, 0.06, 0.004].each_ref());
    assert_eq!(total["Communication Bandwidth Info"]["HCCS"]["Size Distribution"], json!({"2.0": [2, 0.2]}));
    let link =
        json!({"Transport Type": "HCCS", "Transit Size(MB)": 4.0, "Transit Time(ms)": 0.2, "Bandwidth(GB/s)": 20.0});
    assert_eq!(
        read_json(&path.join("analyze/communication_matrix.json"))["Total HCCL Operators"],
        json!({"0-1": link})
    );

    let rows = |sql| text(select(&path.join("analyze/communication_analyzer.db"), sql));
    assert_eq!(rows("SELECT elapse_time, wait_time FROM CommAnalyzerTime"), ["0.142 0.04"; 2]);
    let sizes = rows("SELECT DISTINCT transport_type, bandwidth, package_size, count FROM CommAnalyzerBandwidth");
    assert_eq!(sizes, ["HCCS 20 2 1", "SDMA 20 0 0"]);
    assert_eq!(rows("SELECT src_rank, dst_rank, transit_size FROM CommAnalyzerMatrix"), ["0 1 2"; 2]);
}

#[test]
fn rules_and_the_type_choose_the_files() {
    let files = |line| {
        let folder = folder();
        let path = capture(folder.path().join("PROF_rules")).finish().unwrap();
        npuprof(line, &path).exits(0);
        ["communication.json", "communication_matrix.json", "communication_analyzer.db"]
            .map(|name| path.join("analyze").join(name).exists())
    };
    assert_eq!(files("analyze -dir DIR -r communication_matrix"), [false, true, true]);
    assert_eq!(files("--analyze=on --output=DIR --rule=communication"), [true, false, true]);
    assert_eq!(files("analyze -dir DIR -r communication,communication_matrix --type db"), [false, false, true]);
    assert!(npuprof("analyze DIR -r links", folder().path()).exits(2).stderr.contains("communication_matrix"));
}

#[test]
fn a_damaged_rank_is_named_and_the_rest_are_analysed() {
    let folder = folder();
    let [whole, cut] = ["PROF_whole", "PROF_cut"].map(|name| capture(folder.path().join(name)).finish().unwrap());
    let file = cut.join("host/data/aging.additional.hccl_info.slice_0");
    fs::write(&file, &fs::read(&file).unwrap()[..900]).unwrap();
    let ran = npuprof("analyze DIR", folder.path()).exits(3);
    assert!(ran.stderr.contains("PROF_cut/host/data/aging.additional.hccl_info"), "{}", ran.stderr);
    let entries =
        [whole, cut].map(|path| read_json(&path.join("analyze/communication.json")).as_object().unwrap().len());
    assert_eq!(entries, [3, 2]);
}

#[test]
fn each_device_has_its_own_files_and_a_capture_without_collectives_says_so() {
    let folder = folder();
    let mut two = capture(folder.path().join("PROF_two"));
    two.use_device(3);
    two.collective(&all_reduce(300 * US, exchange(MS)));
    let path = two.finish().unwrap();
    npuprof("analyze DIR", &path).exits(0);
    let entries = |name| read_json(&path.join("analyze").join(name)).as_object().unwrap().len();
    assert_eq!(["communication.json", "communication_device_3.json"].map(entries), [3, 2]);

    let mut alone = Capture::new(folder.path().join("PROF_alone"), Setup::default());
    alone.kernel(&Operator::new("Add", Core::Vector), 2, Span::new(100 * US, 20 * US), Span::new(MS, US));
    assert!(npuprof("analyze DIR", &alone.finish().unwrap()).exits(0).stdout.contains("--hccl=on"));
}
