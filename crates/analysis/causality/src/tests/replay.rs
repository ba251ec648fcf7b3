//! What a change gains.

use super::*;

#[test]
fn faster_kernels_gain_only_until_the_host_is_the_limit() {
    let mut rank = Rank::new(0);
    (0..10).for_each(|place| rank.kernel("MatMul", Some(80 * place), 10 + 100 * place, 110 + 100 * place));
    let digest = rank.digest();
    let job = JobGraph::new(vec![&digest]);
    assert_eq!(
        ["MatMul=1", "MatMul=0.9", "MatMul=0.5", "host=0"].map(|scale| step_with(&job, scale, Whom::All)),
        [1000, 900, 770, 1000]
    );
    let answer = job.what_if(&["Mat*=0.5".parse().unwrap()]).unwrap();
    assert_eq!(
        [answer.critical_path[0].kind, answer.critical_path_after.unwrap()[0].kind],
        [PathKind::Kernel, PathKind::Host]
    );
}

#[test]
fn a_host_that_waits_for_the_device_follows_it_with_or_without_a_record_of_the_call() {
    for (category, name) in [(Category::Call, "aclrtSynchronizeStream"), (Category::Operator, "aten::item")] {
        let mut rank = Rank::new(0);
        rank.on_host(Category::Operator, "aten::mm", 0, 5);
        rank.kernel("MatMul", Some(1), 10, 1010);
        rank.on_host(category, name, 5, 1020);
        rank.on_host(Category::Python, "train.py(3): log", 1020, 1500);
        rank.on_host(Category::Operator, "aten::add", 1500, 1505);
        rank.kernel("Add", Some(1501), 1510, 1610);
        let digest = rank.digest();
        let job = JobGraph::new(vec![&digest]);
        assert_eq!(
            ["MatMul=0.5", "host:*log=0"].map(|scale| step_with(&job, scale, Whom::All)),
            [1100, 1120],
            "{name}"
        );
    }
}

#[test]
fn a_host_that_a_full_queue_holds_back_is_not_the_limit() {
    let mut rank = Rank::new(0);
    for place in 0..4000 {
        let room = 10 + 100 * (place - 1023) + 1;
        rank.kernel("MatMul", Some(room.max(5 * place)), 10 + 100 * place, 110 + 100 * place);
    }
    let digest = rank.digest();
    assert_eq!(step_with(&JobGraph::new(vec![&digest]), "chip=0.5", Whom::All), 200_000);
}

#[test]
fn scales_that_make_no_sense_are_refused() {
    assert!(
        ["chip", "=2", "chip=", "chip=-1", "chip=nan", "chip=inf", "chip=fast"]
            .iter()
            .all(|text| text.parse::<Scale>().is_err())
    );
}

#[test]
fn any_times_give_an_answer_and_a_replay_with_no_change_keeps_them() {
    let mut state = 1u64;
    let mut below = |limit: i64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as i64 % limit
    };
    for round in 0..300 {
        // Every third job has times that only damage can give.
        let mut time = || if round % 3 == 0 && below(30) == 0 { below(1 << 50) } else { below(3000) };
        let digests = [0, 1, 2].map(|place| {
            let mut rank = Rank::new(place);
            for _ in 0..12 {
                let [at, start, other, called, lasts] = [(); 5].map(|()| time());
                rank.kernel("MatMul", Some(at).filter(|_| round % 4 > 0), start, start + lasts / 20);
                let op = ["allReduce", "send", "receive"][lasts as usize % 3];
                let collective = rank.collective(op, ("all", 3), other, other + lasts / 9);
                (collective.link_time, collective.first_wait) = (Some(at * 50), Some(start * 50));
                let (category, name) =
                    [(Category::Call, "aclrtSynchronizeStream"), (Category::Operator, "aten::item")][at as usize % 2];
                rank.on_host(category, name, called, called + lasts / 10);
            }
            rank.digest()
        });
        let job = JobGraph::new(digests.iter().collect());
        let scales = ["chip=1000000", "link=1000000", "host=0"].map(|scale| scale.parse().unwrap());
        let answer = job.what_if(&scales);
        assert!(answer.is_some() || round % 3 == 0);
        assert!(answer.is_none_or(|answer| answer.before_ns == answer.replayed_ns), "round {round}");
        assert!(job.culprits().iter().all(|culprit| culprit.saves_ns >= 0));
    }
}

