//! Findings that name the ranks at fault.

use npuprof_base::ranges;
use npuprof_base::statistics::{share, total};
use npuprof_base::units::{count, duration, percent, three_digits};
use npuprof_causality::{Blame, Culprit, Difference};
use npuprof_model::Nanos;
use serde_json::{Value, json};

use super::{Finding, command};
use crate::Top;

/// A size in a shape from here on is most likely the vocabulary's.
const LEAST_VOCABULARY: i64 = 30_000;
/// A culprit that costs less than this share of a step does not yet hold up the others.
const FELT: f64 = 0.01;

pub(super) fn describe(top: &Top, culprit: &Culprit) -> Finding {
    let devices = || culprit.workers.iter().map(|&worker| &top.devices[worker]);
    let subject = match &culprit.workers[..] {
        &[only] => top.devices[only].label.clone(),
        _ => ranges(culprit.ranks.iter().copied()),
    };
    let first = &top.devices[culprit.workers[0]];
    let step = first.time.duration_ns / first.steps.max(1) as Nanos;
    let wording = Wording {
        culprit,
        who: format!("{} {subject}", if culprit.ranks.len() > 1 { "ranks" } else { "rank" }),
        a_step: if first.steps > 0 { " a step" } else { "" },
        is_felt: share(culprit.saves_ns, step) >= FELT,
    };
    let mut finding = wording.finding(top);
    finding.evidence.extend(wording.differences());
    let waiting = || culprit.workers.iter().filter_map(|&worker| top.waits.each.get(worker));
    let kept_waiting = total(devices().map(|device| device.kept_waiting_ns));
    let mostly_last = waiting().next().filter(|waiting| 3 * waiting.last > waiting.meetings);
    if let ([_], Some(waiting), true) = (&culprit.workers[..], mostly_last, wording.is_felt && kept_waiting > 0) {
        let (last, meetings) = (count(waiting.last), count(waiting.meetings));
        finding.evidence.push(format!(
            "It came last in {last} of {meetings} collectives, and the others waited {} for it.",
            duration(kept_waiting)
        ));
    }
    if culprit.saves_last_ns > 2 * culprit.saves_ns && share(culprit.saves_last_ns, step) >= FELT {
        finding.evidence.push(format!(
            "Another culprit hides it. Once that is cured, this one saves {}.",
            duration(culprit.saves_last_ns)
        ));
    }
    let common = json!({
        "own_ns": culprit.own_ns, "peers_ns": culprit.peers_ns, "ratio": culprit.ratio(), "differences": culprit.differences,
        "kept_waiting_ns": kept_waiting, "saves_after_others_ns": culprit.saves_last_ns, "capture": first.capture,
    });
    if let (Some(facts), Value::Object(common)) = (finding.facts.as_object_mut(), common) {
        facts.extend(common);
    }
    let time_ns = if finding.code == "slow-rank" {
        kept_waiting
    } else {
        culprit.saves_ns.saturating_mul(first.steps.max(1) as Nanos)
    };
    Finding { subject: Some(subject), ranks: culprit.ranks.clone(), saves_ns: culprit.saves_ns, time_ns, ..finding }
}

struct Wording<'a> {
    culprit: &'a Culprit,
    /// Such as `ranks 2, 3`.
    who: String,
    a_step: &'static str,
    is_felt: bool,
}

