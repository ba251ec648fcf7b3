//! Small jobs whose answers can be worked out by hand. Times are in microseconds.

use npuprof_base::Health;
use npuprof_model::*;

use crate::{Blame, Digest, JobGraph, Options, PathKind, Scale, Whom};

const US: Nanos = 1000;

/// One rank, with a clock of its own.
struct Rank {
    trace: Trace,
    host: HostBuilder,
    spans: Vec<HostSpan>,
    zero: Nanos,
}

impl Rank {
    fn new(rank: u32) -> Self {
        let trace = Trace::new(TraceId { rank, ..TraceId::default() }, Strings::default(), Health::new("".as_ref()));
        let zero = 1_700_000_000_000_000_000 + Nanos::from(rank) * 777_000_000_123;
        Self { trace, host: HostBuilder::default(), spans: Vec::new(), zero }
    }

    fn span(&self, start: i64, end: i64) -> Interval {
        Interval { start: self.zero + start * US, end: self.zero + end * US }
    }

    fn kernel(&mut self, name: &str, launched: Option<i64>, start: i64, end: i64) {
        let op = Op { name: self.trace.strings.intern(name), ..Op::default() };
        let known = self.trace.ops.iter().position(|known| *known == op).map(OpId::new);
        let (op, span) = (known.unwrap_or_else(|| self.trace.add_op(op)), self.span(start, end));
        let launched = Launched { at: launched.map_or(0, |at| self.zero + at * US), ..Launched::default() };
        let kernel = Kernel { span, launched, op, stream: 1, task: None, layer: None, communicates: false };
        self.trace.device_mut(0).kernels.push(kernel);
    }

    /// `group` is its name and its size.
    fn collective(&mut self, op: &str, group: (&str, u32), start: i64, end: i64) -> &mut Collective {
        let number = self.trace.device_mut(0).collectives.len();
        let collective = Collective {
            span: self.span(start, end),
            name: self.trace.strings.intern(&format!("hcom_{op}__1_{number}_1")),
            group: Some(self.trace.strings.intern(group.0)),
            group_size: Some(group.1),
            is_point_to_point: Collective::name_is_point_to_point(op),
            ..Collective::default()
        };
        let collectives = &mut self.trace.device_mut(0).collectives;
        collectives.push(collective);
        &mut collectives[number]
    }

    fn on_host(&mut self, category: Category, name: &str, start: i64, end: i64) {
        let kind = self.host.kind(&SpanKind { category, name: self.trace.strings.intern(name), ..SpanKind::default() });
        let span = self.span(start, end);
        self.spans.push(HostSpan::new(kind, span.start, span.end, None));
    }

    fn digest(mut self) -> Digest {
        self.trace.host = self.host.build(self.spans);
        for kernel in self.trace.devices[0].kernels.iter_mut() {
            kernel.launched.cause = self.trace.host.innermost(0, kernel.launched.at);
        }
        self.trace.finish();
        let device = &self.trace.devices[0];
        Digest::of(&self.trace, device, &device.steps, &Options { most_work: usize::MAX, ..Options::default() })
    }
}

fn step_with(job: &JobGraph, scale: &str, whom: Whom) -> i64 {
    (job.step_with(&[Scale { whom, ..scale.parse().unwrap() }]).unwrap() + US / 2) / US
}

/// The waits of a worker in microseconds, and the worker that came last each time.
fn waits(job: &JobGraph, worker: usize) -> Vec<(i64, Option<usize>)> {
    job.attendance(worker).map(|attendance| (attendance.wait / US, attendance.last)).collect()
}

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

/// Each rank computes for as long as `work` says and then meets the others. Rank 1 misses the first `missed` rounds.
fn rounds(work: &[[i64; 2]], missed: usize) -> [Digest; 2] {
    [0, 1].map(|place| {
        let (mut rank, mut now) = (Rank::new(place as u32), 0);
        for (round, work) in work.iter().enumerate() {
            let end = now + work[0].max(work[1]) + 50;
            if round >= place * missed {
                rank.kernel("MatMul", None, now, now + work[place]);
                rank.collective("allReduce", ("all", 2), now + work[place], end);
            }
            now = end;
        }
        rank.digest()
    })
}

#[test]
fn the_path_runs_through_the_rank_that_comes_last_whatever_the_clocks_say() {
    let digests = rounds(&[[100, 300], [400, 200]], 0);
    let job = JobGraph::new(digests.iter().collect());
    assert_eq!(waits(&job, 0), [(200, Some(1)), (0, Some(0))]);
    let path = job.critical_path();
    let kernels = path.iter().filter(|segment| segment.name == "MatMul");
    assert_eq!(
        kernels.map(|segment| (segment.worker, segment.span.duration() / US)).collect::<Vec<_>>(),
        [(1, 300), (0, 400)]
    );
    assert_eq!([0, 1].map(|rank| step_with(&job, "chip=0", Whom::Rank(rank))), [600, 600]);
    assert_eq!(step_with(&job, "chip=3", Whom::Rank(1)), 1600);
}

