//! The memory bandwidth of each class of traffic: from the scheduler on chips with dies, and else in `qos`.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{Ticks, U32, U64, layouts};

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};

const OWN_STREAM: &str = "qos";

pub const TYPE: u8 = 24;
pub const SOURCE: Source<Qos> = Source {
    output: "QOS",
    streams: Streams::Named(&[OWN_STREAM, super::STREAM]),
    switches: Switches::Device("qosProfiling"),
    read,
};

layouts! {
    /// A record of `qos`.
    struct Raw {
        head: [U64; 2],
        ticks: Ticks,
        rates: [U32; 10],
    }

    struct DieBody {
        unused: [U32; 4],
        rates: [U32; 8],
    }
}

impl Record for Raw {}

#[derive(Clone, Copy, Debug)]
pub struct QosSample {
    pub time: Nanos,
    pub die: Option<u8>,
    /// In MB/s, in the order of [`Qos::classes`].
    pub rates: [Option<u32>; 10],
}

pub struct Qos {
    /// The names in `qosEvents` of `sample.json`.
    pub classes: Vec<String>,
    pub samples: Vec<QosSample>,
}

impl QosSample {
    fn new(time: Nanos, die: Option<u8>, rates: &[U32]) -> Self {
        Self { time, die, rates: std::array::from_fn(|class| rates.get(class).map(|rate| rate.get())) }
    }
}

fn read(input: SiteReader) -> OrAbsent<Qos> {
    let SiteReader { reader, site } = input;
    let (stream, samples) = if site.folder.has(OWN_STREAM) {
        let sample = |raw: &Raw| Some(QosSample::new(site.clock.time(raw.ticks), None, &raw.rates));
        (OWN_STREAM, reader.records(site, OWN_STREAM, sample))
    } else {
        let sample = |time, raw: &super::Raw| QosSample::new(time, Some(raw.part()), &raw.body::<DieBody>().rates);
        (super::STREAM, super::records(input, TYPE, sample)?)
    };
    let samples = input.captured(stream, samples, |sample| sample.time)?;
    let classes = site.sample.text("qosEvents").ok_or("sample.json has no qosEvents to name its numbers")?;
    Ok(Qos { classes: classes.split(',').take(10).map(String::from).collect(), samples })
}
