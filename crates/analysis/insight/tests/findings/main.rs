//! Findings whose causes and gains can be worked out by hand.

mod job;

use npuprof_insight::{Finding, Preparation, Question, Selection};
use npuprof_model::Nanos;

use self::job::{Job, Rank, US};

/// The code, the ranks at fault, and the gain to the nearest 100 µs.
fn listed(findings: &[Finding]) -> Vec<(&str, &[u32], Nanos)> {
    let rounded = |time: Nanos| (time + 50 * US) / (100 * US) * 100;
    findings.iter().map(|found| (found.code, &found.ranks[..], rounded(found.saves_ns))).collect()
}

fn compute(rank: &mut Rank, _step: u64, _number: u32) {
    rank.kernel("MatMul", 100, 10_000);
}

fn meet(job: &mut Job, _step: u64) {
    job.all_reduce(100, |_| ());
}

#[test]
fn a_rank_with_larger_batches_has_uneven_work_and_no_slow_chip() {
    let work = |rank: &mut Rank, _, number| {
        rank.kernel("MatMul", 100 + 50 * i64::from(number == 2), 10_000 + 5000 * Nanos::from(number == 2))
    };
    let findings = Job::new(4, 3, work, meet).findings();
    assert_eq!(listed(&findings), [("uneven-work", &[2][..], 5000)]);
    assert_eq!(findings[0].facts["differences"][0]["shapes"], "150,64");
}

#[test]
fn compiling_in_every_step_is_a_finding_and_a_warm_up_is_none() {
    let compiling = |steps: u64| {
        let work = move |rank: &mut Rank, step, _| {
            rank.kernel("MatMul", 100, 100_000);
            rank.call("aclopCompileAndExecute", if step <= steps { 6000 } else { 1 });
            rank.kernel("MatMul", 100, 100_000);
        };
        Job::new(1, 4, work, |_, _| ()).findings()
    };
    let findings = compiling(4);
    assert_eq!(listed(&findings), [("dynamic-compilation", &[][..], 6000)]);
    assert_eq!(findings[0].facts["count"], 4);
    assert!(compiling(2).is_empty());
}

/// The ranks in `stalled` stop for 20 ms in step 3, in which rank 0 computes for `more` longer.
fn stalling(ranks: u32, stalled: &[u32], more: Nanos) -> Vec<Finding> {
    let work = |rank: &mut Rank, step, number| {
        rank.kernel("MatMul", 100, 50_000 + if (step, number) == (3, 0) { more } else { 0 });
        rank.call("aclrtMalloc", if step == 3 && stalled.contains(&number) { 20_000 } else { 1 });
        rank.kernel("MatMul", 100, 50_000);
    };
    Job::new(ranks, 4, work, meet).findings()
}

#[test]
fn a_stall_saves_only_what_the_other_ranks_would_not_wait_anyway() {
    assert_eq!(listed(&stalling(4, &[1], 0)), [("host-stall", &[1][..], 5000)]);
    assert_eq!(listed(&stalling(4, &[1], 12_000)), [("host-stall", &[1][..], 2000)]);
}

#[test]
fn a_stall_of_several_ranks_is_one_finding_and_one_of_all_blames_none() {
    assert_eq!(listed(&stalling(4, &[1, 3], 0)), [("host-stall", &[1, 3][..], 5000)]);
    // More ranks than gaps are kept.
    for ranks in [2, 12] {
        let findings = stalling(ranks, &Vec::from_iter(0..ranks), 0);
        assert_eq!(listed(&findings), [("host-stall", &[][..], 5000)]);
        assert!(findings[0].title.ends_with("on all ranks in step 3"), "{}", findings[0].title);
    }
}

#[test]
fn a_retransmission_saves_its_excess_and_its_slow_step_is_no_finding() {
    let meet =
        |job: &mut Job, step| job.all_reduce(if step == 2 { 9000 } else { 1000 }, |one| one.is_retried = step == 2);
    let findings = Job::new(2, 4, compute, meet).findings();
    assert_eq!(listed(&findings)[0], ("retransmission", &[0, 1][..], 2000));
    assert!(findings.iter().all(|found| found.code != "slow-steps"));
}

#[test]
fn aligning_a_collective_saves_its_time_on_links_beyond_the_aligned_rate() {
    let meet = |job: &mut Job, _| {
        for (micros, bytes) in [(2000, 40 << 20), (6000, (40 << 20) + 2)] {
            job.all_reduce(micros + 100, |one| (one.link_bytes, one.link_time) = (Some(bytes), Some(micros * US)));
        }
    };
    let findings = Job::new(2, 2, compute, meet).findings();
    assert!(listed(&findings).contains(&("unaligned-packets", &[][..], 4000)), "{findings:?}");
}

#[test]
fn idle_time_in_a_table_of_kernels_is_a_finding_that_says_what_is_missing() {
    let work = |rank: &mut Rank, _, _| {
        rank.hides_host = true;
        rank.call("aclrtMalloc", 4000);
        rank.kernel("MatMul", 100, 6000);
    };
    let findings = Job::new(1, 4, work, |_, _| ()).findings();
    assert_eq!(listed(&findings), [("host-bound", &[][..], 4000)]);
    assert!(findings[0].advice.contains("No launches are recorded"));
}

#[test]
fn a_lone_rank_with_no_transfers_is_not_told_to_overlap_what_may_be_waiting() {
    let top = Job::new(1, 3, compute, |job, _| job.all_reduce(9000, |one| one.group_size = Some(8)))
        .top(&Question::default());
    assert!(top.findings[0].advice.starts_with("Profile all ranks"), "{:?}", top.findings);
    assert!(top.groups[0].unsplit);
}

#[test]
fn selecting_kernels_changes_no_gain_and_a_command_keeps_the_steps() {
    let job = || {
        let work = |rank: &mut Rank, _, number| {
            rank.kernel("Add", 100, 2000);
            rank.kernel("MatMul", 100, if number == 1 { 15_000 } else { 10_000 });
        };
        Job::new(3, 3, work, meet)
    };
    let selection = Selection { kernel: Some("Add".into()), ..Selection::default() };
    let top = job().top(&Question { selection, ..Question::default() });
    assert_eq!(listed(&top.findings[..1]), listed(&job().findings()));
    assert!(top.findings[1].title.ends_with("of the selected kernels' time"));

    let preparation = Preparation { step_at: Some("Ad*".into()), ..Preparation::default() };
    let top = job().top(&Question { preparation, ..Question::default() });
    assert!(top.findings.iter().all(|found| found.next.as_ref().unwrap().ends_with(" --step-at='Ad*'")));
}

#[test]
fn compiling_before_first_launches_is_set_up_where_there_are_no_steps() {
    let work = |rank: &mut Rank, _, _| {
        for letter in 'a'..='t' {
            rank.call("aclrtBinaryLoad", if letter == 'k' { 900_000 } else { 1 });
            rank.kernel(&format!("kernel_{letter}"), 100, 500);
        }
    };
    let mut job = Job::new(1, 1, work, |_, _| ());
    job.0[0].trace.devices[0].steps.clear();
    let top = job.top(&Question::default());
    assert_eq!((top.setup.duration_ns / (1000 * US), top.findings.len()), (900, 1));
}
