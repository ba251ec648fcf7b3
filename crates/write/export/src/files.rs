//! One method for each kind of output file.

use npuprof_base::Error;
use npuprof_base::Strings;
use npuprof_sink::{Lane, Table, csv, database, json, trace};

use crate::Delivery;

/// Spreadsheets open a little over a million rows.
const ROWS_PER_SLICE: usize = 1_000_000;

impl Delivery {
    /// One CSV file, however long.
    pub fn csv(&self, name: &str, table: &Table, strings: &Strings) -> Result<(), Error> {
        let written = csv::write(table, strings, usize::MAX, &self.progress, |_| self.staging.create(name));
        written.map_err(|cause| self.staging.error(name, cause))
    }

    /// `{stem}{ending}`, or for a long table `{stem}_slice_N{ending}`.
    pub fn sliced_csv(&self, stem: &str, ending: &str, table: &Table, strings: &Strings) -> Result<(), Error> {
        let (whole, slice) = (format!("{stem}{ending}"), |number| format!("{stem}_slice_{number}{ending}"));
        let create = |number| {
            if number == 1 {
                self.staging.rename(&whole, &slice(0));
            }
            self.staging.create(&if number == 0 { whole.clone() } else { slice(number) })
        };
        csv::write(table, strings, ROWS_PER_SLICE, &self.progress, create)
            .map_err(|cause| self.staging.error(&whole, cause))
    }

    pub fn json(&self, name: &str, table: &Table, strings: &Strings) -> Result<(), Error> {
        self.staging.write(name, |file| json::write(table, strings, &self.progress, &file))
    }

    pub fn trace(&self, name: &str, lanes: &[&Lane], strings: &Strings) -> Result<(), Error> {
        self.staging.write(name, |file| trace::write(lanes, trace::ALL_TIME, strings, &self.progress, &file))
    }

    /// `{stem}{ending}`, or for a timeline of more than `most_bytes`, `{stem}_slice_N{ending}` in order of time.
    pub fn sliced_trace(
        &self,
        (stem, ending): (&str, &str),
        lanes: &[&Lane],
        strings: &Strings,
        most_bytes: Option<u64>,
    ) -> Result<(), Error> {
        let Some(slices) = most_bytes.map(|most| trace::slices(lanes, strings, most)).filter(|slices| slices.len() > 1)
        else {
            return self.trace(&format!("{stem}{ending}"), lanes, strings);
        };
        slices.into_iter().enumerate().try_for_each(|(number, starts)| {
            let fill = |file| trace::write(lanes, starts, strings, &self.progress, &file);
            self.staging.write(&format!("{stem}_slice_{number}{ending}"), fill)
        })
    }

    pub fn database(&self, name: &str, tables: &[Table], strings: &Strings) -> Result<(), Error> {
        self.staging.write(name, |file| database::write(tables, strings, &self.progress, file))
    }
}
