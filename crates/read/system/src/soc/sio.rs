//! The traffic between the dies of a chip, on each of the four channels in each direction.

use npuprof_capture::Nanos;
use npuprof_format::{U16, U32, layouts};
use npuprof_sink::{Event, Table, Value, Views, cells};

use super::Raw;
use crate::numbers::{MEGABYTE, Periods};
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, Outcome, Source, some};

pub const TYPE: u8 = 25;
pub const SOURCE: Source = super::source("SIO", add);

const CHANNELS: [&str; 8] = ["req_rx", "rsp_rx", "snp_rx", "dat_rx", "req_tx", "rsp_tx", "snp_tx", "dat_tx"];

layouts! {
    struct Body {
        reserved: U16,
        die: U16,
        unused: [U32; 3],
        /// Since the sample before.
        bytes: [U32; 8],
    }

    /// The body where the header has the die.
    struct DieBody {
        unused: [U32; 3],
        received: [U32; 4],
        reserved: U32,
        sent: [U32; 4],
    }
}

struct Sample {
    die: u32,
    /// In bytes per second.
    rates: [f64; 8],
}

fn decode(raw: &Raw, is_per_die: bool) -> (u32, [U32; 8]) {
    if is_per_die {
        let body: &DieBody = raw.body();
        (raw.part().into(), zerocopy::transmute!([body.received, body.sent]))
    } else {
        let body: &Body = raw.body();
        (body.die.get().into(), body.bytes)
    }
}

fn read(origin: SiteReader) -> Result<Vec<(Nanos, Sample)>, &'static str> {
    let counts = super::read(origin, TYPE, |raw| (raw.ticks.get(), decode(raw, super::is_per_die(origin))))?;
    let mut periods = Periods::new();
    let samples = counts.into_iter().filter_map(|(time, (ticks, (die, bytes)))| {
        // Whole nanoseconds would be too coarse for the shortest periods.
        let seconds = periods.until(die, ticks as i64) as f64 / (origin.site.clock.mhz() * 1e6);
        (seconds > 0.0).then(|| (time, Sample { die, rates: bytes.map(|bytes| f64::from(bytes.get()) / seconds) }))
    });
    some(samples.collect::<Vec<_>>(), ONE_SAMPLE)
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = super::captured(origin, read(origin)?)?;
    let dies =
        origin.names(samples.iter().map(|(_, sample)| sample.die), |die| match (super::is_per_die(origin), die) {
            (false, _) => [format!("die {die}")],
            (true, 0 | 1) => [format!("D-DIE{die}")],
            (true, _) => [format!("U-DIE{}", die - 2)],
        });
    views.lane(|| {
        let (samples, dies) = (samples.clone(), dies.clone());
        origin.lane("sio", "SIO", 28).events(samples.len(), move |index, events| {
            let Some(together) = super::instant(&samples, index) else { return };
            let mut args = Vec::with_capacity(together.len());
            for (channel, name) in CHANNELS.into_iter().enumerate() {
                args.clear();
                args.extend(
                    together.iter().map(|(_, of)| (dies[&of.die][0].into(), (of.rates[channel] / MEGABYTE).into())),
                );
                events.add(&Event::counter(Value::Word(name), together[0].0).args(&args));
            }
        })
    });
    views.table(|| {
        let columns = "deviceId NUMERIC, name NUMERIC, timestampNs NUMERIC, rxReq NUMERIC, rxRsp NUMERIC, \
            rxSnp NUMERIC, rxDat NUMERIC, txReq NUMERIC, txRsp NUMERIC, txSnp NUMERIC, txDat NUMERIC";
        Table::typed(SOURCE.output, columns).each(samples, move |(time, sample), rows| {
            rows.cells(cells![origin.id(), dies[&sample.die][0], *time]);
            rows.row(&sample.rates.map(Value::from));
        })
    });
    Ok(())
}