impl Wording<'_> {
    /// The parts that depend on the cause.
    fn finding(&self, top: &Top) -> Finding {
        let Self { culprit, who, a_step, .. } = self;
        let (own, peers, times) = (duration(culprit.own_ns), duration(culprit.peers_ns), three_digits(culprit.ratio()));
        let rank = culprit.ranks[0].to_string();
        let by_shape = command("top", &["--rank", &rank, "--by", "shape"]);
        let scaled = |what: &str| {
            command("whatif", &["--scale", &format!("{what}={:.2}", 1.0 / culprit.ratio()), "--only-rank", &rank])
        };
        let (code, title, evidence, advice, facts, next) = match &culprit.cause {
            Blame::Chip => (
                "slow-rank",
                self.slow(&format!("the same kernels take {times} times as long there")),
                format!("It computes for {own}{a_step}, where the same work takes {peers} on its peers."),
                "Check that chip's temperature, power limit and ECC errors with npu-smi, and whether another process shares it.",
                json!({ "cause": "chip" }),
                by_shape,
            ),
            Blame::Host => (
                "slow-rank",
                self.slow(&format!("the host takes {times} times as long there")),
                format!(
                    "Its host's threads work for {own}{a_step}, against {peers} on the ranks that do the same work."
                ),
                "Look at its host: the functions named here, its CPU affinity, or another process on its cores.",
                json!({ "cause": "host" }),
                command("whatif", &["--rank", &rank]),
            ),
            &Blame::Clock { rated_mhz, mean_mhz, least_mhz } => (
                "frequency-drop",
                format!("The cores of {who} run at {mean_mhz} MHz, below their rated {rated_mhz}"),
                format!(
                    "The clock fell to {least_mhz} MHz. Kernels take {own}{a_step}, and would take {peers} at full speed."
                ),
                "The chip is throttled: check its cooling and its power limit with npu-smi.",
                json!({ "cause": "clock", "rated_mhz": rated_mhz, "mean_mhz": mean_mhz, "least_mhz": least_mhz }),
                scaled("chip"),
            ),
            Blame::Link { transport, to, gb_per_s, usual_gb_per_s } => {
                let to_ranks =
                    if to.is_empty() || culprit.ranks.len() > 1 { String::new() } else { format!(" to {}", named(to)) };
                (
                    "slow-link",
                    format!("{transport} from {who}{to_ranks} is {times} times slower than elsewhere"),
                    format!(
                        "It carries {} GB/s, against {} GB/s on other links of its kind.",
                        three_digits(*gb_per_s),
                        three_digits(*usual_gb_per_s)
                    ),
                    if transport == "RDMA" {
                        "Check that port's cable, optical module and error counters with hccn_tool, and its switch for congestion."
                    } else {
                        "Check the link's state and lanes with npu-smi, and measure it with hccl_test."
                    },
                    json!({ "cause": "link", "transport": transport, "to": to, "gb_per_s": gb_per_s, "peers_gb_per_s": usual_gb_per_s }),
                    // The ranks that an RDMA link holds up have long times on their links too, which no scale of one rank cures.
                    if transport == "RDMA" { command("whatif", &[]) } else { scaled("link") },
                )
            }
            Blame::Stage { stage, lightest, dimension } => {
                let pipelines = top.groups.iter().filter_map(|group| group.bubble);
                let bubble = pipelines.reduce(f64::max);
                let waits =
                    bubble.map(|bubble| format!(" Stages wait for each other {} of the time.", percent(bubble)));
                (
                    "pipeline-imbalance",
                    format!("Pipeline stage {stage} ({who}) has {times} times the work of the lightest"),
                    format!(
                        "It computes for {own}{a_step}, against {peers} on {}.{}",
                        named(lightest),
                        waits.unwrap_or_default()
                    ),
                    "Give this stage fewer layers and the lighter ones more, or split its largest kernels over more ranks.",
                    json!({ "cause": "stage", "stage": stage, "lightest": lightest, "dimension": dimension, "bubble": bubble }),
                    self.kernels_of_a_rank(top),
                )
            }
            Blame::Experts => (
                "expert-imbalance",
                format!("The experts on {who} get more tokens than the others"),
                format!("It computes for {own}{a_step}, against {peers} on its peers."),
                "Balance the router's load, or spread or replicate the busiest experts.",
                json!({ "cause": "experts" }),
                by_shape,
            ),
            Blame::Work => (
                "uneven-work",
                format!("There is {times} times as much work on {who} as on the others of its stage"),
                format!("At the usual speed it computes for {own}{a_step}, against {peers}."),
                "Give the ranks batches of equal cost, for example by packing or sorting the sequences.",
                json!({ "cause": "work" }),
                by_shape,
            ),
        };
        Finding { code, title, evidence: vec![evidence], advice: advice.into(), facts, next, ..Finding::default() }
    }

    /// Not every rank of a stage need have its kernels recorded.
    fn kernels_of_a_rank(&self, top: &Top) -> Option<String> {
        let ranks: Vec<_> =
            self.culprit.workers.iter().take(8).map(|&worker| top.devices[worker].rank.to_string()).collect();
        command("top", &["--rank", &ranks.join(","), "--by", "shape"])
    }

    fn slow(&self, how: &str) -> String {
        let (keep, is) = if self.culprit.ranks.len() > 1 { ("keep", "are") } else { ("keeps", "is") };
        let who = self.who.replacen('r', "R", 1);
        if self.is_felt { format!("{who} {keep} the others waiting: {how}") } else { format!("{who} {is} slow: {how}") }
    }

    fn differences(&self) -> Vec<String> {
        let one = |Difference { name, shapes, own_ns, peers_ns }: &Difference| {
            let shapes = shapes.as_ref().map(|shapes| format!(" [{shapes}]")).unwrap_or_default();
            format!("{name}{shapes} +{}", duration(own_ns - peers_ns))
        };
        let listed: Vec<_> = self.culprit.differences.iter().map(one).collect();
        let mut lines = Vec::new();
        if let Blame::Stage { dimension: Some(size), .. } = self.culprit.cause {
            let meaning = if size >= LEAST_VOCABULARY { ", most likely the vocabulary," } else { "" };
            lines.push(format!("Most of the extra time is in kernels with {size}{meaning} in their shapes."));
        }
        if matches!(&self.culprit.cause, Blame::Link { transport, .. } if transport == "RDMA")
            && self.culprit.ranks.len() > 1
        {
            lines.push(
                "Over RDMA a rank also waits for its partners' data, so one slow sender among them is enough.".into(),
            );
        }
        lines.extend((!listed.is_empty()).then(|| format!("It differs most in {}.", listed.join(", "))));
        lines
    }
}

fn named(ranks: &[u32]) -> String {
    format!("{} {}", if ranks.len() > 1 { "ranks" } else { "rank" }, ranges(ranks.iter().copied()))
}
