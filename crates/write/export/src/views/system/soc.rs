//! The samples that the task scheduler takes of the chip.

use npuprof_capture::{Nanos, Sym};
use npuprof_sink::{Event, Phase, Table, Value, Views, args, columns};
use npuprof_system::numbers::MEGABYTE;
use npuprof_system::{
    AcceleratorLevels, BandwidthLevels, ChipPort, ChipTransfer, Qos, QosSample, SioSample, is_per_die,
};

use super::{DEVICE, SAMPLED_AT, SampledSite};

/// The samples that were taken at one instant, if the one at `index` is the first of them.
fn instant<T>(samples: &[T], index: usize, time: fn(&T) -> Nanos) -> Option<&[T]> {
    let is_first = index == 0 || time(&samples[index - 1]) != time(&samples[index]);
    is_first.then(|| samples[index..].chunk_by(|a, b| time(a) == time(b)).next()).flatten()
}

pub fn accelerators<'a>(of: SampledSite<'a>, samples: &'a [AcceleratorLevels], views: &mut Views<'a>) {
    // The lane has the highest level of any accelerator.
    views.lane(|| {
        const COUNTERS: [&str; 4] = ["read_bandwidth", "write_bandwidth", "read_ost", "write_ost"];
        of.lane("acc_pmu", "Acc PMU", 19).events(samples.len(), move |index, events| {
            let Some(together) = instant(samples, index, |sample| sample.time) else { return };
            for (level, name) in COUNTERS.into_iter().enumerate() {
                let highest = together.iter().map(|sample| sample.levels[level]).max();
                events.add(&Event::counter(Value::Word(name), together[0].time).args(args!["value" => highest]));
            }
        })
    });
    views.table(|| {
        let columns = columns! { |sample: &AcceleratorLevels|
            "accId": Integer = sample.accelerator => "The accelerator",
            "readBwLevel": Integer = sample.levels[0] => "The level of its read bandwidth",
            "writeBwLevel": Integer = sample.levels[1] => "The level of its write bandwidth",
            "readOstLevel": Integer = sample.levels[2] => "The level of its outstanding reads",
            "writeOstLevel": Integer = sample.levels[3] => "The level of its outstanding writes",
            "timestampNs": Numeric = sample.time => SAMPLED_AT,
            "deviceId": Integer = of.id() => DEVICE,
        };
        Table::of("ACC_PMU", samples, columns)
    });
}

pub fn bandwidth_levels<'a>(of: SampledSite<'a>, samples: &'a [BandwidthLevels], views: &mut Views<'a>) {
    views.lane(|| {
        of.lane("stars_soc", "Stars Soc Info", 25).each(
            samples,
            |&BandwidthLevels { time, l2_buffer, memory }, events| {
                events.add(&Event::counter("L2 Buffer Bw Level", time).args(args!["L2 Buffer Bw Level" => l2_buffer]));
                events.add(&Event::counter("Mata Bw Level", time).args(args!["Mata Bw Level" => memory]));
            },
        )
    });
    views.table(|| {
        let columns = columns! { |sample: &BandwidthLevels|
            "l2BufferBwLevel": Integer = sample.l2_buffer => "The level of the L2 buffer's bandwidth",
            "mataBwLevel": Integer = sample.memory => "The level of the bandwidth on the path to memory",
            "timestampNs": Numeric = sample.time => SAMPLED_AT,
            "deviceId": Integer = of.id() => DEVICE,
        };
        Table::of("SOC_BANDWIDTH_LEVEL", samples, columns)
    });
}

pub fn transfers<'a>(of: SampledSite<'a>, samples: &'a [ChipTransfer], views: &mut Views<'a>) {
    let is_per_die = is_per_die(of.site);
    views.lane(|| {
        of.lane("stars_chip_trans", "Stars Chip Trans", 26).each(samples, move |sample: &ChipTransfer, events| {
            let (counters, id_key, thread) = match sample.port {
                ChipPort::Pcie => (["PCIE Write Bandwidth", "PCIE Read Bandwidth"], "PCIE ID", 100_010),
                ChipPort::Adapter => (["PA Link Rx", "PA Link Tx"], "PA Link ID", 111_111),
            };
            for (name, amount) in counters.map(Value::Word).into_iter().zip(sample.amounts) {
                let per_die = [(Value::Numbered("U-Die", sample.id.into()), amount.into())];
                let per_link = [(name, amount.into()), (Value::Word(id_key), sample.id.into())];
                let counter = Event::new(Phase::Counter, name, thread, sample.time);
                events.add(&counter.args(if is_per_die { &per_die } else { &per_link }));
            }
        })
    });
}

