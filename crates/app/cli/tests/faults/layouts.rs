//! Whole records in an older layout, or in one that nobody knows.

use npuprof_sim::{Collective, Link, Setup, Transfer};

use crate::export::Export;
use crate::inputs::{Input, TASK_LOG, launch_in, run_in};

const COLLECTIVES: &str = "host/data/aging.compact.hccl_op_info.slice_0";
/// Where the body of a host record begins.
const BODY: usize = 24;

fn with_collective() -> Input {
    Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        script.capture.collective(&Collective {
            name: "hcom_allReduce_",
            group: "world".into(),
            rank: 0,
            ranks: 2,
            elements: 4096,
            stream: 9,
            launch: launch_in(1),
            transfers: vec![Transfer { name: "Memcpy", peer: Some(1), link: Link::Hccs, bytes: 8192, run: run_in(1) }],
        });
    })
}

fn count_and_algorithm(export: &Export) -> Vec<(i64, String)> {
    export.select("SELECT count, value FROM COMMUNICATION_OP JOIN STRING_IDS ON id = algType")
}

#[test]
fn a_collective_of_2024_has_its_algorithm_in_16_bits() {
    for has_dictionary in [true, false] {
        let input = with_collective();
        input.rewrite(COLLECTIVES, |bytes| {
            bytes.splice(BODY + 2..BODY + 10, [0x12, 0]);
            bytes.resize(64, 0);
        });
        if !has_dictionary {
            input.remove("host/data/unaging.additional.hash_dic.slice_0");
        }
        let export = Export::of(&input.path);
        assert_eq!(count_and_algorithm(&export), [(4096, "MESH-RING".into())]);
        assert_eq!(export.code, if has_dictionary { 0 } else { 3 });
    }
}

#[test]
fn a_record_of_an_unknown_layout_is_a_finding_and_no_number() {
    for (file, body) in [
        (COLLECTIVES, BODY..64),
        ("host/data/aging.additional.hccl_info.slice_0", BODY..256),
        ("host/data/aging.additional.tensor_info.slice_0", BODY..256),
        ("host/data/aging.additional.context_id_info.slice_0", BODY..256),
        ("host/data/aging.compact.node_basic_info.slice_0", BODY..64),
        ("host/data/aging.compact.task_track.slice_0", BODY..64),
        ("host/data/aging.api_event.data.slice_0", BODY..40),
        (TASK_LOG, 8..16),
    ] {
        let input = with_collective();
        input.rewrite(file, |bytes| bytes[body].fill(0xAB));
        let export = Export::of(&input.path);
        export.lost("unknown-record-layout", file);
        let timeline = serde_json::to_string(&export.timeline()).unwrap();
        for number in [0xABAB_ABAB_u64, 0xABAB_ABAB_ABAB_ABAB] {
            assert!(!timeline.contains(&number.to_string()), "{file}");
        }
    }
}
