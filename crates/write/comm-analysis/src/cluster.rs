//! Compares the ranks of a cluster over one iteration.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_capture::comm::Collective;
use npuprof_capture::{Device, Profile, Site, Task};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use crate::advice::{self, Speeds};
use crate::collective::{Analyser, described};
use crate::critical_path::{self, Activity};
use crate::{Analysis, Channel, Links, RankLink, TOTAL};

const MAX_CRITICAL: usize = 5;
/// A rank is slow if it keeps the others waiting for this share of the iteration.
const SLOW_SHARE: f64 = 0.05;

/// All that the comparison needs of one rank. It is small, and outlives the profile.
pub struct RankData {
    rank: u32,
    speeds: Speeds,
    /// The length of the iteration.
    duration: Nanos,
    group_size: u32,
    /// In order of start, each with whether it is a send or a receive.
    collectives: Vec<(Analysis, bool)>,
    /// The indices of the collectives with the most exposed time on the critical path.
    critical: Vec<usize>,
}

impl RankData {
    /// Keeps the collectives that begin in `window`. Without a window it keeps all of the capture's.
    pub fn of(profile: &Profile, device: &Device, site: &Site, rank: u32, window: Option<Interval>) -> Self {
        let holds = |start: Nanos| window.is_none_or(|window| (window.start..window.end).contains(&start));
        let mut collectives = described(device);
        collectives.retain(|collective| holds(collective.start));
        let computes = |task: &&Task| {
            let launch = device.launch(task);
            let kernel = profile.kernel(device, task).filter(|_| holds(task.start));
            kernel.is_some_and(|kernel| !kernel.communicates && !device.comm.owns_stream(launch.key.stream))
        };
        let kernels = device.tasks.iter().filter(computes).map(|task| Activity {
            span: task.span(),
            stream: device.launch(task).key.stream,
            collective: None,
        });
        let communicating = collectives.iter().zip(0..).map(|(collective, place)| activity(device, collective, place));
        let activities: Vec<_> = kernels.chain(communicating).collect();
        let spans = activities.iter().map(|activity| activity.span);
        let whole = spans.reduce(Interval::hull);
        let analyser = Analyser::new(profile, device);
        Self {
            rank,
            speeds: Speeds(site.chip.link_speeds),
            duration: window.or(whole).unwrap_or_default().duration(),
            group_size: collectives.iter().map(|collective| collective.ranks).max().unwrap_or(0),
            collectives: collectives.iter().map(|one| (analyser.analyse(one), one.is_point_to_point)).collect(),
            critical: critical_path::collectives(activities).into_iter().take(MAX_CRITICAL).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.collectives.is_empty()
    }

    /// The size of the largest group that it communicated in.
    pub fn group_size(&self) -> u32 {
        self.group_size
    }
}

fn activity(device: &Device, collective: &Collective, place: usize) -> Activity {
    Activity {
        span: collective.span(),
        stream: device.comm.master_stream(collective),
        collective: (!collective.is_point_to_point).then_some(place),
    }
}

/// One collective, with the part of each rank in it.
struct Shared<'a> {
    name: &'a str,
    is_point_to_point: bool,
    parts: Vec<(&'a RankData, &'a Analysis)>,
}

/// In order of first appearance. With `critical_path_of`, only those that matter most on that rank's path.
fn gather(ranks: &[RankData], critical_path_of: Option<u32>) -> Vec<Shared<'_>> {
    let wanted = critical_path_of.map(|rank| {
        let own = ranks.iter().filter(|data| data.rank == rank);
        own.flat_map(|data| data.critical.iter().map(|&place| &data.collectives[place].0.name)).collect::<Vec<_>>()
    });
    let (mut all, mut places) = (Vec::new(), FxHashMap::default());
    for data in ranks {
        for &(ref analysis, is_point_to_point) in &data.collectives {
            if wanted.as_ref().is_none_or(|names| names.contains(&&analysis.name)) {
                let place = *places.entry(&analysis.name).or_insert_with(|| {
                    all.push(Shared { name: &analysis.name, is_point_to_point, parts: Vec::new() });
                    all.len() - 1
                });
                all[place].parts.push((data, analysis));
            }
        }
    }
    all
}

/// Each rank that has a part in the collectives, with the sum of its parts.
fn totals<'a>(ranks: &'a [RankData], collectives: &[Shared]) -> Vec<(&'a RankData, Analysis)> {
    let mut parts = FxHashMap::<u32, Vec<_>>::default();
    for &(data, analysis) in collectives.iter().flat_map(|shared| &shared.parts) {
        parts.entry(data.rank).or_default().push(analysis);
    }
    ranks.iter().filter_map(|data| Some((data, Analysis::total(parts.remove(&data.rank)?)))).collect()
}