pub fn sio<'a>(of: SampledSite<'a>, samples: &'a [SioSample], views: &mut Views<'a>) {
    const CHANNELS: [&str; 8] = ["req_rx", "rsp_rx", "snp_rx", "dat_rx", "req_tx", "rsp_tx", "snp_tx", "dat_tx"];
    let dies = of.names(samples.iter().map(|sample| sample.die), |die| match (is_per_die(of.site), die) {
        (false, _) => [format!("die {die}")],
        (true, 0 | 1) => [format!("D-DIE{die}")],
        (true, _) => [format!("U-DIE{}", die - 2)],
    });
    views.lane(|| {
        let dies = dies.clone();
        of.lane("sio", "SIO", 28).events(samples.len(), move |index, events| {
            let Some(together) = instant(samples, index, |sample| sample.time) else { return };
            let mut args = Vec::with_capacity(together.len());
            for (channel, name) in CHANNELS.into_iter().enumerate() {
                let rate =
                    |sample: &SioSample| (dies[&sample.die][0].into(), (sample.rates[channel] / MEGABYTE).into());
                args.clear();
                args.extend(together.iter().map(rate));
                events.add(&Event::counter(Value::Word(name), together[0].time).args(&args));
            }
        })
    });
    views.table(|| {
        let columns = columns! { |sample: &SioSample|
            "deviceId": Numeric = of.id() => DEVICE,
            "name": Numeric = dies[&sample.die][0] => "The die",
            "timestampNs": Numeric = sample.time => SAMPLED_AT,
            "rxReq": Numeric = sample.rates[0] => "The bytes of requests received per second",
            "rxRsp": Numeric = sample.rates[1] => "The bytes of responses received per second",
            "rxSnp": Numeric = sample.rates[2] => "The bytes of snoops received per second",
            "rxDat": Numeric = sample.rates[3] => "The bytes of data received per second",
            "txReq": Numeric = sample.rates[4] => "The bytes of requests sent per second",
            "txRsp": Numeric = sample.rates[5] => "The bytes of responses sent per second",
            "txSnp": Numeric = sample.rates[6] => "The bytes of snoops sent per second",
            "txDat": Numeric = sample.rates[7] => "The bytes of data sent per second",
        };
        Table::of("SIO", samples, columns)
    });
}

pub fn qos<'a>(of: SampledSite<'a>, Qos { classes, samples }: &'a Qos, views: &mut Views<'a>) {
    let classes: Vec<_> = classes.iter().map(|class| of.intern(&format!("QoS {class}"))).collect();
    views.lane(|| {
        let classes = classes.clone();
        let key = |die: Option<u8>| die.map_or(Value::Word("value"), |die| Value::Numbered("die ", die.into()));
        of.lane("qos", "QoS", 29).events(samples.len(), move |index, events| {
            let Some(together) = instant(samples, index, |sample| sample.time) else { return };
            let mut args = Vec::with_capacity(together.len());
            for (class, &name) in classes.iter().enumerate() {
                args.clear();
                args.extend(together.iter().filter_map(|sample| Some((key(sample.die), sample.rates[class]?.into()))));
                if !args.is_empty() {
                    events.add(&Event::counter(name, together[0].time).args(&args));
                }
            }
        })
    });
    views.table(|| {
        let columns = columns! { |&(sample, class, megabytes): &(&QosSample, Sym, u32)|
            "deviceId": Integer = of.id() => DEVICE,
            "eventName": Numeric = class => "The class of traffic",
            "bandwidth": Numeric = u64::from(megabytes) << 20 => "Its bytes per second to and from memory",
            "timestampNs": Numeric = sample.time => SAMPLED_AT,
            "dieId": Numeric = sample.die.map_or(-1, i32::from) => "The die, or -1 for the whole chip",
        };
        let class_count = classes.len();
        let rows_at = move |index: usize, add_row: &mut dyn FnMut(_)| {
            for (&class, &rate) in classes.iter().zip(samples[index].rates.iter().flatten()) {
                add_row((&samples[index], class, rate));
            }
        };
        Table::of_groups("QOS", samples.len(), class_count, rows_at, columns)
    });
}
