//! What the numbers mean, in sentences.

use serde_json::{Value, json};

use crate::{Analysis, Channel, RankLink, Times, Transport, Volume, millis, ratio};

/// Waiting is worth a look above this share of waiting and transit.
const MUCH_WAITING: f64 = 0.2;
/// A link is slow at this share of its nominal bandwidth, or of the mean of its kind.
const SLOW: f64 = 0.8;
/// Below this share of large packets, a link cannot be expected to be full.
const MOSTLY_LARGE: f64 = 0.8;
/// One way of moving data is all that matters if it takes this many times as long as the other.
const DOMINANT: f64 = 4.0;

/// A chip's nominal GB/s, by the name of the link.
#[derive(Clone, Copy)]
pub struct Speeds(pub &'static [(&'static str, f64)]);

impl Speeds {
    pub fn of(self, link: &str) -> Option<f64> {
        self.0.iter().find(|(name, _)| *name == link).map(|&(_, speed)| speed)
    }
}

/// The mean bandwidth of the links of each known transport.
pub struct Means([f64; 5]);

impl Means {
    pub fn of<'a>(links: impl Iterator<Item = &'a RankLink> + Clone) -> Self {
        Self(Transport::KNOWN.map(|transport| {
            let own = links.clone().filter(|link| link.transport == transport);
            mean(own.map(|link| link.volume.bandwidth()))
        }))
    }

    /// A sentence about a link that is much slower than the others of its kind.
    fn on_outlier(&self, link: &RankLink) -> Option<String> {
        let (RankLink { source, destination, volume, .. }, kind) = (link, link.transport.name()?);
        let (own, mean) = (volume.bandwidth(), self.0[link.transport as usize]);
        (volume.bytes > 0 && own <= SLOW * mean).then(|| {
            format!(
                "The {kind} link from rank {source} to rank {destination} is slow: it moved {:.2} MB in {:.2} ms, \
                 at {own:.2} GB/s where the mean of its kind is {mean:.2} GB/s.",
                volume.megabytes(),
                volume.millis(),
            )
        })
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// `slow` are the cluster's slow ranks, with the time for which each keeps the others waiting in the iteration.
pub fn on_ranks(times: &[(u32, Times)], slow: &[(u32, f64)]) -> String {
    let Some((_, most)) = times.iter().max_by(|a, b| a.1.wait_ratio().total_cmp(&b.1.wait_ratio())) else {
        return "No collective is on the critical path, so communication does not hold the iteration up.".into();
    };
    let usual = mean(times.iter().map(|(_, times)| times.elapse as f64));
    let is_late_here = |rank: u32| times.iter().any(|&(other, times)| other == rank && (times.elapse as f64) < usual);
    let culprits = slow.iter().filter(|&&(rank, _)| is_late_here(rank)).map(|&(rank, late)| {
        format!("Rank {rank} is slow: over the iteration it keeps the others waiting for {:.2} ms. ", millis(late))
    });
    let (culprits, waiting) = (culprits.collect::<String>(), percent(most.wait_ratio()));
    if !culprits.is_empty() {
        format!("{culprits}Compare the kernels, the host and the input of a slow rank with another's.")
    } else if most.wait_ratio() <= MUCH_WAITING {
        format!("No rank holds the others up: waiting is at most {waiting} of the time spent waiting or in transit.")
    } else if most.synchronization_ratio() > MUCH_WAITING {
        format!(
            "Up to {waiting} of the time goes to waiting, much of it before data moves, but no rank is always late."
        )
    } else {
        format!(
            "Up to {waiting} of the time goes to waiting once data moves, which points at uneven links, not at a rank."
        )
    }
}

/// Why a kind of link is far from its nominal bandwidth, if that is known and it is.
fn on_shortfall(kind: &str, bandwidth: f64, large_packets: f64, speeds: Speeds) -> Option<String> {
    let nominal = speeds.of(kind).filter(|nominal| bandwidth < SLOW * nominal)?;
    let (reached, large) = (percent(bandwidth / nominal), percent(large_packets));
    let remedy = match kind {
        _ if large_packets < MOSTLY_LARGE => {
            format!("Only {large} of its packets are large, so send fewer and larger ones.")
        }
        "RDMA" => {
            "Its packets are large, so look for congestion, retransmission or a wrong setting in the network.".into()
        }
        "PCIE" => "Its packets are large, so look for other traffic on the same bus.".into(),
        _ => "Its packets are large, so check the state and the width of the link.".into(),
    };
    Some(format!("{kind} reaches {reached} of its nominal {nominal} GB/s. {remedy}"))
}

/// About one rank's links. `means` are those of all ranks.
pub fn on_rank_links(analysis: &Analysis, speeds: Speeds, means: &Means) -> String {
    let volume = |channel| &analysis.traffic[channel].volume;
    let (sdma, rdma) = (volume(Channel::Sdma).time, volume(Channel::Rdma).time);
    let (dominant, channels): (_, &[_]) = match () {
        () if sdma > DOMINANT * rdma => (Some(("SDMA", sdma)), &[Channel::Hccs, Channel::Pcie]),
        () if rdma > DOMINANT * sdma => (Some(("RDMA", rdma)), &[Channel::Rdma]),
        () => (None, &[Channel::Rdma, Channel::Hccs, Channel::Pcie]),
    };
    let between_ranks = analysis.links.0.iter().filter(|link| link.transport != Transport::Local);
    let mut sentences: Vec<_> = between_ranks.filter_map(|link| means.on_outlier(link)).collect();
    for &channel in channels.iter().filter(|&&channel| volume(channel).bytes > 0) {
        let (bandwidth, large_packets) = (volume(channel).bandwidth(), volume(channel).large_packet_ratio());
        sentences.extend(on_shortfall(channel.name(), bandwidth, large_packets, speeds));
    }
    if sentences.is_empty() {
        sentences.push("None of this rank's links stands out for a low bandwidth.".into());
    }
    let share = |(kind, time)| format!("{kind} takes {} of the time in transit.", percent(time / (sdma + rdma)));
    sentences.extend(dominant.map(share));
    sentences.join(" ")
}

/// How the time in transit is shared out, and what to know about each transport.
pub fn on_matrix(links: &[RankLink], speeds: Speeds) -> (String, Vec<Value>) {
    let of = |transport| links.iter().filter(move |link| link.transport == transport);
    let time = |transport| of(transport).map(|link| link.volume.time).sum::<f64>();
    let whole: f64 = links.iter().map(|link| link.volume.time).sum();
    if whole == 0.0 {
        return Default::default();
    }
    let [hccs, pcie, rdma] =
        [Transport::Hccs, Transport::Pcie, Transport::Rdma].map(|one| percent(ratio(time(one), whole)));
    let shares = format!("Of all time spent moving data, HCCS takes {hccs}, PCIE {pcie} and RDMA {rdma}.");
    let means = Means::of(links.iter());
    let suggestion = |transport: Transport| {
        let kind = transport.name().unwrap_or_default();
        let slowest = of(transport).min_by(|a, b| a.volume.bandwidth().total_cmp(&b.volume.bandwidth()));
        json!({
            "Transport Type Info": format!("What the {kind} links did, and what may help:"),
            "Average Info": slowest.map_or_else(Vec::new, |_| on_average(kind, of(transport).map(|link| &link.volume), speeds)),
            "Slowest Link Info": slowest.and_then(|link| on_slowest(kind, link, &means, speeds)).unwrap_or_default(),
        })
    };
    (shares, Transport::KNOWN.map(suggestion).into())
}

fn on_average<'a>(kind: &str, volumes: impl Iterator<Item = &'a Volume> + Clone, speeds: Speeds) -> Vec<String> {
    let bandwidth = mean(volumes.clone().map(Volume::bandwidth));
    let large_packets = mean(volumes.clone().map(Volume::large_packet_ratio));
    let fine = || match speeds.of(kind) {
        Some(nominal) => format!("They come close to their nominal {nominal} GB/s."),
        None => "No nominal bandwidth is known to compare them with.".into(),
    };
    vec![
        format!("Together they were busy for {:.2} ms.", volumes.map(Volume::millis).sum::<f64>()),
        format!("Their mean bandwidth is {bandwidth:.2} GB/s."),
        format!("On average {} of their packets are large.", percent(large_packets)),
        on_shortfall(kind, bandwidth, large_packets, speeds).unwrap_or_else(fine),
    ]
}

fn on_slowest(kind: &str, link: &RankLink, means: &Means, speeds: Speeds) -> Option<Vec<String>> {
    let shortfall = on_shortfall(kind, link.volume.bandwidth(), link.volume.large_packet_ratio(), speeds);
    let remedy = "If the other links carry packets of the same sizes, check this one's hardware and what shares it.";
    Some(vec![means.on_outlier(link)?, shortfall.map_or(remedy.into(), |cause| format!("{remedy} {cause}"))])
}
