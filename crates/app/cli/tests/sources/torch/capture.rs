//! What a profile passes on from its capture.

use npuprof_sim::system::{self, Load};
use npuprof_sim::{Core, US};

use super::{Scene, micros};
use crate::support::export;

#[test]
fn the_tables_of_links_are_those_of_an_export() {
    let mut scene = Scene::new();
    scene.torch.op("aten::add", micros(990, 1010));
    scene.queue_kernel("Add", Core::Vector, 1000, micros(1100, 1110));
    system::sample_device(&mut scene.capture, Load::default(), 3);
    let (root, analysed) = scene.analyse();
    let exported = export(&root.path().join("PROF_1_2_A"));
    for table in ["nic", "roce", "pcie", "hccs"] {
        assert!(!exported.csv(table).is_empty() && analysed.csv(table) == exported.csv(table), "{table}");
    }
}

#[test]
fn the_graph_engine_s_allocations_stand_among_pytorch_s() {
    let mut scene = Scene::new();
    scene.torch.op("aten::add", micros(990, 1010));
    scene.queue_kernel("Add", Core::Vector, 1000, micros(1100, 1110));
    system::operator_memory(&mut scene.capture, 1050 * US, "Add", 4096, 2048, [1 << 20, 2 << 20]);
    system::operator_memory(&mut scene.capture, 1250 * US, "Add", 4096, -2048, [0, 2 << 20]);
    let (_root, analysed) = scene.analyse();
    assert_eq!(analysed.columns("operator_memory", &["Name", "Size(KB)", "Duration(us)"]), ["cann::Add|2.0|200.000"]);
    assert_eq!(analysed.select("SELECT size, duration FROM OP_MEMORY"), ["2048|200000"]);
    let totals = analysed.columns("memory_record", &["Component", "Total Allocated(MB)"]);
    assert!(totals.contains(&"GE|1.0".into()) && totals.contains(&"GE|0.0".into()), "{totals:?}");
}
