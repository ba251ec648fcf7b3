//! Who waits for whom, and who is at fault.

use super::*;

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
fn the_traffic_of_a_group_tells_a_slow_link_from_waiting() {
    let digests = [(0, 1000), (1, 8000)].map(|(place, busy)| {
        let mut rank = Rank::new(place);
        rank.collective("allReduce", ("all", 2), 0, busy + 50).link_bytes = Some(20 << 20);
        let [group, transport] = ["all", "HCCS"].map(|text| rank.trace.strings.intern(text));
        let link = LinkTraffic {
            group,
            from: place,
            to: 1 - place,
            transport,
            bytes: 20 << 20,
            busy: busy * US,
            confirming: 0,
        };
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

#[test]
fn a_stage_whose_one_inferred_step_begins_late_has_no_more_work() {
    let digests = [(0, "send", 0), (1, "receive", 3000)].map(|(place, op, start)| {
        let mut rank = Rank::new(place);
        rank.kernel("MatMul", None, start, start + 1000);
        rank.collective(op, ("all", 2), start + 1000, 4050);
        rank.kernel("MatMul", None, 4050, 5050);
        let step = Step { inferred: true, ..Step::on_device(1, rank.span(start, 5050)) };
        rank.trace.devices[0].steps.push(step);
        rank.digest()
    });
    let culprits = JobGraph::new(digests.iter().collect()).culprits();
    assert!(culprits.iter().all(|found| !matches!(found.cause, Blame::Stage { .. })), "{culprits:?}");
}

#[test]
fn without_a_replay_a_heavier_stage_saves_its_excess_over_the_mean() {
    let digests = [("send", 1000), ("receive", 3000)].map(|(op, work)| {
        let mut rank = Rank::new((op == "receive").into());
        (0..work).step_by(1000).for_each(|start| rank.kernel("MatMul", None, start, start + 1000));
        rank.collective(op, ("all", 2), work, 3050);
        let step = Step::on_device(1, rank.span(0, 3050));
        rank.trace.devices[0].steps.push(step);
        let mut digest = rank.digest();
        digest.drop_graph();
        digest
    });
    let culprits = JobGraph::new(digests.iter().collect()).culprits();
    let found = culprits.iter().map(|found| (&found.ranks[..], (found.saves_ns + US / 2) / US));
    assert_eq!(found.collect::<Vec<_>>(), [(&[1][..], 1000)]);
}

#[test]
fn faster_links_are_not_offered_for_what_may_be_waiting() {
    let mut rank = Rank::new(0);
    rank.kernel("MatMul", None, 0, 1000);
    rank.collective("allReduce", ("all", 8), 1000, 9000);
    let digest = rank.digest();
    let answer = JobGraph::new(vec![&digest]).what_if(&[]).unwrap();
    assert_eq!(answer.changes.iter().map(|change| &*change.scale).collect::<Vec<_>>(), ["MatMul=0.5"]);
    assert!(answer.limits.iter().any(|limit| limit.contains("may be waiting")));
}

#[test]
fn of_the_ranks_that_a_slow_rdma_link_holds_up_the_one_that_waits_for_confirmations_is_its_sender() {
    let blamed = |confirming: [i64; 4]| {
        let digests = [(0, "a", 3000), (1, "a", 3000), (2, "b", 1000), (3, "b", 1000)].map(|(place, ring, busy)| {
            let mut rank = Rank::new(place);
            rank.kernel("MatMul", None, 0, 100);
            rank.collective("allReduce", (ring, 2), 100, busy + 150).link_bytes = Some(20 << 20);
            let [group, transport] = [ring, "RDMA"].map(|text| rank.trace.strings.intern(text));
            let (from, bytes, busy, confirming) = (place % 2, 20 << 20, busy * US, confirming[place as usize] * US);
            let link = LinkTraffic { group, from, to: 1 - from, transport, bytes, busy, confirming };
            rank.trace.devices[0].traffic.push(link);
            rank.digest()
        });
        let culprits = JobGraph::new(digests.iter().collect()).culprits();
        culprits.into_iter().map(|found| (found.ranks, (found.saves_ns + US / 2) / US)).collect::<Vec<_>>()
    };
    // Half of the ranks gain 2,000 µs.
    assert_eq!(blamed([5, 2000, 5, 5]), [(vec![1], 1000)]);
    assert_eq!(blamed([0; 4]), [(vec![0, 1], 1000)]);
}
