//! The memory bandwidth of each class of traffic: from the scheduler on chips with dies, and else in `qos`.

use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::{Event, Table, Value, Views, cells};

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const OWN_STREAM: &str = "qos";

pub const TYPE: u8 = 24;
pub const SOURCE: Source = Source {
    output: "QOS",
    streams: Streams::Named(&[OWN_STREAM, super::STREAM]),
    switches: Switches::Device("qosProfiling"),
    add,
};

layouts! {
    /// A record of `qos`.
    struct Raw {
        head: [U64; 2],
        ticks: U64,
        rates: [U32; 10],
    }

    struct DieBody {
        unused: [U32; 4],
        rates: [U32; 8],
    }
}

impl Record for Raw {}

struct Sample {
    die: Option<u8>,
    /// In MB/s, in the order of `qosEvents` in `sample.json`.
    rates: [Option<u32>; 10],
}

impl Sample {
    fn new(die: Option<u8>, rates: &[U32]) -> Self {
        Self { die, rates: std::array::from_fn(|class| rates.get(class).map(|rate| rate.get())) }
    }
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let SiteReader { reader, site } = origin;
    let samples = if site.folder.has(OWN_STREAM) {
        let sample = |raw: &Raw| Some((site.clock.time(raw.ticks.get()), Sample::new(None, &raw.rates)));
        origin.captured(OWN_STREAM, reader.records(site, OWN_STREAM, sample), |(time, _)| *time)?
    } else {
        let sample = |raw: &super::Raw| Sample::new(Some(raw.part()), &raw.body::<DieBody>().rates);
        super::captured(origin, super::read(origin, TYPE, sample)?)?
    };
    let classes = site.sample.text("qosEvents").ok_or("sample.json has no qosEvents to name its numbers")?;
    let classes: Vec<_> = classes.split(',').take(10).map(|class| origin.intern(&format!("QoS {class}"))).collect();
    views.lane(|| {
        let (samples, classes) = (samples.clone(), classes.clone());
        let key = |die: Option<u8>| die.map_or(Value::Word("value"), |die| Value::Numbered("die ", die.into()));
        origin.lane("qos", "QoS", 29).events(samples.len(), move |index, events| {
            let Some(together) = super::instant(&samples, index) else { return };
            let mut args = Vec::with_capacity(together.len());
            for (class, &name) in classes.iter().enumerate() {
                args.clear();
                args.extend(together.iter().filter_map(|(_, of)| Some((key(of.die), of.rates[class]?.into()))));
                if !args.is_empty() {
                    events.add(&Event::counter(name, together[0].0).args(&args));
                }
            }
        })
    });
    views.table(|| {
        let columns = "deviceId INTEGER, eventName NUMERIC, bandwidth NUMERIC, timestampNs NUMERIC, dieId NUMERIC";
        Table::typed(SOURCE.output, columns).groups(samples.len(), classes.len(), move |index, rows| {
            let (time, Sample { die, rates }) = &samples[index];
            for (&name, &rate) in classes.iter().zip(rates.iter().flatten()) {
                rows.row(cells![origin.id(), name, u64::from(rate) << 20, *time, die.map_or(-1, i32::from)]);
            }
        })
    });
    Ok(())
}
