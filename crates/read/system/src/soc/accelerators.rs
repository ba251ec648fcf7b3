//! The levels of bandwidth and of outstanding requests of each accelerator.

use npuprof_format::{U16, U32, U64, layouts};
use npuprof_sink::{Event, Table, Value, Views, args, cells};

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source};

pub const TYPE: u8 = 26;
pub const SOURCE: Source = super::source("ACC_PMU", add);

layouts! {
    struct Body {
        reserved: U16,
        accelerator: U16,
        unused: [U32; 3],
        write_bandwidth: U64,
        read_bandwidth: U64,
        write_outstanding: U64,
        read_outstanding: U64,
    }
}

impl Body {
    fn levels(&self) -> [u64; 4] {
        [self.read_bandwidth, self.write_bandwidth, self.read_outstanding, self.write_outstanding].map(U64::get)
    }
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = super::captured(origin, super::read(origin, TYPE, |raw| *raw.body::<Body>())?)?;
    // The lane has the highest level of any accelerator.
    views.lane(|| {
        let samples = samples.clone();
        origin.lane("acc_pmu", "Acc PMU", 19).events(samples.len(), move |index, events| {
            let Some(together) = super::instant(&samples, index) else { return };
            for (level, name) in ["read_bandwidth", "write_bandwidth", "read_ost", "write_ost"].into_iter().enumerate()
            {
                let highest = together.iter().map(|(_, body)| body.levels()[level]).max();
                events.add(&Event::counter(Value::Word(name), together[0].0).args(args!["value" => highest]));
            }
        })
    });
    views.table(|| {
        let columns = "accId INTEGER, readBwLevel INTEGER, writeBwLevel INTEGER, readOstLevel INTEGER, \
            writeOstLevel INTEGER, timestampNs NUMERIC, deviceId INTEGER";
        Table::typed(SOURCE.output, columns).each(samples, move |(time, body), rows| {
            rows.cells(cells![body.accelerator.get()]);
            rows.cells(&body.levels().map(Value::from));
            rows.row(cells![*time, origin.id()]);
        })
    });
    Ok(())
}
