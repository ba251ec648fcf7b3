use npuprof_base::Progress;
use npuprof_format::counters::soc_unit;
use npuprof_model::{Needs, Pipe, TraceId};
use npuprof_sim::{ASCEND_310B, ASCEND_310P, ASCEND_910A, ASCEND_910B, ASCEND_950, Core, MS, Operator, SECOND, Span};

use super::{STREAM, Scene, assert_cells, counts, matmul};
use crate::support::export;

#[test]
fn blocks_run_in_waves_and_each_kind_of_core_has_its_columns() {
    let mut scene = Scene::counting_pipes(ASCEND_910B);
    // 30 blocks of 40 us need two waves on 24 cores.
    let cycles = 30 * 40 * 1800;
    scene.count(&matmul(30), counts(cycles, &[cycles / 4, cycles / 4, 0, 0, cycles / 10, 0, 200, 3]));
    scene.count(&Operator::new("Add", Core::Vector).blocks(48), counts(48 * 1800 * 50, &[48 * 1800 * 10]));
    let done = scene.export();
    let rows = done.out.csv("op_summary");
    assert_cells(&rows[0], "aicore_time(us)=80.0 aic_total_cycles=2160000 aic_mac_ratio=0.5 aic_mac_time(us)=40.0");
    assert_cells(&rows[0], "aic_mte2_ratio=0.1 aic_icache_miss_rate=0.015 aiv_time(us)=0.0 cube_utilization(%)=50.0");
    assert_cells(&rows[1], "aicore_time(us)=0.0 aiv_time(us)=50.0 aiv_vec_ratio=0.2 aiv_vec_time(us)=10.0");
    assert!(!rows[0].contains_key("aiv_mac_ratio"));
    let stored = "SELECT p.value FROM TASK_PMU_INFO p JOIN STRING_IDS s ON s.id = p.name JOIN TASK USING (globalTaskId) \
        WHERE s.value = 'aic_total_time' ORDER BY startNs";
    assert_eq!(done.out.select(stored), [["80000"], ["0"]]);
    assert_eq!(done.out.codes(), [""; 0]);
}

#[test]
fn a_mixed_kernel_sums_its_helping_blocks_and_is_bound_by_its_longest_pipe() {
    for (hardware, vector_micros) in [(ASCEND_910B, "90.0"), (ASCEND_950, "100.0")] {
        let mut scene = Scene::counting_pipes(hardware);
        let attention = Operator::new("Attention", Core::MixedCube).blocks(4);
        let (id, run) = scene.run(&attention);
        let (cube, vector) = (4 * 1800 * 20, 8 * 1800 * 90);
        let leading = counts(cube, &[0, cube / 4]);
        scene.capture.count(&attention, id, run, &leading, &counts(vector, &[vector / 2]));
        let done = scene.export();
        let expected = format!("aic_mac_ratio=0.25 aiv_total_cycles={vector} aiv_time(us)={vector_micros}");
        assert_cells(&done.out.csv("op_summary")[0], &expected);
        let id = TraceId { path: done.out.0.clone(), ..TraceId::default() };
        let trace = npuprof_raw::load(id, Needs::ALL, &Progress::default()).unwrap();
        let used = trace.devices[0].counters.pipes(&trace.strings).of(0);
        assert_eq!((used.bound, used.ratios[Pipe::Vector as usize]), (Some(Pipe::Vector), Some(0.5)));
    }
}

#[test]
fn each_group_gives_its_metrics() {
    // A bandwidth is bytes per event times events per cycle times the frequency, over 2^30.
    let arithmetic = ("ArithmeticUtilization", "0x49,0x4a,0x4b,0x4c,0x4d,0x4e,0x4f");
    let cases = [
        (
            ASCEND_910A,
            arithmetic,
            "mac_fp16_ratio=0.08 vec_fp16_ratio=0.09 cube_fops=180224000.0 vector_fops=1536000.0",
        ),
        (ASCEND_310B, arithmetic, "mac_fp16_ratio=0.08 vec_fp16_ratio=N/A"),
        (ASCEND_310P, arithmetic, "vector_fops=1360000.0"),
        (ASCEND_310P, ("Memory", "0x15,0x16,0x31,0x32,0xf,0x10,0x12,0x13"), "l1_write_bw(GB/s)=12.875"),
        (ASCEND_310B, ("MemoryUB", "0x37,0x38,0x1a5,0x1a6,0x17f,0x180,0x191"), "ub_read_bw_vector(GB/s)=2.608"),
        (ASCEND_910B, ("MemoryL0", "0x1b,0x1c,0x21,0x22,0x27,0x28,0x29,0x2a"), "aic_l0a_read_bw(GB/s)=68.665"),
        (ASCEND_910B, ("MemoryAccess", "0x32,0x3d,0x3e,0x206,0x50c,0x50d,0x50e,0x20c"), "aic_GM_to_L1_datas(KB)=750.0"),
        (ASCEND_910B, ("L2Cache", "0x500,0x502,0x504,0x506,0x508,0x50a"), "aic_r0_read_cache_hit=6000.0"),
        (ASCEND_910A, ("ResourceConflictRatio", "0x64,0x65,0x66"), "vec_bank_cflt_ratio=0.07"),
        (ASCEND_910B, ("Custom:0x49,0x500", "0x49,0x500"), "aic_r49=8000.0 aic_r500=7000.0"),
        (ASCEND_950, ("Memory", "0x400,0x401,0x56f,0x571,0x570,0x572,0x707,0x709"), "aic_main_mem_read_bw(GB/s)=0.983"),
        (ASCEND_950, ("Memory", "0x422,0x423,0x56f,0x571,0x570,0x572,0x707,0x709"), "aic_main_mem_read_bw(GB/s)=0.983"),
    ];
    for (hardware, group, expected) in cases {
        let mut scene = Scene::on(hardware);
        scene.capture.select_counters([group; 2]);
        scene.count(&matmul(1), counts(100_000, &[8000, 7000, 6000, 5000, 4000, 3000, 2000, 1000]));
        assert_cells(&scene.export().out.csv("op_summary")[0], expected);
    }
}

