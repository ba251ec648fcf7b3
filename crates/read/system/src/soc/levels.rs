//! The levels of bandwidth of the L2 buffer and of the path to memory.

use npuprof_format::{U16, U32, layouts};
use npuprof_sink::{Event, Table, Views, args, cells};

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source};

pub const TYPE: u8 = 28;
pub const SOURCE: Source = super::source("SOC_BANDWIDTH_LEVEL", add);

layouts! {
    struct Body {
        unused: [U32; 4],
        /// From the lowest bit: the L2 buffer's level (3 bits) and the other (8).
        levels: U16,
    }
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = super::read(origin, TYPE, |raw| {
        let levels = raw.body::<Body>().levels.get();
        (levels & 7, levels >> 3 & 0xFF)
    });
    let samples = super::captured(origin, samples?)?;
    views.lane(|| {
        origin.lane("stars_soc", "Stars Soc Info", 25).each(samples.clone(), |&(time, (buffer, memory)), events| {
            events.add(&Event::counter("L2 Buffer Bw Level", time).args(args!["L2 Buffer Bw Level" => buffer]));
            events.add(&Event::counter("Mata Bw Level", time).args(args!["Mata Bw Level" => memory]));
        })
    });
    views.table(|| {
        Table::typed(
            SOURCE.output,
            "l2BufferBwLevel INTEGER, mataBwLevel INTEGER, timestampNs NUMERIC, deviceId INTEGER",
        )
        .each(samples, move |&(time, (buffer, memory)), rows| rows.row(cells![buffer, memory, time, origin.id()]))
    });
    Ok(())
}
