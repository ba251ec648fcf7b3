//! Several formats at once, formats of inputs that are no raw data, and folded stacks.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use npuprof_format::layout::find_captures;
use npuprof_sim::{Job, Step};
use tempfile::TempDir;

use crate::support::{Exported, npuprof, read_json};

fn profile(job: &Job) -> (TempDir, PathBuf, Vec<Step>) {
    let (root, mut steps) = (TempDir::new().unwrap(), Vec::new());
    let rank = npuprof_sim::torch::stream(job, &root.path().join("in"), |_, step| steps.push(step)).unwrap().remove(0);
    (root, rank.path.parent().unwrap().into(), steps)
}

fn small() -> Job {
    Job { kernels: 34, layers: 1, ..Job::default() }
}

fn stacks(folder: &Path) -> BTreeMap<String, i64> {
    let text = fs::read_to_string(folder.join("folded/stacks.folded")).unwrap();
    let split = |line: &str| line.rsplit_once(' ').map(|(stack, time)| (stack.into(), time.parse().unwrap())).unwrap();
    text.lines().map(split).collect()
}

#[test]
fn formats_that_are_written_together_are_as_each_is_alone() {
    let (root, profile, ..) = profile(&small());
    let capture = find_captures(&profile).unwrap().remove(0);
    let to = |formats: &str, out: &str| {
        npuprof(&format!("export DIR --format {formats} -o DIR/../../{out}"), &profile).exits(0);
        root.path().join(out)
    };
    let together = to("csv,timeline,parquet,perfetto,folded", "together");
    let [alone, ..] = ["csv,timeline", "parquet", "perfetto", "folded"].map(|format| to(format, "alone"));
    for file in [
        "parquet/kernels.parquet",
        "parquet/kernel_details.parquet",
        "perfetto/timeline.pftrace",
        "folded/stacks.folded",
    ] {
        assert!(fs::read(together.join(file)).unwrap() == fs::read(alone.join(file)).unwrap(), "{file}");
    }
    let [together, alone] = [together, alone].map(|out| Exported(out.join(capture.file_name().unwrap())));
    assert_eq!(together.csv("op_summary"), alone.csv("op_summary"));
    assert_eq!(read_json(&together.file("msprof", "json")), read_json(&alone.file("msprof", "json")));
    for key in ["status", "sources", "findings", "absent"] {
        assert_eq!(together.health()[key], alone.health()[key], "{key}");
    }
}

#[test]
fn stacks_lead_from_modules_to_kernels_and_hold_all_their_time() {
    let (_root, profile, steps) = profile(&small());
    let time = |steps: &[Step], wanted: fn(&str) -> bool| -> i64 {
        let tasks = steps.iter().flat_map(|step| &step.tasks);
        let chosen = tasks.filter(|task| task.operator.as_ref().is_some_and(|operator| wanted(&operator.name)));
        chosen.map(|task| task.run.duration()).sum()
    };
    npuprof("export DIR --format folded", &profile).exits(0);
    let all = stacks(&profile);
    assert_eq!(all.values().sum::<i64>(), time(&steps, |_| true));
    let attention: Vec<_> = all.iter().filter(|(stack, _)| stack.contains("FlashAttention")).collect();
    let [(stack, total)] = attention[..] else { panic!("{all:#?}") };
    let frames = "ProfilerStep;CausalLM_0;DecoderLayer_0;Attention_0;vllm/model_executor/layers.py(40): Attention.forward;\
        npu::npu_fusion_attention;aclnnFlashAttentionScore;";
    assert!(stack.starts_with(frames), "{stack}");
    assert_eq!(*total, time(&steps, |name| name.contains("FlashAttention")));
    npuprof("export DIR --format folded --steps 2", &profile).exits(0);
    assert_eq!(stacks(&profile).values().sum::<i64>(), time(&steps[1..], |_| true));
}

#[test]
fn a_lone_timeline_gives_the_stacks_of_its_raw_data_and_the_other_formats() {
    let (root, profile, ..) = profile(&small());
    npuprof("torch DIR", &profile).exits(0);
    npuprof("export DIR --format folded", &profile).exits(0);
    let lone = root.path().join("run.json");
    fs::copy(profile.join("ASCEND_PROFILER_OUTPUT/trace_view.json"), &lone).unwrap();
    npuprof("export DIR --format folded,parquet,perfetto", &lone).exits(0);
    let out = root.path().join("run.json.npuprof");
    assert_eq!(stacks(&out), stacks(&profile));
    assert!(out.join("parquet/operators.parquet").exists() && out.join("perfetto/timeline.pftrace").exists());
}