#[test]
fn a_sample_of_the_steps_gives_the_mean_step_of_a_server_that_begins_with_prefills() {
    let (mut rank, mut now) = (Rank::new(0), 0);
    for id in 0..100 {
        let (phase, time) = if id < 10 { (StepPhase::Prefill, 1000) } else { (StepPhase::Decode, 100) };
        rank.kernel("MatMul", None, now, now + time);
        let step = Step { phase, ..Step::on_device(id, rank.span(now, now + time)) };
        rank.trace.devices[0].steps.push(step);
        now += time;
    }
    let device = &rank.trace.devices[0];
    let mut digest = Digest::of(&rank.trace, device, &device.steps, &Options { most_work: 4, ..Options::default() });
    digest.weigh_by_phase(&device.steps);
    assert_eq!(step_with(&JobGraph::new(vec![&digest]), "chip=1", Whom::All), 190);
}

#[test]
fn a_benchmark_is_replayed_without_its_set_up() {
    let mut rank = Rank::new(0);
    rank.kernel("Add", None, 0, 10);
    (0..10).for_each(|place| rank.kernel("Add", None, 90_000 + 10 * place, 90_010 + 10 * place));
    rank.trace.devices[0].setup = vec![rank.span(10, 90_000)];
    assert_eq!(step_with(&JobGraph::new(vec![&rank.digest()]), "Add=0.5", Whom::All), 50);
}

/// Three launches by `aten::mm`, with nothing recorded in the 9 ms and the 1 ms between them.
fn rank_with_long_pauses() -> Rank {
    let mut rank = Rank::new(0);
    for at in [0, 9000, 10_000] {
        rank.on_host(Category::Operator, "aten::mm", at, at + 5);
        rank.kernel("MatMul", Some(at + 1), at + 10, at + 20);
    }
    rank
}

#[test]
fn a_long_pause_with_no_record_is_not_blamed_on_the_next_operator() {
    let digest = rank_with_long_pauses().digest();
    let job = JobGraph::new(vec![&digest]);
    let path = job.what_if(&[]).unwrap().critical_path;
    assert_eq!((&*path[0].name, path[0].total_ns / (100 * US)), ("the program, between operators", 99));
    assert!(step_with(&job, "host:aten::mm=0", Whom::All) > 9990);
}

#[test]
fn set_up_in_the_middle_of_a_run_is_named_and_no_faster_host_shortens_it() {
    let mut rank = rank_with_long_pauses();
    rank.trace.devices[0].setup = vec![rank.span(20, 9010)];
    // With a collective, the run cannot be cut down to its main stretch.
    rank.collective("allReduce", ("all", 1), 10_020, 10_030);
    let digest = rank.digest();
    let job = JobGraph::new(vec![&digest]);
    assert_eq!(job.what_if(&[]).unwrap().critical_path[0].name, "set-up");
    assert_eq!(step_with(&job, "host=0", Whom::All) / 100, 90);
}

#[test]
fn a_call_that_returns_when_its_graph_is_through_is_waiting_and_no_work() {
    let mut rank = Rank::new(0);
    for start in [0, 1100, 2200] {
        rank.on_host(Category::Call, "aclmdlExecute", start, start + 1020);
        rank.kernel("MatMul", Some(start + 1), start + 10, start + 1010);
    }
    rank.trace.devices[0].kernels.iter_mut().for_each(|kernel| kernel.launched.graph = Some(1));
    let digest = rank.digest();
    let job = JobGraph::new(vec![&digest]);
    let path = job.what_if(&[]).unwrap().critical_path;
    assert_eq!((&*path[0].name, path[0].total_ns), ("MatMul", 3000 * US));
    assert_eq!(["MatMul=1", "MatMul=0.5"].map(|scale| step_with(&job, scale, Whom::All)), [3200, 1700]);
}
