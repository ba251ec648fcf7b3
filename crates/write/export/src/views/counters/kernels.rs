//! The counters of each kernel: its columns in `op_summary`, and `TASK_PMU_INFO`.

use npuprof_capture::counters::{CoreKind, Field, Meter, Pipe, Reading, by_side, sides};
use npuprof_capture::{Device, Profile, Site};
use npuprof_sink::{Column, ColumnType, Columns, Table, Value, Views};

use super::{DECIMALS, MemoryBound, as_printed, metric_meaning};
use crate::views::OpRow;

/// The columns that counters add to `op_summary`.
#[derive(Default)]
pub struct OpCounters {
    list: Vec<Column>,
    /// The fields of each side, with `None` for one that the chip does not support.
    sides: Vec<Vec<Option<Field>>>,
    memory_bound: Option<MemoryBound>,
    /// The place of the cube's pipe, if there is a `cube_utilization`.
    cube_pipe: Option<usize>,
    /// The devices whose counters fit these columns: the id of each, and its ticks in a nanosecond.
    devices: Vec<(u16, f64)>,
}

impl OpCounters {
    /// `None` if no device has counters.
    pub fn columns<'a>(profile: &Profile) -> Option<Columns<'a, OpRow<'a>>> {
        let mut each = profile.devices_with_sites().filter_map(|(device, site)| Self::of_device(device, site));
        let mut columns = each.next()?;
        for other in each {
            if other.list == columns.list {
                columns.devices.extend(other.devices);
            } else {
                let why = "it counted other events than the first device; they are in TASK_PMU_INFO";
                profile.health.absent(&format!("counter columns in op_summary for device {}", other.devices[0].0), why);
            }
        }
        Some(Columns::computed(columns.list.clone(), move |row, cells| columns.fill_row(row, cells)))
    }

    fn of_device(device: &Device, site: &Site) -> Option<Self> {
        let (meters, is_split) = (device.counters.meters()?, site.chip.has_split_cores());
        let mut columns = Self { devices: vec![(device.id, site.clock.mhz() / 1000.0)], ..Self::default() };
        for (meter, prefix) in sides(site, meters) {
            let fields = Field::in_tables(site, meter);
            columns.list.extend(fields.iter().map(|&field| column(field, meter, prefix)));
            columns.sides.push(fields.into_iter().map(|field| field.is_supported(meter).then_some(field)).collect());
        }
        let metrics = &meters[0].metrics;
        columns.memory_bound = MemoryBound::among(metrics.iter()).filter(|_| !is_split);
        columns.cube_pipe = metrics.iter().position(|metric| metric.name == Pipe::Mac.name());
        columns.list.extend(columns.memory_bound.map(|_| MemoryBound::column()));
        let meaning = "The share of all cube cores' cycles during the kernel that went to it";
        columns.list.extend(columns.cube_pipe.map(|_| Column::new("cube_utilization(%)", ColumnType::Real, meaning)));
        Some(columns)
    }

    /// Leaves the cells `N/A` for a collective, and for a kernel without counts.
    fn fill_row(&self, &OpRow { device, task, .. }: &OpRow, cells: &mut [Value]) {
        if let Some((task, _)) = task
            && let Some((_, tick_rate)) = self.devices.iter().find(|(id, _)| *id == device.id)
            && let Some(readings) = by_side(device, task, self.sides.len())
        {
            // A task lasts whole ticks, which undoes the rounding of its two ends.
            let ticks = (device.tasks[task].duration() as f64 * tick_rate).round();
            self.fill(cells, &readings, ticks / tick_rate / 1000.0);
        }
    }

    fn fill(&self, cells: &mut [Value], readings: &[Option<Reading>; 2], task_micros: f64) {
        let mut cells = cells.iter_mut();
        for (fields, reading) in self.sides.iter().zip(readings) {
            for (&field, cell) in fields.iter().zip(&mut cells) {
                let Some(field) = field else { continue };
                *cell = match (field, reading) {
                    (Field::Cycles, None) => Value::Uint(0),
                    (Field::Cycles, Some(reading)) if reading.cycles.is_finite() => Value::Uint(reading.cycles as u64),
                    (_, None) => Value::Rounded(0.0, DECIMALS),
                    (_, Some(reading)) => Value::Rounded(field.of(reading), DECIMALS),
                };
            }
        }
        let cube = readings[0].as_ref();
        let memory_bound = self.memory_bound.map(|bound| cube.map_or(0.0, |reading| bound.of(reading)));
        let utilization = self.cube_pipe.map(|pipe| cube.map_or(0.0, |cube| self.utilization(cube, pipe, task_micros)));
        cells
            .zip(memory_bound.into_iter().chain(utilization))
            .for_each(|(cell, v)| *cell = Value::Rounded(v, DECIMALS));
    }

    /// The percentage of all cube cores' cycles during a task that went to it.
    fn utilization(&self, reading: &Reading, cube_pipe: usize, task_micros: f64) -> f64 {
        // Where one core has both units, its cycles are the cube's only if the kernel used that.
        let uses_cube = self.sides.len() > 1 || as_printed(Field::Value(cube_pipe).of(reading)) != 0.0;
        if !uses_cube || task_micros == 0.0 || reading.meter.kind == CoreKind::Vector {
            return 0.0;
        }
        reading.cycles / (reading.meter.mhz * f64::from(reading.meter.cores) * task_micros) * 100.0
    }
}

fn column(field: Field, meter: &Meter, prefix: &str) -> Column {
    let (kind, meaning) = match field {
        Field::Time => (ColumnType::Real, "The time that this kind of core worked on the kernel"),
        Field::Cycles => (ColumnType::Integer, "The cycles that all cores of this kind spent on it"),
        Field::BusyTime(_) => (ColumnType::Real, "The time for which this pipe was busy"),
        Field::Value(place) => (ColumnType::Real, metric_meaning(&meter.metrics[place])),
    };
    Column::new(field.title(meter, prefix), kind, meaning)
}

pub(super) fn add<'a>(profile: &'a Profile, device: &'a Device, site: &'a Site, views: &mut Views<'a>) {
    let Some(meters) = device.counters.meters() else { return };
    views.table(|| {
        let (mut fields, mut names) = (Vec::new(), Vec::new());
        for (meter, prefix) in sides(site, meters) {
            fields.push(Field::all(meter, |_| true));
            names.extend(
                fields[fields.len() - 1].iter().map(|field| profile.strings.intern(&field.name(meter, prefix))),
            );
        }
        // The values of a kind of core that took no part stay 0.
        let measure = move |task: usize, mut values: &mut [f64]| {
            for (fields, reading) in fields.iter().zip(&by_side(device, task, fields.len())?) {
                let own = values.split_off_mut(..fields.len())?;
                if let Some(reading) = reading {
                    own.iter_mut().zip(fields).for_each(|(value, &field)| *value = stored(field, reading));
                }
            }
            Some(device.global_id(device.tasks[task].launch))
        };
        let columns = [
            ("globalTaskId", "The launch that was counted, as in `TASK`"),
            ("name", "The counter"),
            ("value", "Its value, in nanoseconds if it is a time"),
        ];
        Table::of_measures("TASK_PMU_INFO", device.tasks.len(), names, measure, columns)
    });
}

/// The database has times in nanoseconds.
#[inline]
fn stored(field: Field, reading: &Reading) -> f64 {
    field.of(reading) * if matches!(field, Field::Time | Field::BusyTime(_)) { 1000.0 } else { 1.0 }
}
