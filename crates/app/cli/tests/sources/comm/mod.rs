//! Communication, against the simulator's ground truth.

mod analyze;
mod cluster;
mod collectives;
mod offloaded;

use npuprof_sim::{Collective, Link, Span, Time, Transfer, US};

fn folder() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}

/// Transfers with rank 1, one after the other with 1 µs between. Each is a name, a link, bytes and microseconds.
fn transfers(mut now: Time, plan: &[(&'static str, Link, u64, Time)]) -> Vec<Transfer> {
    let run = |&(name, link, bytes, micros)| {
        let run = Span::new(now, micros * US);
        now = run.end + US;
        Transfer { name, peer: (link != Link::OnChip).then_some(1), link, bytes, run }
    };
    plan.iter().map(run).collect()
}

/// It waits for 30 µs, sends 2 MB over HCCS in 100 µs and waits for 10 µs more.
fn exchange(start: Time) -> Vec<Transfer> {
    let wait = |micros| ("Notify_Wait", Link::Hccs, 0, micros);
    transfers(start, &[wait(30), ("Reduce_Inline", Link::Hccs, 2_000_000, 100), wait(10)])
}

fn all_reduce(launched: Time, transfers: Vec<Transfer>) -> Collective {
    let (name, group, launch) = ("hcom_allReduce_", "world".into(), Span::new(launched, 20 * US));
    Collective { name, group, rank: 0, ranks: 2, elements: 1_000_000, stream: 5, launch, transfers }
}

fn text(rows: Vec<Vec<String>>) -> Vec<String> {
    rows.into_iter().map(|row| row.join(" ")).collect()
}