/// The ranks that keep the others waiting, each with that time in nanoseconds, the worst first.
///
/// Ranks leave a collective together, so one that spends less time in it than the others came later. That needs no
/// common clock. A rank behind a slow link comes late too, but only by what it stayed longer in the collective before,
/// and over the iteration the two cancel out.
fn slow_ranks(ranks: &[RankData]) -> Vec<(u32, f64)> {
    let mut lateness = FxHashMap::<u32, f64>::default();
    for Shared { parts, .. } in gather(ranks, None).iter().filter(|one| !one.is_point_to_point && one.parts.len() > 1) {
        let sum: f64 = parts.iter().map(|(_, analysis)| analysis.times.elapse as f64).sum();
        for (data, analysis) in parts {
            let own = analysis.times.elapse as f64;
            *lateness.entry(data.rank).or_default() += (sum - own) / (parts.len() - 1) as f64 - own;
        }
    }
    let is_slow = |data: &RankData| {
        let late = *lateness.get(&data.rank)?;
        (late > SLOW_SHARE * data.duration as f64).then_some((data.rank, late))
    };
    let mut slow: Vec<_> = ranks.iter().filter_map(is_slow).collect();
    slow.sort_by(|a, b| b.1.total_cmp(&a.1));
    slow
}

/// The answer to queries 6 and 9: the times and bandwidths of each rank in each collective, with advice.
pub fn slow_links(ranks: &[RankData], critical_path_of: Option<u32>) -> Value {
    let (collectives, slow) = (gather(ranks, critical_path_of), slow_ranks(ranks));
    let mut document: Map<_, _> = collectives.iter().map(|one| (one.name.into(), by_rank(&one.parts, &slow))).collect();
    let totals = totals(ranks, &collectives);
    let parts: Vec<_> = totals.iter().map(|(data, total)| (*data, total)).collect();
    document.insert(TOTAL.into(), by_rank(&parts, &slow));
    document.into()
}

fn by_rank(parts: &[(&RankData, &Analysis)], slow: &[(u32, f64)]) -> Value {
    let means = advice::Means::of(parts.iter().flat_map(|(_, analysis)| &analysis.links.0));
    let mut entries = Map::new();
    for &(data, analysis) in parts {
        let mut entry = json!(analysis);
        for channel in Channel::ALL {
            let share = analysis.traffic[channel].volume.utilization(data.speeds.of(channel.name()));
            let share = if channel == Channel::Sdma { 0.0 } else { share };
            entry["Communication Bandwidth Info"][channel.name()]["Bandwidth(Utilization)"] = share.into();
        }
        entry["Slow Link Suggestion"] = advice::on_rank_links(analysis, data.speeds, &means).into();
        entries.insert(data.rank.to_string(), entry);
    }
    let times: Vec<_> = parts.iter().map(|(data, analysis)| (data.rank, analysis.times)).collect();
    entries.insert("Slow Rank Suggestion".into(), advice::on_ranks(&times, slow).into());
    entries.into()
}

/// The answer to queries 7 and 10: the links of each collective, with advice.
pub fn matrix(ranks: &[RankData], critical_path_of: Option<u32>) -> Value {
    let speeds = ranks.first().map_or(Speeds(&[]), |data| data.speeds);
    let (mut entries, mut all) = (Vec::new(), Vec::new());
    for Shared { name, parts, .. } in gather(ranks, critical_path_of) {
        let mut links: Vec<_> = parts.iter().flat_map(|(_, analysis)| analysis.links.0.iter().copied()).collect();
        links.sort_by_key(|link| link.plane_order);
        let Links(links) = links.into_iter().collect();
        entries.push(matrix_entry(name, &links, speeds));
        all.extend(links);
    }
    entries.push(matrix_entry(TOTAL, &Links::from_iter(all).0, speeds));
    entries.into()
}

fn matrix_entry(name: &str, links: &[RankLink], speeds: Speeds) -> Value {
    let describe = |RankLink { source, destination, transport, volume, .. }: &RankLink| {
        json!({
            "Src Rank": source.to_string(),
            "Dst Rank": destination.to_string(),
            "Transport Type": *transport as i32,
            "Transit Size(MB)": volume.megabytes(),
            "Transit Time(ms)": volume.millis(),
            "Bandwidth(GB/s)": volume.bandwidth(),
            "Bandwidth(Utilization)": volume.utilization(transport.name().and_then(|name| speeds.of(name))),
            "Large Packet Ratio": volume.large_packet_ratio(),
        })
    };
    let (shares, suggestions) = advice::on_matrix(links, speeds);
    let links: Vec<_> = links.iter().map(describe).collect();
    json!({ "op_name": name, "link_info": links, "Time Ratio": shares, "Matrix Suggestion": suggestions })
}
