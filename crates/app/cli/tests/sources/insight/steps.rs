//! Steps, phases and layers of the reference profiles.

use std::path::Path;

use serde_json::{Value, json};

use super::{number, play, rows};
use crate::support::reference;

const LAYERS: &str = "SELECT count(DISTINCT layer) AS layers, max(kernels) - min(kernels) AS spread
    FROM (SELECT layer, count(*) AS kernels FROM kernels WHERE layer IS NOT NULL GROUP BY rank, layer)";

#[test]
#[ignore = "needs the reference captures"]
fn real_qwen_has_three_passes_of_24_layers_at_level_0() {
    let run = reference("captures/real-torch-qwen/capture");
    let query =
        "SELECT inferred, layers, count(*) AS kernels, min(k.start_ns) - (SELECT min(start_ns) FROM kernels) AS ns
        FROM steps JOIN kernels k USING (step) GROUP BY step ORDER BY step";
    let describe = |step: &Value| ["inferred", "layers", "kernels", "ns"].map(|column| number(&step[column]));
    let found: Vec<_> =
        rows(&run, query).iter().map(describe).map(|[a, b, c, ns]| [a, b, c, (ns + 50_000) / 100_000]).collect();
    assert_eq!(found, [0, 255, 504].map(|tenths_of_ms| [1, 24, 1319, tenths_of_ms]));
    assert_eq!(rows(&run, LAYERS), [json!({"layers": 24, "spread": 0})]);
}

#[test]
#[ignore = "needs the reference exports"]
fn exported_and_gpu_profiles_have_their_layers_and_tokens() {
    let known = [
        ("megatron-pp2-dp2", json!({"inferred": 0, "phase": "step", "tokens": 8192, "layers": 14})),
        ("gpu-qwen", json!({"inferred": 0, "phase": "step", "tokens": 8944, "layers": 24})),
        ("gpu-vllm", json!({"inferred": 1, "phase": "mixed", "tokens": 8192, "layers": 24})),
    ];
    for (case, step) in known {
        let query = "SELECT DISTINCT inferred, phase, tokens, layers FROM steps WHERE rank IN (0, 2)";
        assert_eq!(rows(&reference(&format!("exports/{case}/input")), query), [step], "{case}");
    }
    // Two micro-batches, each with 31 kernels forward and 36 backward.
    let query = "SELECT DISTINCT count(*) AS kernels FROM kernels WHERE layer IS NOT NULL GROUP BY rank, layer";
    assert_eq!(rows(&reference("exports/megatron-pp2-dp2/input"), query), [json!({"kernels": 134})]);
}

#[test]
#[ignore = "needs the reference simulators"]
fn an_unmarked_run_has_the_steps_of_the_marked_one() {
    let query =
        "SELECT rank, step, phase, tokens, layers, count(*) AS kernels, count(layer) AS in_layers, sum(layer) AS sum
        FROM steps JOIN kernels USING (rank, step) GROUP BY rank, step ORDER BY rank, step";
    let inferred = |run: &Path| rows(run, "SELECT DISTINCT inferred FROM steps");
    for (preset, steps) in [("vllm --steps 6 --layers 3", 6), ("l0", 3), ("full", 3), ("cluster --ranks 2", 6)] {
        let [marked, unmarked] =
            ["", "--unmarked"].map(|marks| play("torch_job", &format!("--preset {preset} {marks}")));
        let expected = rows(marked.path(), query);
        assert_eq!((expected.len(), rows(unmarked.path(), query)), (steps, expected), "{preset}");
        assert_eq!([marked.path(), unmarked.path()].map(inferred), [0, 1].map(|flag| vec![json!({"inferred": flag})]));
    }
}
