use npuprof_sim::{ASCEND_910A, ASCEND_910B, ASCEND_950, MS};

use super::{Scene, assert_cells, counts};

#[test]
fn each_core_gets_its_totals_and_its_load() {
    for hardware in [ASCEND_910A, ASCEND_910B, ASCEND_950] {
        let mut scene = Scene::on(hardware);
        scene.capture.select_sampling(hardware.pipe_metrics, 10);
        let period = u64::from(hardware.core_mhz) * 10_000;
        for (time, core, cycles, scalar) in [(10, 0, 2, 10), (10, 1, 10, 50), (20, 0, 2, 5), (20, 1, 5, 100)] {
            // The scalar pipe is the third event on every chip.
            scene.capture.sample_core(core, time * MS, &counts(period / cycles, &[0, 0, period / scalar]));
        }
        let done = scene.export();
        let rows = done.out.csv("ai_core_utilization");
        let ratios: Vec<_> = rows.iter().map(|row| [&row["Core ID"], &row["scalar_ratio"]]).collect();
        assert_eq!(ratios, [["Core0", "0.3"], ["Core1", "0.1"], ["Average", "0.2"]]);
        let (first, second) = (Scene::on(hardware).capture.setup.clocks.epoch(10 * MS), 10 * MS);
        let timeline = "SELECT timestampNs, round(usage) FROM SAMPLE_PMU_TIMELINE WHERE coreId = 1 ORDER BY 1";
        let expected = [(first, "10"), (first + second, "20")].map(|(time, usage)| [time.to_string(), usage.into()]);
        assert_eq!(done.out.select(timeline), expected);
        let total = "SELECT p.value FROM SAMPLE_PMU_SUMMARY p JOIN STRING_IDS s ON s.id = metric \
            WHERE s.value = 'total_time' AND coreId = 0";
        assert_eq!(done.out.select(total), [["10000000"]]);
        let events = done.out.events("AI Core Utilization", "C");
        let averages = events.iter().filter(|event| event["name"] == "Average");
        assert_eq!(averages.map(|event| &event["args"]["Utilization(%)"]).collect::<Vec<_>>(), [30.0, 35.0]);
    }
}

#[test]
fn vector_cores_have_their_own_file_and_an_impossible_sample_is_left_out() {
    let mut scene = Scene::on(ASCEND_910B);
    scene.capture.select_sampling(ASCEND_910B.pipe_metrics, 10);
    scene.capture.sample_core(25, 10 * MS, &counts(1_000_000, &[400_000, 0, 0, 0, 200_000]));
    scene.capture.sample_core(25, 20 * MS, &counts(1 << 50, &[]));
    let done = scene.export();
    assert_cells(&done.out.csv("ai_vector_core_utilization")[0], "vec_ratio=0.4 memory_bound=0.5");
    assert_eq!(done.out.select("SELECT totalCycle FROM SAMPLE_PMU_TIMELINE"), [["1000000"], ["NULL"]]);
    assert_eq!(done.out.codes(), ["counter-impossible"]);
    assert!(done.why_absent("ai_core_utilization").contains("ffts_profile"));
}
