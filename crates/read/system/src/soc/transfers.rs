//! The traffic that leaves and enters the chip, over PCIe and the protocol adapters' links.

use npuprof_format::{U16, U32, U64, layouts};
use npuprof_sink::{Event, Phase, Value, Views};

use super::{Raw, STREAM};
use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source};

pub const TYPE: u8 = 27;
pub const SOURCE: Source = super::source("lane Stars Chip Trans", add);

layouts! {
    /// The body on chips without dies. On the others it is just the two amounts.
    struct Body {
        reserved: U16,
        /// In the low six bits.
        id: U16,
        unused: [U32; 3],
        amounts: [U64; 2],
    }
}

struct Link {
    /// The counters of the two amounts.
    counters: [&'static str; 2],
    id_key: &'static str,
    thread: i64,
}

const PCIE: Link =
    Link { counters: ["PCIE Write Bandwidth", "PCIE Read Bandwidth"], id_key: "PCIE ID", thread: 100_010 };
const ADAPTER: Link = Link { counters: ["PA Link Rx", "PA Link Tx"], id_key: "PA Link ID", thread: 111_111 };

struct Sample {
    link: &'static Link,
    /// The link's, or the die's.
    id: u16,
    amounts: [u64; 2],
}

fn of_die(raw: &Raw) -> Option<Sample> {
    let amounts = raw.body::<[U64; 2]>().map(U64::get);
    (!amounts.contains(&u64::MAX)).then_some(Sample { link: &PCIE, id: raw.part().into(), amounts })
}

fn of_link(raw: &Raw) -> Option<Sample> {
    let link = match raw.part() {
        0b100010 | 0b10001 => &PCIE,
        0b111111 => &ADAPTER,
        _ => return None,
    };
    let body: &Body = raw.body();
    Some(Sample { link, id: body.id.get() & 63, amounts: body.amounts.map(U64::get) })
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let is_per_die = super::is_per_die(origin);
    let decoded = super::read(origin, TYPE, if is_per_die { of_die } else { of_link })?;
    let all = decoded.len();
    let samples: Vec<_> = decoded.into_iter().filter_map(|(time, sample)| Some((time, sample?))).collect();
    origin.skip(STREAM, "no such link", all - samples.len());
    let samples = super::captured(origin, samples)?;
    views.lane(|| {
        origin.lane("stars_chip_trans", "Stars Chip Trans", 26).each(samples, move |(time, sample), events| {
            for (name, amount) in sample.link.counters.map(Value::Word).into_iter().zip(sample.amounts) {
                let per_die = [(Value::Numbered("U-Die", sample.id.into()), amount.into())];
                let per_link = [(name, amount.into()), (Value::Word(sample.link.id_key), sample.id.into())];
                let counter = Event::new(Phase::Counter, name, sample.link.thread, *time);
                events.add(&counter.args(if is_per_die { &per_die } else { &per_link }));
            }
        })
    });
    Ok(())
}