#[test]
fn ranks_that_began_at_different_points_are_lined_up() {
    let work: Vec<_> = (0..40).map(|round| [300 + round * round * 7 % 90, 450 + round * round * 13 % 70]).collect();
    let digests = rounds(&work, 7);
    let job = JobGraph::new(digests.iter().collect());
    let truth =
        work.iter().enumerate().map(|(round, work)| if round < 7 { (0, None) } else { (work[1] - work[0], Some(1)) });
    assert_eq!(waits(&job, 0), truth.collect::<Vec<_>>());
    let culprits = job.culprits();
    assert_eq!(
        culprits.iter().map(|found| (&found.cause, &found.ranks[..])).collect::<Vec<_>>(),
        [(&Blame::Chip, &[1][..])]
    );
}

#[test]
fn batches_with_no_recorded_peer_are_paired_by_their_ends() {
    let times: [&[_]; 3] = [&[(900, 1000)], &[(0, 1000), (2900, 3000)], &[(0, 3000)]];
    let digests = [0, 1, 2].map(|place| {
        let mut rank = Rank::new(place as u32);
        for &(start, end) in times[place] {
            rank.collective("batchSendRecv", ("pipeline", 3), start, end);
        }
        rank.collective("allReduce", ("all", 3), 3900, 4000);
        rank.digest()
    });
    let job = JobGraph::new(digests.iter().collect());
    assert_eq!([waits(&job, 1)[0], waits(&job, 2)[0]], [(900, Some(0)), (2900, Some(1))]);
}

#[test]
fn a_wait_for_a_rank_that_is_not_in_the_profile_blames_none_that_is() {
    let digests = [0, 1].map(|place| {
        let mut rank = Rank::new(place as u32);
        rank.kernel("MatMul", None, 0, 100 + 10 * place);
        rank.collective("allReduce", ("all", 8), 100 + 10 * place, 9000).first_wait = Some((8000 - 10 * place) * US);
        rank.digest()
    });
    let job = JobGraph::new(digests.iter().collect());
    assert_eq!([waits(&job, 0), waits(&job, 1)], [[(8000, None)], [(7990, None)]]);
    assert!(job.what_if(&[]).unwrap().limits.iter().any(|limit| limit.contains("2 of the 8 ranks")));
}

#[test]
fn sends_that_end_before_their_receives_begin_do_not_hang_the_replay() {
    let digests = [["a", "b"], ["b", "a"]].map(|groups| {
        let mut rank = Rank::new((groups[0] == "b").into());
        rank.kernel("MatMul", None, 0, 100);
        rank.collective("send", (groups[0], 2), 100, 150);
        rank.collective("receive", (groups[1], 2), 200, 250);
        rank.digest()
    });
    assert_eq!(step_with(&JobGraph::new(digests.iter().collect()), "chip=2", Whom::All), 350);
}

#[test]
fn unaligned_retried_and_small_collectives_are_found() {
    let digests = [0, 1].map(|place| {
        let mut rank = Rank::new(place);
        rank.kernel("MatMul", None, 0, 100);
        rank.collective("allGather", ("all", 2), 100, 2100).link_bytes = Some(40 << 20);
        rank.collective("allGather", ("all", 2), 2100, 8100).link_bytes = Some((40 << 20) + 2);
        let retried = rank.collective("allReduce", ("all", 2), 8100, 9100);
        (retried.link_bytes, retried.is_retried) = (Some(64), place == 1);
        rank.digest()
    });
    let job = JobGraph::new(digests.iter().collect());
    let (unaligned, retried) = (job.unaligned().unwrap(), job.retransmission().unwrap());
    assert_eq!((unaligned.example_bytes, (unaligned.excess_ns + US / 2) / US), ((40 << 20) + 2, 4000));
    assert_eq!((retried.ranks, retried.count, retried.longest_ns), (vec![1], 1, 1000 * US));
    assert_eq!(job.small_packets().map(|small| (small.per_step, small.mean_bytes)), Some((1.0, 64)));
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

#[test]
fn the_traffic_of_a_group_tells_a_slow_link_from_waiting() {
    let digests = [(0, 1000), (1, 8000)].map(|(place, busy)| {
        let mut rank = Rank::new(place);
        rank.collective("allReduce", ("all", 2), 0, busy + 50).link_bytes = Some(20 << 20);
        let [group, transport] = ["all", "HCCS"].map(|text| rank.trace.strings.intern(text));
        let link = LinkTraffic { group, from: place, to: 1 - place, transport, bytes: 20 << 20, busy: busy * US };
        rank.trace.devices[0].traffic.push(link);
        rank.digest()
    });
    assert_eq!(waits(&JobGraph::new(digests.iter().collect()), 1)[0].0, 0);
}

#[test]
fn two_ranks_that_mirror_each_other_are_paired_however_far_apart_they_end() {
    let digests = [("send", 0, 5000), ("receive", 4900, 5900)].map(|(op, start, end)| {
        let mut rank = Rank::new((op == "receive").into());
        rank.collective(op, ("pipeline", 4), start, end);
        rank.digest()
    });
    assert_eq!(waits(&JobGraph::new(digests.iter().collect()), 0), [(4000, Some(1))]);
}
