//! Judges a job's parallelism. Each share is taken for each rank, and then averaged.

use npuprof_base::ranges;
use npuprof_capture::graph::Parallelism;
use npuprof_system::numbers;

use super::IterationTimes;

/// The largest shares of a data-parallel job's communication that should be exposed, and that should be gaps.
const MAX_EXPOSED_GRADIENTS: f64 = 0.4;
const MAX_GAPS: f64 = 0.3;
/// The largest share of its time in computing and exposed communication that a rank should spend in the latter.
const MAX_WAITING: f64 = 0.1;
/// How far a stage's time may be from the mean.
const MAX_IMBALANCE: f64 = 0.2;

/// Each rank with the sum of its iterations. There is at least one.
type Ranks = [(u32, IterationTimes)];

pub fn of(parallelism: Parallelism, ranks: &Ranks) -> Vec<String> {
    match parallelism {
        Parallelism::Data | Parallelism::StandAlone => vec![of_data(ranks)],
        Parallelism::Model { is_automatic } => vec![of_model(ranks, is_automatic)],
        Parallelism::Pipeline => of_pipeline(ranks),
    }
}

fn mean(ranks: &Ranks, value: impl Fn(&IterationTimes) -> f64) -> f64 {
    numbers::mean(ranks.iter().map(|(_, times)| value(times)))
}

fn waiting(ranks: &Ranks, part: impl Fn(&IterationTimes) -> f64) -> f64 {
    mean(ranks, |times| numbers::share(part(times), times.exposed() + times.computing()))
}

/// A share beside its limit.
fn against(share: f64, limit: f64) -> String {
    format!("{:.1}% (the aim is at most {:.0}%)", 100.0 * share, 100.0 * limit)
}

fn of_data(ranks: &Ranks) -> String {
    let exposed = mean(ranks, |times| numbers::share(times.exposed(), times.communicating()));
    let gaps = mean(ranks, |times| numbers::share(times.gaps(), times.gaps() + times.communicating()));
    let (exposed_text, gaps_text) = (against(exposed, MAX_EXPOSED_GRADIENTS), against(gaps, MAX_GAPS));
    if ranks.iter().all(|(_, times)| times.collectives == 1) {
        return format!(
            "All gradients go in one collective, of which computation leaves {exposed_text} exposed. Split them into \
             several with all_reduce_fusion_config, so that the first travel during the backward pass."
        );
    }
    let verdict = match (exposed > MAX_EXPOSED_GRADIENTS, gaps > MAX_GAPS) {
        (false, false) => "The gradients are split well.",
        (true, _) => "Move the split points in all_reduce_fusion_config, so that the last collective carries less.",
        (false, true) => {
            "Move the split points in all_reduce_fusion_config, so that each collective follows the one before."
        }
    };
    format!(
        "Computation leaves {exposed_text} of the communication exposed, and gaps take {gaps_text} of its span. {verdict}"
    )
}

fn of_model(ranks: &Ranks, is_automatic: bool) -> String {
    let share = waiting(ranks, IterationTimes::exposed);
    let verdict = match (share > MAX_WAITING, is_automatic) {
        (false, _) => "The operators are sharded well.",
        (true, true) => "Try another search_mode or enable_alltoall, or shard the largest operators by hand.",
        (true, false) => "Shard neighbouring operators alike so that less is redistributed, or try enable_alltoall.",
    };
    format!("Ranks wait for communication for {} of their working time. {verdict}", against(share, MAX_WAITING))
}

fn of_pipeline(ranks: &Ranks) -> Vec<String> {
    let (receiving, other) =
        (waiting(ranks, IterationTimes::exposed_receiving), waiting(ranks, IterationTimes::exposed_otherwise));
    let (receiving_text, other_text) = (against(receiving, MAX_WAITING), against(other, MAX_WAITING));
    let (stage, limit) = (mean(ranks, IterationTimes::stage), 100.0 * MAX_IMBALANCE);
    let uneven = ranks.iter().filter(|(_, times)| (times.stage() - stage).abs() > MAX_IMBALANCE * stage);
    let uneven = ranges(uneven.map(|&(rank, _)| rank));
    let mut advice = Vec::new();
    if other > MAX_WAITING {
        advice.push(format!(
            "Ranks wait for collectives other than receives for {other_text} of their working time. Shard neighbouring \
             operators alike within each stage, or try enable_alltoall."
        ));
    }
    if receiving > MAX_WAITING || !uneven.is_empty() {
        let who = if uneven.is_empty() { "no rank".into() } else { format!("rank {uneven}") };
        advice.push(format!(
            "Ranks wait to receive for {receiving_text} of their working time, and stage time is more than {limit:.0}% \
             from the mean on {who}. Move layers from the long stages to the short ones, or use more micro-batches."
        ));
    }
    if advice.is_empty() {
        advice.push(format!(
            "Ranks wait to receive for {receiving_text} of their working time and for other collectives for {other_text}, \
             and all stage times are within {limit:.0}% of the mean. The pipeline is balanced."
        ));
    }
    advice
}
