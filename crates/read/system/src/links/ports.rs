//! `nic` and `roce`: the traffic and errors of the device's network ports.
//!
//! A row has a time, the port's speed, six numbers for receiving, six for sending, and on most chips the port's id.

use npuprof_capture::Nanos;

use crate::numbers::grouped;
use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::text::{amount, numbers};
use crate::timed::Timed;

pub const NIC: Source<Timed<PortSample>> = Source {
    output: "nic",
    streams: Streams::Named(&["nic"]),
    switches: Switches::Device("nicProfiling"),
    read: |input| read(input, "nic"),
};

pub const ROCE: Source<Timed<PortSample>> = Source {
    output: "roce",
    streams: Streams::Named(&["roce"]),
    switches: Switches::Device("roceProfiling"),
    read: |input| read(input, "roce"),
};

#[derive(Clone, Copy, Debug)]
pub struct PortSample {
    pub time: Nanos,
    pub port: u32,
    /// In Mbit/s.
    pub speed: f64,
    /// Receiving, then sending.
    pub ways: [PortTraffic; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct PortTraffic {
    pub packet_rate: f64,
    pub byte_rate: f64,
    /// Packets, bytes, errors and dropped packets so far.
    pub totals: [u64; 4],
}

impl PortSample {
    fn parse(input: SiteReader, fields: &[&str]) -> Option<Self> {
        let traffic = |at: usize| {
            let totals = numbers(fields.get(at + 2..)?.iter().copied())?;
            Some(PortTraffic { packet_rate: amount(fields[at])?, byte_rate: amount(fields[at + 1])?, totals })
        };
        let (ways, port) = ([traffic(2)?, traffic(8)?], fields.get(14).map_or(Some(0), |id| id.parse().ok())?);
        // A port whose link is down has the speed -1.
        let speed = amount(fields[1]).unwrap_or(0.0);
        Some(Self { time: input.time_of_stamp(fields[0])?, port, speed, ways })
    }

    /// Whether a running total has fallen since an earlier sample of the same port.
    pub fn was_reset_since(&self, before: &Self) -> bool {
        let totals = |sample: &Self| sample.ways.map(|traffic| traffic.totals).into_iter().flatten();
        totals(before).zip(totals(self)).any(|(before, after)| after < before)
    }
}

fn read(input: SiteReader, stream: &str) -> OrAbsent<Timed<PortSample>> {
    let mut samples = input.rows(stream, |fields| PortSample::parse(input, fields));
    samples.sort_by_key(|sample| sample.time);
    let ports = grouped(&samples, |sample| sample.port);
    let periods = ports.values().flat_map(|samples| samples.array_windows());
    input.report_resets(stream, periods.filter(|[before, after]| after.was_reset_since(before)).count());
    input.timed(stream, samples, |sample| sample.time)
}
