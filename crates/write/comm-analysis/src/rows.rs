//! The tables of `communication_analyzer.db`.

use npuprof_sink::{Columns, Table, columns};

use crate::{Analysis, Channel, RankLink, Size, millis};

const GROUP: &str = "The group of ranks that took part";
const MEGABYTES: &str = "The megabytes that were moved";
const MILLIS: &str = "The milliseconds that moving them took";
const BANDWIDTH: &str = "The gigabytes per second that follow";

/// The packets of one size that a collective sent over one channel.
#[derive(Clone, Copy)]
pub struct BandwidthRow<'a> {
    analysis: &'a Analysis,
    channel: Channel,
    size: &'a Size,
}

/// A link, under the name of the collective or the class of collectives that used it.
pub struct LinkRow<'a> {
    pub name: &'a str,
    pub group: &'a str,
    pub link: &'a RankLink,
}

pub fn time_columns<'a>() -> Columns<'a, &'a Analysis> {
    columns! { |analysis: & &'a Analysis|
        let [start, elapse, transit, wait, synchronization, idle] = analysis.times.figures();
        "hccl_op_name": Text = &analysis.name => "The collective",
        "group_name": Text = &analysis.group => GROUP,
        "start_timestamp": Numeric = start => "When it began, in microseconds",
        "elapse_time": Numeric = elapse => "The milliseconds from its start to its end",
        "transit_time": Numeric = transit => "The milliseconds in which it moved data",
        "wait_time": Numeric = wait => "The milliseconds in which it waited for other ranks",
        "synchronization_time": Numeric = synchronization => "The part of that wait before it first moved data",
        "idle_time": Numeric = idle => "The milliseconds in which it did neither",
    }
}

pub fn bandwidth_columns<'a>() -> Columns<'a, BandwidthRow<'a>> {
    columns! { |row: &BandwidthRow<'a>|
        let volume = &row.analysis.traffic[row.channel].volume;
        "hccl_op_name": Text = &row.analysis.name => "The collective",
        "group_name": Text = &row.analysis.group => GROUP,
        "transport_type": Text = row.channel.name() => "The channel",
        "transit_size": Numeric = volume.megabytes() => MEGABYTES,
        "transit_time": Numeric = volume.millis() => MILLIS,
        "bandwidth": Numeric = volume.bandwidth() => BANDWIDTH,
        "large_packet_ratio": Numeric = volume.large_packet_ratio() => "The share of packets that are large for the channel",
        "package_size": Numeric = row.size.megabytes() => "The megabytes of a packet of this row",
        "count": Numeric = row.size.count => "The number of such packets",
        "total_duration": Numeric = millis(row.size.time) => "The milliseconds that they took",
    }
}

/// `link_of` finds the link in a row of the caller's type.
pub fn link_columns<'a, R: 'a>(link_of: fn(&R) -> LinkRow<'_>) -> Columns<'a, R> {
    columns! { |row: &R|
        let row = link_of(row);
        let link = row.link;
        "hccl_op_name": Text = row.name => "The collective, or the class of collectives",
        "group_name": Text = row.group => GROUP,
        "src_rank": Text = link.source => "The rank that sent",
        "dst_rank": Text = link.destination => "The rank that received",
        "transport_type": Text = link.transport.name() => "The kind of link between them",
        "transit_size": Numeric = link.volume.megabytes() => MEGABYTES,
        "transit_time": Numeric = link.volume.millis() => MILLIS,
        "bandwidth": Numeric = link.volume.bandwidth() => BANDWIDTH,
    }
}

pub fn tables<'a>(analyses: &'a [Analysis]) -> [Table<'a>; 3] {
    let most = |rows: fn(&Analysis) -> usize| analyses.iter().map(rows).max().unwrap_or(0).max(1);
    let (most_sizes, most_links) = (most(|of| of.bandwidth_rows().count()), most(|of| of.links.0.len()));
    let sizes = |index: usize, add_row: &mut dyn FnMut(_)| analyses[index].bandwidth_rows().for_each(add_row);
    let links = |index: usize, add_row: &mut dyn FnMut(_)| {
        let Analysis { name, group, links, .. } = &analyses[index];
        links.0.iter().for_each(|link| add_row(LinkRow { name, group, link }));
    };
    [
        Table::of_each("CommAnalyzerTime", analyses.len(), |index| &analyses[index], time_columns()),
        Table::of_groups("CommAnalyzerBandwidth", analyses.len(), most_sizes, sizes, bandwidth_columns()),
        Table::of_groups(
            "CommAnalyzerMatrix",
            analyses.len(),
            most_links,
            links,
            link_columns(|row: &LinkRow| LinkRow { ..*row }),
        ),
    ]
    .map(Table::even_if_empty)
}

impl Analysis {
    /// One for each size of packet on each channel that was used, or one for a channel that lists no sizes.
    pub fn bandwidth_rows(&self) -> impl Iterator<Item = BandwidthRow<'_>> {
        const NO_SIZES: &[Size] = &[Size { bytes: 0, count: 0, time: 0.0 }];
        let is_used = |&channel: &Channel| {
            let volume = &self.traffic[channel].volume;
            volume.bytes != 0 || volume.time != 0.0
        };
        Channel::ALL.into_iter().filter(is_used).flat_map(move |channel| {
            let sizes = &self.traffic[channel].sizes[..];
            let sizes = if sizes.is_empty() { NO_SIZES } else { sizes };
            sizes.iter().map(move |size| BandwidthRow { analysis: self, channel, size })
        })
    }
}
