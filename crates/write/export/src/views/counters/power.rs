//! The frequency and the voltage of the cores.

use npuprof_capture::counters::Level;
use npuprof_capture::{Device, Site};
use npuprof_sink::{Event, Lane, Table, Value, Views, args, columns};

use super::{process, yielding_process};

const FREQUENCY: &str = "AI Core Freq";

pub(super) fn add<'a>(device: &'a Device, site: &'a Site, views: &mut Views<'a>) {
    let power = &device.counters.power;
    views.table(|| {
        let columns = columns! { |level: &Level|
            "deviceId": Integer = device.id => "The device",
            "timestampNs": Numeric = level.time => "When the clock of its cores was logged",
            "freq": Integer = level.value as u32 => "The clock in MHz",
            "dieId": Numeric = level.die.map_or(-1, i32::from) => "The die, or -1 for the whole chip",
        };
        Table::of("AICORE_FREQ", &power.frequency, columns)
    });
    // Each of these switches of `--reports` stands for the whole lane, as they do for the vendor.
    for switch in ["freq", "low_power"] {
        views.lane(|| {
            let lane = Lane { repeats_process: true, ..Lane::new(switch, process(site, FREQUENCY, 15)) };
            lane.each(&power.frequency, |level, events| {
                let name =
                    level.die.map_or(Value::Word(FREQUENCY), |die| Value::Numbered("AI Core Freq Die ", die.into()));
                events.add(&Event::counter(name, level.time).args(args!["MHz" => level.value as u32]));
            })
        });
    }
    views.lane(|| {
        let process = yielding_process(site, "Voltage Info", 16, !device.comm.collectives.is_empty(), 10);
        let series = [("Aicore Voltage", &power.core_voltage), ("Bus Voltage", &power.bus_voltage)];
        series.into_iter().fold(Lane::new("freq", process), |lane, (name, levels)| {
            lane.each(levels, move |level: &Level, events| {
                events.add(&Event::counter(Value::Word(name), level.time).args(args!["mV" => level.value as u32]));
            })
        })
    });
}
