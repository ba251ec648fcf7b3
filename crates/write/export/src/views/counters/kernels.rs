//! The counters of each kernel: its columns in `op_summary`, and `TASK_PMU_INFO`.

use npuprof_capture::counters::{CoreKind, Field, Meter, Pipe, Reading, by_side, sides};
use npuprof_capture::{Device, Profile, Site, Sym};
use npuprof_sink::{Rows, Table, Value, Views};

use super::{DECIMALS, MemoryBound, as_printed};

/// The columns that counters add to `op_summary`.
#[derive(Default)]
pub struct OpColumns {
    names: Vec<String>,
    /// The fields of each side, with `None` for one that the chip does not support.
    sides: Vec<Vec<Option<Field>>>,
    memory_bound: Option<MemoryBound>,
    /// The place of the cube's pipe, if there is a `cube_utilization`.
    cube_pipe: Option<usize>,
    /// The devices whose counters fit these columns: the id of each, and its ticks in a nanosecond.
    devices: Vec<(u16, f64)>,
}

impl OpColumns {
    pub fn new(profile: &Profile) -> Self {
        let mut each = profile.devices_with_sites().filter_map(|(device, site)| Self::of_device(device, site));
        let mut columns = each.next().unwrap_or_default();
        for other in each {
            if other.names == columns.names {
                columns.devices.extend(other.devices);
            } else {
                let why = "it counted other events than the first device; they are in TASK_PMU_INFO";
                profile.health.absent(&format!("counter columns in op_summary for device {}", other.devices[0].0), why);
            }
        }
        columns
    }

    fn of_device(device: &Device, site: &Site) -> Option<Self> {
        let (meters, is_split) = (device.counters.meters()?, site.chip.has_split_cores());
        let mut columns = Self { devices: vec![(device.id, site.clock.mhz() / 1000.0)], ..Self::default() };
        for (meter, prefix) in sides(site, meters) {
            let fields = Field::in_tables(site, meter);
            columns.names.extend(fields.iter().map(|field| field.title(meter, prefix)));
            columns.sides.push(fields.into_iter().map(|field| field.is_supported(meter).then_some(field)).collect());
        }
        let metrics = &meters[0].metrics;
        columns.memory_bound = MemoryBound::among(metrics.iter()).filter(|_| !is_split);
        columns.cube_pipe = metrics.iter().position(|metric| metric.name == Pipe::Mac.name());
        columns.names.extend(columns.memory_bound.map(|_| MemoryBound::TITLE.into()));
        columns.names.extend(columns.cube_pipe.map(|_| "cube_utilization(%)".into()));
        Some(columns)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// Adds a cell for each column, for the task at an index of a device's tasks, or else `N/A`.
    pub fn cells(&self, device: &Device, task: Option<usize>, rows: &mut dyn Rows) {
        // A side has a time, its cycles and at most two fields for each of ten events.
        let mut cells = [Value::NA; 2 * 22 + 2];
        let cells = &mut cells[..self.names.len()];
        if let Some(task) = task
            && let Some((_, tick_rate)) = self.devices.iter().find(|(id, _)| *id == device.id)
            && let Some(readings) = by_side(device, task, self.sides.len())
        {
            // A task lasts whole ticks, which undoes the rounding of its two ends.
            let ticks = (device.tasks[task].duration() as f64 * tick_rate).round();
            self.fill(cells, &readings, ticks / tick_rate / 1000.0);
        }
        rows.cells(cells);
    }

    fn fill(&self, cells: &mut [Value], readings: &[Option<Reading>; 2], task_micros: f64) {
        let mut cells = cells.iter_mut();
        for (fields, reading) in self.sides.iter().zip(readings) {
            for (&field, cell) in fields.iter().zip(&mut cells) {
                let Some(field) = field else { continue };
                let value = reading.as_ref().map_or(0.0, |reading| field.of(reading));
                let is_count = field == Field::Cycles && value.is_finite();
                *cell = if is_count { Value::Uint(value as u64) } else { Value::Rounded(value, DECIMALS) };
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

pub(super) fn add<'a>(profile: &'a Profile, device: &'a Device, site: &'a Site, views: &mut Views<'a>) {
    let Some(meters) = device.counters.meters() else { return };
    views.table(|| {
        let named = |(meter, prefix): (&Meter, &str)| {
            let fields = Field::all(meter, |_| true).into_iter();
            fields.map(|field| (field, profile.strings.intern(&field.name(meter, prefix)))).collect()
        };
        let sides: Vec<Vec<(Field, Sym)>> = sides(site, meters).into_iter().map(named).collect();
        let table = Table::typed("TASK_PMU_INFO", "globalTaskId INTEGER, name INTEGER, value NUMERIC");
        table.groups(device.tasks.len(), sides.iter().map(Vec::len).sum(), move |task, rows| {
            let Some(readings) = by_side(device, task, sides.len()) else { return };
            let id = Value::Uint(device.global_id(device.tasks[task].launch));
            for (fields, reading) in sides.iter().zip(&readings) {
                for &(field, name) in fields {
                    let value = reading.as_ref().map_or(Value::Int(0), |reading| stored(field, reading));
                    rows.row(&[id, Value::Sym(name), value]);
                }
            }
        })
    });
}

/// The database has times in nanoseconds.
#[inline]
fn stored(field: Field, reading: &Reading) -> Value<'static> {
    Value::Real(field.of(reading) * if matches!(field, Field::Time | Field::BusyTime(_)) { 1000.0 } else { 1.0 })
}
