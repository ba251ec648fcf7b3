//! `host_network`: the traffic of the host's network cards. A sample is a time and the rows of `/proc/net/dev`.

use npuprof_capture::Nanos;
use npuprof_sink::{Table, Value, Views, cells};
use rustc_hash::FxHashMap;

use crate::numbers::{round, rounded};
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, Outcome, Source, Streams, Switches, some};
use crate::text::numbers;

const STREAM: &str = "host_network";

pub const SOURCE: Source = Source {
    output: "host_network_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_network_profiling"),
    add,
};

/// The bytes per second that each card can carry, if it says so.
type Speeds<'a> = FxHashMap<&'a str, f64>;

struct Usage {
    time: Nanos,
    /// Received and sent by all cards, in bytes per second.
    rate: f64,
    /// The mean rate of a card, against the speed of the last card.
    percent: Option<f64>,
}

/// What the cards carried between two samples.
#[derive(Default)]
struct Period {
    end: Nanos,
    bytes: f64,
    cards: u32,
    speed: Option<f64>,
}

fn speeds<'a>(origin: SiteReader<'a>) -> Speeds<'a> {
    let cards = origin.site.info.0.get("netCard").and_then(|cards| cards.as_array()).into_iter().flatten();
    let megabits = cards.filter_map(|card| Some((card["netCardName"].as_str()?, card["speed"].as_f64()?)));
    megabits.filter(|&(_, speed)| speed > 0.0).map(|(name, speed)| (name, speed * 1e6 / 8.0)).collect()
}

/// Cards without a speed are virtual, and repeat the traffic of the others. They count only if there are no others.
fn read(origin: SiteReader, speeds: &Speeds) -> Vec<Usage> {
    let (mut periods, mut totals, mut resets) = (Vec::<Period>::new(), FxHashMap::<String, [u64; 2]>::default(), 0);
    origin.lines(STREAM, |line| {
        if let Some(end) = super::sample_time(origin, line) {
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
    origin.report_resets(STREAM, resets);
    let seconds = |time| origin.site.clock.monotonic_at(time) as f64 / 1e9;
    let usage = periods.array_windows().filter(|[before, period]| period.cards > 0 && period.end > before.end);
    let usage = usage.map(|[before, period]| {
        let rate = period.bytes / (seconds(period.end) - seconds(before.end));
        let percent = period.speed.map(|speed| round(100.0 * rate / f64::from(period.cards) / speed, 6));
        Usage { time: before.end, rate, percent }
    });
    usage.collect()
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let speeds = speeds(origin);
    let usage = some(read(origin, &speeds), ONE_SAMPLE)?;
    views.summary(|| {
        let capacity = Value::or_na((!speeds.is_empty()).then(|| speeds.values().sum::<f64>() / 1024.0));
        let [peak, recommended] =
            super::peak_and_recommended(usage.iter().map(|usage| usage.rate / 1024.0)).map(rounded);
        let table = origin.summary(SOURCE.output, "Netcard Speed(KB/s),Peak Used Speed(KB/s),Recommend Speed(KB/s)");
        table.rows(1, move |_, rows| rows.row(&[origin.label(), capacity, peak, recommended]))
    });
    let usage = origin.captured(STREAM, usage, |usage| usage.time)?;
    if speeds.is_empty() {
        origin.reader.health.absent("lane Network Usage", "no network card in info.json has a speed to compare with");
    } else {
        views.lane(|| {
            origin.lane("network_usage", "Network Usage", 11).each(usage.clone(), |usage, events| {
                usage.percent.inspect(|&percent| super::add_usage(events, "Network Usage", usage.time, percent));
            })
        });
    }
    views.table(|| {
        let table = Table::typed("HOST_NETWORK_USAGE", "timestampNs NUMERIC, usage NUMERIC, speed NUMERIC");
        table.each(usage, |usage, rows| rows.row(cells![usage.time, usage.percent, usage.rate]))
    });
    Ok(())
}
