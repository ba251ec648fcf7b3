//! One method for each kind of output file.

use npuprof_base::Error;
use npuprof_base::Strings;
use npuprof_sink::trace::Timeline;
use npuprof_sink::{Table, csv, database, json};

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

    /// `{stem}{ending}`, or for a timeline of more than `most_bytes`, `{stem}_slice_N{ending}` in order of time.
    ///
    /// It is compressed if the ending says so.
    pub fn timeline(&self, stem: &str, ending: &str, whole: Timeline, most_bytes: Option<u64>) -> Result<(), Error> {
        let slices = match most_bytes {
            Some(most) => whole.slices(most),
            None => vec![whole],
        };
        let write = if ending.ends_with(".gz") { Timeline::write_gzipped } else { Timeline::write };
        slices.iter().enumerate().try_for_each(|(number, slice)| {
            let part = if slices.len() > 1 { format!("_slice_{number}") } else { String::new() };
            self.staging.write(&format!("{stem}{part}{ending}"), |file| write(slice, &self.progress, &file))
        })
    }

    pub fn database(&self, name: &str, tables: &[Table], strings: &Strings) -> Result<(), Error> {
        self.staging.write(name, |file| database::write(tables, strings, &self.progress, file))
    }
}
