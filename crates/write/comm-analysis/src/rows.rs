//! The tables of `communication_analyzer.db`.

use npuprof_sink::{Table, Value, cells};

use crate::{Analysis, Channel, Size, millis};

pub const TIME_COLUMNS: &str = "hccl_op_name TEXT, group_name TEXT, start_timestamp NUMERIC, elapse_time NUMERIC, \
    transit_time NUMERIC, wait_time NUMERIC, synchronization_time NUMERIC, idle_time NUMERIC";
pub const BANDWIDTH_COLUMNS: &str = "hccl_op_name TEXT, group_name TEXT, transport_type TEXT, transit_size NUMERIC, \
    transit_time NUMERIC, bandwidth NUMERIC, large_packet_ratio NUMERIC, package_size NUMERIC, count NUMERIC, \
    total_duration NUMERIC";
pub const MATRIX_COLUMNS: &str = "hccl_op_name TEXT, group_name TEXT, src_rank TEXT, dst_rank TEXT, \
    transport_type TEXT, transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC";

pub fn tables(analyses: &[Analysis]) -> [Table<'_>; 3] {
    let most = |rows: fn(&Analysis) -> usize| analyses.iter().map(rows).max().unwrap_or(0).max(1);
    let sizes = most(|analysis| Channel::ALL.iter().map(|&channel| analysis.traffic[channel].sizes.len().max(1)).sum());
    let (count, links) = (analyses.len(), most(|analysis| analysis.links.0.len()));
    [
        Table::typed("CommAnalyzerTime", TIME_COLUMNS)
            .rows(count, |index, rows| analyses[index].time_row(|cells| rows.row(cells))),
        Table::typed("CommAnalyzerBandwidth", BANDWIDTH_COLUMNS)
            .groups(count, sizes, |index, rows| analyses[index].bandwidth_rows(|cells| rows.row(cells))),
        Table::typed("CommAnalyzerMatrix", MATRIX_COLUMNS)
            .groups(count, links, |index, rows| analyses[index].matrix_rows(|cells| rows.row(cells))),
    ]
    .map(Table::even_if_empty)
}

impl Analysis {
    pub fn time_row(&self, mut row: impl FnMut(&[Value])) {
        let [start, elapse, transit, wait, synchronization, idle] = self.times.figures();
        row(cells![&self.name, &self.group, start, elapse, transit, wait, synchronization, idle]);
    }

    /// One for each size of packet on each channel that was used, or one for a channel that lists no sizes.
    pub fn bandwidth_rows(&self, mut row: impl FnMut(&[Value])) {
        const NO_SIZES: [Size; 1] = [Size { bytes: 0, count: 0, time: 0.0 }];
        for channel in Channel::ALL {
            let (volume, sizes) = (&self.traffic[channel].volume, &self.traffic[channel].sizes[..]);
            if volume.bytes == 0 && volume.time == 0.0 {
                continue;
            }
            for size in if sizes.is_empty() { &NO_SIZES } else { sizes } {
                row(cells![
                    &self.name,
                    &self.group,
                    channel.name(),
                    volume.megabytes(),
                    volume.millis(),
                    volume.bandwidth(),
                    volume.large_packet_ratio(),
                    size.megabytes(),
                    size.count,
                    millis(size.time),
                ]);
            }
        }
    }

    pub fn matrix_rows(&self, mut row: impl FnMut(&[Value])) {
        for link in &self.links.0 {
            let (from, to, over, volume) = (link.source, link.destination, link.transport.name(), &link.volume);
            row(cells![
                &self.name,
                &self.group,
                from,
                to,
                over,
                volume.megabytes(),
                volume.millis(),
                volume.bandwidth()
            ]);
        }
    }
}
