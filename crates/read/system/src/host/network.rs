//! `host_network`: the traffic of the host's network cards. A sample is a time and the rows of `/proc/net/dev`.

use npuprof_capture::Nanos;
use rustc_hash::FxHashMap;

use crate::numbers::round;
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, OrAbsent, Source, Streams, Switches, some};
use crate::text::numbers;
use crate::timed::Timed;

const STREAM: &str = "host_network";

pub const SOURCE: Source<HostNetwork> = Source {
    output: "host_network_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_network_profiling"),
    read,
};

/// The bytes per second that each card can carry, if it says so.
type Speeds<'a> = FxHashMap<&'a str, f64>;

#[derive(Clone, Copy, Debug)]
pub struct NetworkUsage {
    pub time: Nanos,
    /// Received and sent by all cards, in bytes per second.
    pub rate: f64,
    /// The mean rate of a card, against the speed of the last card.
    pub percent: Option<f64>,
}

pub struct HostNetwork {
    /// The bytes per second that all cards can carry, if any says so.
    pub capacity: Option<f64>,
    pub usage: Timed<NetworkUsage>,
}

/// What the cards carried between two samples.
#[derive(Default)]
struct Period {
    end: Nanos,
    bytes: f64,
    cards: u32,
    speed: Option<f64>,
}

fn speeds<'a>(input: SiteReader<'a>) -> Speeds<'a> {
    let cards = input.site.info.0.get("netCard").and_then(|cards| cards.as_array()).into_iter().flatten();
    let megabits = cards.filter_map(|card| Some((card["netCardName"].as_str()?, card["speed"].as_f64()?)));
    megabits.filter(|&(_, speed)| speed > 0.0).map(|(name, speed)| (name, speed * 1e6 / 8.0)).collect()
}

/// Cards without a speed are virtual, and repeat the traffic of the others. They count only if there are no others.
fn usage(input: SiteReader, speeds: &Speeds) -> Vec<NetworkUsage> {
    let (mut periods, mut totals, mut resets) = (Vec::<Period>::new(), FxHashMap::<String, [u64; 2]>::default(), 0);
    input.lines(STREAM, |line| {
        if let Some(end) = super::sample_time(input, line) {
            periods.push(Period { end, ..Period::default() });
            return Some(());
        }
        let Some((card, counts)) = line.rsplit_once(':') else {
            return (line.is_empty() || line.contains('|')).then_some(());
        };
        let (card, period) = (card.trim(), periods.last_mut()?);
        let [received, .., sent] = numbers::<u64, 9>(counts.split_ascii_whitespace())?;
        if (speeds.contains_key(card) || speeds.is_empty() && card != "lo")
            && let Some(before) = totals.insert(card.into(), [received, sent])
        {
            match received.checked_sub(before[0]).zip(sent.checked_sub(before[1])) {
                Some((received, sent)) => {
                    period.bytes += received as f64 + sent as f64;
                    (period.cards, period.speed) = (period.cards.saturating_add(1), speeds.get(card).copied());
                }
                None => resets += 1,
            }
        }
        Some(())
    });
    input.report_resets(STREAM, resets);
    let seconds = |time| input.site.clock.monotonic_at(time) as f64 / 1e9;
    let usage = periods.array_windows().filter(|[before, period]| period.cards > 0 && period.end > before.end);
    let usage = usage.map(|[before, period]| {
        let rate = period.bytes / (seconds(period.end) - seconds(before.end));
        let percent = period.speed.map(|speed| round(100.0 * rate / f64::from(period.cards) / speed, 6));
        NetworkUsage { time: before.end, rate, percent }
    });
    usage.collect()
}

fn read(input: SiteReader) -> OrAbsent<HostNetwork> {
    let speeds = speeds(input);
    let usage = input.timed(STREAM, some(usage(input, &speeds), ONE_SAMPLE)?, |usage| usage.time)?;
    if speeds.is_empty() {
        input.reader.health.absent("lane Network Usage", "no network card in info.json has a speed to compare with");
    }
    Ok(HostNetwork { capacity: (!speeds.is_empty()).then(|| speeds.values().sum()), usage })
}
