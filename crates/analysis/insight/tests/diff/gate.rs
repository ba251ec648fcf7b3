//! How often the gate is wrong, over seeded runs.

use npuprof_insight::By;
use npuprof_insight::diff::{Run, Sampling, Verdict};
use npuprof_model::Nanos;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::program::{Program, US, diff};

const PAIRS: u64 = 200;

/// An unmarked server with 20 to 59 steps, of which 10 to 40% are prefills of two sizes.
///
/// Each step varies by up to 3% and each kernel by up to 10% more. One step in thirty stalls for up to 5 ms.
fn serve(seed: u64, slowdown: f64) -> Program {
    let (mut program, mut random) = (Program::new(), SmallRng::seed_from_u64(seed));
    let prefills = random.random_range(0.1..0.4);
    for step in 0..random.random_range(20..60) {
        let is_prefill = step == 0 || random.random_bool(prefills);
        let tokens = if is_prefill { 512 << random.random_range(0..2) } else { 8 };
        let stall = if random.random_ratio(1, 30) { random.random_range(0..5000 * US) } else { 0 };
        let factor = slowdown * random.random_range(0.97..1.03);
        program.now += stall + (factor * random.random_range(150e3..250e3)) as Nanos;
        let layer = ["RmsNorm", "MatMul", "Attention", "SwiGlu", "MatMul"];
        for name in ["Embedding"].iter().chain(&layer).chain(&layer).chain(&["ArgMax"]) {
            let usual = ((150 + tokens) * US) as f64;
            program.kernel(name, tokens, (usual * factor * random.random_range(0.9..1.1)) as Nanos);
        }
    }
    program
}

/// A kernel that is launched 20 to 99 times, after a start-up of up to 300 ms and up to three cold launches.
fn benchmark(seed: u64, slowdown: f64) -> Program {
    let (mut program, mut random) = (Program::new(), SmallRng::seed_from_u64(seed));
    let (cold, start_up) = (random.random_range(0..4), random.random_range(0..300_000 * US));
    for launch in 0..random.random_range(20..100) {
        let usual = if launch < cold { 100e3 } else { 10e3 };
        program.kernel("Scale", 1024, (usual * slowdown * random.random_range(0.95..1.05)) as Nanos);
        program.now += if launch == 0 { start_up } else { random.random_range(0..50 * US) };
    }
    program
}

/// How many of the pairs fail a gate of 3%: with no true change, and with a slowdown of 6%.
fn failures(job: fn(u64, f64) -> Program) -> [u64; 2] {
    let run = |seed, slowdown| Run::of(&job(seed, slowdown).summary(By::Type, Sampling::Baseline), By::Type);
    let mut failures = [0; 2];
    for seed in 0..PAIRS {
        let before = run(3 * seed, 1.0);
        for (count, after) in failures.iter_mut().zip([run(3 * seed + 1, 1.0), run(3 * seed + 2, 1.06)]) {
            *count += u64::from(diff(&before, &after, By::Type).judge(0.03).failed);
        }
    }
    println!("{failures:?} of {PAIRS}");
    failures
}

#[test]
fn the_gate_tells_a_slower_server_from_noise_length_and_mix() {
    let [false_alarms, caught] = failures(serve);
    assert!(false_alarms * 100 <= PAIRS && caught * 100 >= 95 * PAIRS, "{false_alarms}, {caught}");
}

#[test]
fn the_gate_tells_a_slower_kernel_from_noise_length_and_start_up() {
    let [false_alarms, caught] = failures(benchmark);
    assert!(false_alarms * 100 <= PAIRS && caught * 100 >= 95 * PAIRS, "{false_alarms}, {caught}");
}

#[test]
fn another_mix_of_phases_changes_no_kernel() {
    let diff = diff(&serve(1, 1.0).run(By::Type), &serve(4, 1.0).run(By::Type), By::Type);
    assert!(diff.compared.contains("matched by phase and token count"), "{}", diff.compared);
    assert!(diff.kernels.len() == 6 && diff.kernels.iter().all(|change| change.verdict == Verdict::Unchanged));
    assert!(diff.kernels.iter().all(|change| change.before_count == change.after_count));
}

#[test]
fn a_saved_answer_gives_what_its_profile_gives() {
    for job in [serve, benchmark] {
        let after = job(8, 1.2).run(By::Type);
        let saved = Run::saved(&job(7, 1.0).json(By::Type).to_string()).unwrap();
        let [live, saved] = [job(7, 1.0).run(By::Type), saved].map(|before| diff(&before, &after, By::Type));
        assert_eq!((live.change, &live.compared), (saved.change, &saved.compared));
        assert!((live.noise.unwrap() - saved.noise.unwrap()).abs() < 1e-9);
        let [live, saved] = [live, saved].map(|diff| serde_json::to_value(diff.kernels).unwrap());
        assert_eq!(live, saved);
    }
}

#[test]
fn a_regular_stall_fails_the_gate_and_a_single_one_does_not() {
    let run = |stalls_every: usize| {
        let mut program = Program::new();
        for step in 1..=60 {
            program.within(npuprof_model::Category::Annotation, &format!("ProfilerStep#{step}"), |program| {
                program.now += if step % stalls_every == 0 { 900 * US } else { step as Nanos % 7 * US };
                program.operator("aten::mm", &[("MatMul", 1000)]);
            });
        }
        program.run(By::Type)
    };
    let fails = |stalls_every| diff(&run(100), &run(stalls_every), By::Type).judge(0.01).failed;
    assert_eq!([40, 5].map(fails), [false, true]);
}

#[test]
fn with_one_sample_the_gate_takes_the_noise_to_be_a_tenth() {
    let once = |micros| {
        let mut program = Program::new();
        program.kernel("Scale", 0, micros * US);
        program.run(By::Type)
    };
    let judged = |micros| {
        let mut diff = diff(&once(100), &once(micros), By::Type);
        (diff.noise, diff.judge(0.03).failed)
    };
    assert_eq!([108, 112].map(judged), [(None, false), (None, true)]);
}

#[test]
fn a_baseline_without_phases_tells_prefills_that_last_as_long_as_decodes() {
    let paced = || {
        let mut program = Program::new();
        for step in 0..24 {
            let (tokens, kernel) = if step % 4 == 0 { (512, 300 * US) } else { (8, 200 * US) };
            program.now += 5000 * US - 12 * kernel;
            let layer = ["RmsNorm", "MatMul", "Attention", "SwiGlu", "MatMul"];
            for name in ["Embedding"].iter().chain(&layer).chain(&layer).chain(&["ArgMax"]) {
                program.kernel(name, tokens, kernel);
            }
        }
        program
    };
    let mut saved = paced().json(By::Type);
    saved.as_object_mut().unwrap().remove("baseline");
    for step in saved["steps"].as_array_mut().unwrap() {
        step.as_object_mut().unwrap().retain(|key, _| key != "phase" && key != "tokens");
    }
    let answer = diff(&Run::saved(&saved.to_string()).unwrap(), &paced().run(By::Type), By::Type);
    assert_eq!(answer.before.time, answer.after.time, "{}", answer.compared);
    assert!(answer.kernels.iter().all(|row| row.verdict == Verdict::Unchanged), "{:?}", answer.kernels);
}
