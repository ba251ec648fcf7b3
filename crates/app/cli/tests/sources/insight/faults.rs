//! The suite of planted faults: the first finding has to name the cause and the ranks.

use npuprof_sim::Slow::{self, Chip, Clock, Host, Kernel, Link, Loader, Python, Stage};
use npuprof_sim::{Fault, Layout, ParallelJob};
use serde_json::{Value, json};

use super::{list, number, top};

/// The tensor, pipeline and data sizes.
type Sizes = [u32; 3];
/// With no ranks, all have the fault.
type Planted = (Slow, f64, &'static [u32]);

/// Where there are two faults, the first costs more.
#[rustfmt::skip]
const SUITE: [(Sizes, &[Planted]); 46] = [
    ([1, 1, 2], &[(Chip, 1.15, &[1])]), ([2, 1, 1], &[(Chip, 1.5, &[0])]), ([1, 2, 1], &[(Chip, 1.4, &[1])]),
    ([2, 2, 1], &[(Chip, 1.25, &[2])]), ([1, 1, 4], &[(Chip, 1.3, &[1, 2])]), ([2, 2, 2], &[(Chip, 2.0, &[5])]),
    ([1, 1, 2], &[(Kernel("MatMulV2"), 1.6, &[0])]), ([8, 1, 8], &[(Chip, 1.2, &[41])]),
    ([1, 1, 2], &[(Host, 12.0, &[0])]), ([2, 1, 1], &[(Host, 8.0, &[1])]), ([2, 1, 2], &[(Host, 10.0, &[3])]),
    ([1, 2, 2], &[(Host, 20.0, &[0])]), ([1, 1, 3], &[(Host, 15.0, &[2])]), ([1, 1, 4], &[(Host, 15.0, &[0, 1])]),
    ([1, 1, 2], &[(Link, 3.0, &[1])]), ([2, 1, 1], &[(Link, 12.0, &[0])]), ([4, 1, 1], &[(Link, 2.0, &[2])]),
    ([1, 2, 2], &[(Link, 6.0, &[3])]), ([1, 4, 1], &[(Link, 8.0, &[1])]), ([2, 1, 8], &[(Link, 5.0, &[7])]),
    ([1, 2, 1], &[(Stage, 3.0, &[1])]), ([1, 2, 2], &[(Stage, 2.0, &[2, 3])]), ([2, 2, 1], &[(Stage, 4.0, &[0, 1])]),
    ([1, 4, 1], &[(Stage, 3.0, &[3])]), ([1, 3, 1], &[(Stage, 2.0, &[1])]), ([2, 2, 2], &[(Stage, 3.0, &[4, 5, 6, 7])]),
    ([1, 1, 2], &[(Loader, 30.0, &[])]), ([2, 1, 1], &[(Loader, 200.0, &[])]), ([1, 2, 2], &[(Loader, 100.0, &[])]),
    ([1, 1, 2], &[(Loader, 50.0, &[1])]), ([1, 1, 4], &[(Loader, 20.0, &[2])]),
    ([1, 1, 2], &[(Python, 40.0, &[])]), ([2, 1, 1], &[(Python, 100.0, &[])]), ([1, 2, 1], &[(Python, 150.0, &[])]),
    ([2, 1, 1], &[(Python, 40.0, &[0])]), ([2, 1, 2], &[(Python, 25.0, &[3])]),
    ([1, 1, 2], &[(Clock, 1.5, &[1])]), ([2, 1, 1], &[(Clock, 1.15, &[0])]), ([1, 2, 2], &[(Clock, 2.0, &[2])]),
    ([1, 1, 2], &[(Clock, 1.3, &[0, 1])]),
    ([1, 1, 4], &[(Chip, 2.0, &[1]), (Link, 3.0, &[3])]), ([2, 1, 2], &[(Link, 20.0, &[0]), (Chip, 1.3, &[2])]),
    ([1, 1, 4], &[(Host, 30.0, &[0]), (Chip, 1.3, &[3])]), ([1, 1, 4], &[(Clock, 2.0, &[2]), (Python, 20.0, &[0])]),
    ([1, 2, 2], &[(Chip, 3.0, &[0]), (Stage, 2.0, &[2, 3])]), ([1, 1, 4], &[(Chip, 2.0, &[0]), (Chip, 1.3, &[2])]),
];

pub(super) fn job([tensor, pipeline, data]: Sizes, planted: &[Planted]) -> ParallelJob {
    let faults = planted.iter().map(|&(what, factor, ranks)| Fault { what, factor, ranks: ranks.into() }).collect();
    ParallelJob { faults, ..ParallelJob::new(Layout { tensor, pipeline, data }) }
}

fn answer(job: &ParallelJob) -> Value {
    let dir = tempfile::tempdir().unwrap();
    job.write(dir.path()).unwrap();
    top(dir.path(), "")
}

fn names(finding: &Value, &(what, _, ranks): &Planted) -> bool {
    let is_slow_rank = |cause| finding["code"] == "slow-rank" && finding["facts"]["cause"] == cause;
    let differs_in =
        |name| finding["facts"]["differences"][0]["name"].as_str().is_some_and(|first| first.contains(name));
    let is_cause = match what {
        Chip => is_slow_rank("chip"),
        Kernel(name) => is_slow_rank("chip") && differs_in(name),
        Host => is_slow_rank("host"),
        Loader if ranks.is_empty() => finding["code"] == "data-loading",
        Loader => is_slow_rank("host") && differs_in("DataLoader"),
        Python if ranks.is_empty() => finding["code"] == "host-bound" && finding["subject"] == "prepare_inputs",
        Python => is_slow_rank("host") && differs_in("prepare_inputs"),
        Link => finding["code"] == "slow-link",
        Stage => finding["code"] == "pipeline-imbalance" && finding["facts"]["dimension"] == 32_000,
        Clock => finding["code"] == "frequency-drop",
    };
    is_cause && finding["ranks"] == json!(ranks)
}

fn culprits(answer: &Value) -> Vec<&Value> {
    list(&answer["findings"]).iter().filter(|finding| !list(&finding["ranks"]).is_empty()).collect()
}

#[test]
fn the_first_finding_names_each_planted_fault_and_no_other_rank_is_blamed() {
    let mut wrong = Vec::new();
    for (seed, (sizes, planted)) in (1..).zip(SUITE) {
        let answer = answer(&ParallelJob { seed, names_groups: seed % 3 > 0, ..job(sizes, planted) });
        let findings = list(&answer["findings"]);
        let all_named = planted.iter().zip(findings).all(|(fault, finding)| names(finding, fault));
        if !all_named || culprits(&answer).len() != planted.iter().filter(|(.., ranks)| !ranks.is_empty()).count() {
            wrong.push(format!(
                "{sizes:?} {planted:?}: {:?}",
                findings.iter().map(|finding| finding["title"].to_string()).collect::<Vec<_>>()
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn healthy_jobs_have_no_culprit_and_their_groups_get_the_same_roles_without_metadata() {
    for (seed, sizes) in (100..).zip([[1, 1, 2], [4, 1, 1], [1, 4, 1], [2, 2, 2]]) {
        let roles = [true, false].map(|names_groups| {
            let answer = answer(&ParallelJob { seed, names_groups, has_experts: sizes[2] > 1, ..job(sizes, &[]) });
            assert_eq!(culprits(&answer), [] as [&Value; 0], "{sizes:?}");
            list(&answer["groups"])
                .iter()
                .map(|group| json!([group["role"], group["ranks"]]).to_string())
                .collect::<Vec<_>>()
        });
        assert!(!roles[0].is_empty() && roles[0] == roles[1], "{roles:?}");
    }
}

#[test]
fn busy_experts_are_no_slow_chip() {
    let answer = answer(&ParallelJob { has_experts: true, ..job([1, 1, 4], &[(Kernel("GroupedMatmul"), 3.0, &[2])]) });
    assert_eq!(
        culprits(&answer).iter().map(|found| json!([found["code"], found["ranks"]])).collect::<Vec<_>>(),
        [json!(["expert-imbalance", [2]])]
    );
    let experts = list(&answer["groups"]).iter().find(|group| group["role"] == "ep").unwrap();
    assert!((experts["expert_imbalance"].as_f64().unwrap() - 2.0).abs() < 0.1, "{experts}");
    // The simulated links carry 20 GB/s, and a collective also copies its data twice.
    assert!((16.0..20.0).contains(&experts["bus_gb_per_s"].as_f64().unwrap()), "{experts}");
}

#[test]
fn a_finding_saves_what_the_fault_costs_and_leaves_no_symptoms() {
    let step = |answer: &Value| list(&answer["steps"]).iter().map(|step| number(&step["duration_ns"])).sum::<i64>() / 2;
    let healthy = answer(&job([2, 1, 1], &[]));
    let codes =
        |answer: &Value| list(&answer["findings"]).iter().map(|found| found["code"].to_string()).collect::<Vec<_>>();
    let faults: [Planted; 5] =
        [(Chip, 2.0, &[1]), (Link, 9.0, &[0]), (Host, 20.0, &[1]), (Loader, 99.0, &[0]), (Loader, 99.0, &[])];
    for fault in faults {
        let faulty = answer(&job([2, 1, 1], &[fault]));
        let (saves, costs) = (number(&faulty["findings"][0]["saves_ns"]), step(&faulty) - step(&healthy));
        assert!((saves - costs).abs() < costs / 20, "{fault:?} costs {costs}, not {saves}");
        assert!(
            codes(&faulty)[1..].iter().all(|code| codes(&healthy).contains(code)),
            "{fault:?}: {:?}",
            codes(&faulty)
        );
    }
}