#[test]
fn cycles_become_time_at_the_frequency_that_held() {
    let mut scene = Scene::counting_pipes(ASCEND_910B);
    scene.capture.frequencies(&[(3 * MS / 2, 900)]);
    (0..2).for_each(|_| scene.count(&matmul(1), counts(72_000, &[])));
    let rows = scene.export().out.csv("op_summary");
    assert_eq!([&rows[0]["aicore_time(us)"], &rows[1]["aicore_time(us)"]], ["40.0", "80.0"]);
}

#[test]
fn each_run_of_one_task_gets_its_own_counts() {
    for (hardware, column) in [(ASCEND_910A, "total_cycles"), (ASCEND_910B, "aic_total_cycles")] {
        let (mut scene, operator) = (Scene::counting_pipes(hardware), matmul(1));
        let (id, first) = scene.run(&operator);
        scene.capture.count(&operator, id, first, &counts(5000, &[]), &counts(0, &[]));
        let second = Span::new(5 * MS, first.duration());
        scene.capture.execute(&operator, id, second);
        scene.capture.count(&operator, id, second, &counts(6000, &[]), &counts(0, &[]));
        let rows = scene.export().out.csv("op_summary");
        assert_eq!([&rows[0][column], &rows[1][column]], ["5000", "6000"]);
    }
}

#[test]
fn a_long_kernel_keeps_every_digit() {
    let (mut scene, operator, run) = (Scene::counting_pipes(ASCEND_910B), matmul(24), Span::new(MS, 3 * SECOND));
    let id = scene.capture.kernel(&operator, STREAM, Span::new(MS / 2, 1000), run);
    scene.capture.count(&operator, id, run, &counts(86_400_000_001, &[43_200_000_000]), &counts(0, &[]));
    let expected = "aic_total_cycles=86400000001 aicore_time(us)=2000000.0 aic_mac_ratio=0.5";
    assert_cells(&scene.export().out.csv("op_summary")[0], expected);
}

#[test]
fn the_cache_gives_rates_of_each_kernel() {
    let mut scene = Scene::on(ASCEND_310P);
    scene.capture.select_l2_events(ASCEND_310P.l2_events.unwrap());
    let (id, run) = scene.run(&matmul(1));
    scene.capture.count_l2(id, run.end, [600, 400, 0, 50, 750, 0, 0, 0]);
    let row = &scene.export().out.csv("l2_cache")[0];
    assert_eq!([&row["Hit Rate"], &row["Victim Rate"], &row["Op Name"]], ["0.75", "0.05", "MatMul"]);
}

#[test]
fn one_file_has_the_cache_the_tlb_and_page_faults() {
    for (hardware, cache_events) in [(ASCEND_910B, "0xfb,0x9c,0xfc"), (ASCEND_950, "0x00,0x74,0x75")] {
        let mut scene = Scene::on(hardware);
        scene.capture.set("npuEvents", format!("HA:{cache_events};SMMU:0x2,0x8a,0x8b,0x8c,0x8d;SMMU_DFX:"));
        let (id, _) = scene.run(&matmul(1));
        scene.capture.count_soc(id, soc_unit::L2_CACHE, [400, 100, 0, 0, 0, 0, 0, 0]);
        scene.capture.count_soc(id, soc_unit::TLB, [10, 100, 0, 60, 30, 0, 0, 0]);
        scene.capture.count_soc(id, soc_unit::PAGE_FAULTS, [3; 8]);
        let done = scene.export();
        let [cache, tlb, faults] = ["l2_cache", "soc_pmu", "page_fault"].map(|name| done.out.csv(name).remove(0));
        assert_eq!([&cache["Hit Rate"], &cache["Victim Rate"]], ["N/A", "0.25"]);
        assert_eq!([&tlb["TLB Hit Rate"], &tlb["TLB Miss Rate"]], ["0.9", "0.1"]);
        assert_eq!([&faults["Page Fault Num"], &faults["Op Name"]], ["3", "MatMul"]);
    }
}

#[test]
fn the_vector_cores_of_a_unified_chip_share_its_columns() {
    let mut scene = Scene::counting_pipes(ASCEND_310P);
    // 8 blocks of 20 us need two waves on 7 vector cores, and would need one on its 8 cube cores.
    scene.count(&Operator::new("Add", Core::Vector).blocks(8), counts(8 * 20 * 1080, &[8 * 5 * 1080]));
    let path = scene.capture.finish().unwrap();
    for ending in ["", ".done"] {
        let file = |source| path.join(format!("device_0/data/{source}.data.0.slice_0{ending}"));
        std::fs::rename(file("aicore"), file("aiVectorCore")).unwrap();
    }
    assert_cells(&export(&path).csv("op_summary")[0], "aicore_time(us)=40.0 vec_ratio=0.25 cube_utilization(%)=0.0");
}
