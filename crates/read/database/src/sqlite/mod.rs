//! Reads whole tables straight from the pages of a SQLite file, as "Database File Format" on sqlite.org describes them.
//!
//! SQLite reads a table on one core, and is slower for each row; `docs/performance.md` has the figures. This reader
//! also takes no lock, writes no file beside the database, and gives the rows of a file that is cut or damaged.

mod pages;
mod record;
mod schema;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::io;
use std::path::Path;

use npuprof_base::units::agreeing;
use npuprof_base::{Code, Health, parallel};
use rustc_hash::FxHashMap;

use self::pages::Pages;
pub use self::pages::Storage;
pub use self::record::Value;
use self::schema::{Table, plain};

const DAMAGED: Code = Code::loss("damaged-database", "the rows on all other pages were used; copy or export it again");
const BAD_ROWS: Code = Code::loss("bad-database-rows", "all other rows were used; export the file again");

/// A core reads this many bytes of a table at a time.
const CHUNK_SIZE: usize = 256 << 10;
const MAX_BATCH: usize = 32;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub struct Database<'a> {
    pub path: &'a Path,
    pub health: &'a Health,
    pages: Pages<'a>,
    tables: FxHashMap<String, Table>,
}

/// What came of some leaves.
struct Chunk<T> {
    items: Vec<T>,
    rows: u64,
    lost_pages: u64,
}

impl<'a> Database<'a> {
    /// `None` if the file is no SQLite database.
    pub fn open(storage: Storage<'a>, path: &'a Path, health: &'a Health) -> io::Result<Option<Self>> {
        let Some(pages) = Pages::open(storage)? else { return Ok(None) };
        if pages.count < pages.stated_count {
            let cause = format!("the file ends early, after {} of its {} pages", pages.count, pages.stated_count);
            health.find(&DAMAGED, path, cause);
        }
        let schema = Table::parse(1, "(type, name, tbl_name, rootpage, sql)");
        let tables = schema.into_iter().map(|table| (plain("sqlite_schema"), table)).collect();
        let mut database = Self { path, health, pages, tables };
        let found = database.all("sqlite_schema", ["type", "name", "rootpage", "sql"], |&[kind, name, root, sql]| {
            let root = root.id().filter(|_| kind.text() == "table")?;
            Some((plain(&name.text()), Table::parse(root, &sql.text())?))
        });
        database.tables = found.into_iter().collect();
        Ok(Some(database))
    }

    pub fn is_cut(&self) -> bool {
        self.pages.count < self.pages.stated_count
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.contains_key(&plain(table))
    }

    /// What `make` makes of each row of a table, in order. A table that is missing has no rows.
    pub fn all<const N: usize, T: Send>(
        &self,
        table: &str,
        columns: [&str; N],
        make: impl Fn(&[Value; N]) -> Option<T> + Sync,
    ) -> Vec<T> {
        let mut all = Vec::new();
        self.scan(table, columns, make, |item| all.push(item));
        all
    }

    /// As [`Self::scan`], for a table of events. A row of which nothing can be made is a loss.
    pub fn events<const N: usize, T: Send>(
        &self,
        table: &str,
        columns: [&str; N],
        make: impl Fn(&[Value; N]) -> Option<T> + Sync,
        take: impl FnMut(T) + Send,
    ) {
        if let unused @ 1.. = self.scan(table, columns, make, take) {
            let cause = format!("{table} has {} with no valid time or device", agreeing(unused, "row", "rows"));
            self.health.find(&BAD_ROWS, self.path, cause);
        }
    }

    /// Calls `make` with some columns of each row on all cores, and `take` with the results in order. Returns the
    /// number of rows of which nothing was made.
    pub fn scan<const N: usize, T: Send>(
        &self,
        name: &str,
        columns: [&str; N],
        make: impl Fn(&[Value; N]) -> Option<T> + Sync,
        mut take: impl FnMut(T) + Send,
    ) -> u64 {
        let Some(table) = self.tables.get(&plain(name)) else { return 0 };
        let mut slots = vec![None; table.columns.len()];
        for (place, slot) in columns.into_iter().zip(0..).filter_map(|(names, slot)| Some((table.column(names)?, slot)))
        {
            slots[place] = Some(slot);
        }
        let id_slot = table.id_column.and_then(|place| slots[place].take());
        while slots.pop_if(|slot| slot.is_none()).is_some() {}
        let read = |leaves: &[u32]| {
            self.read_leaves(leaves, |id, record| {
                let mut row = [Value::Null; N];
                record::decode(record, &slots, &mut row)?;
                if let Some(slot) = id_slot {
                    row[usize::from(slot)] = Value::Integer(id);
                }
                Some(make(&row))
            })
        };

        let (leaves, mut lost_pages) = self.pages.leaves(table.root);
        let chunk_size = CHUNK_SIZE / self.pages.size;
        let batches = leaves.chunks(chunk_size * (4 * rayon::current_num_threads()).min(MAX_BATCH));
        let (mut done, mut rows, mut used) = (Vec::<Chunk<T>>::new(), 0, 0);
        for batch in batches.chain([&[][..]]) {
            let mut earlier = std::mem::take(&mut done);
            let mut hand_over = || {
                for chunk in earlier.drain(..) {
                    (rows, used) = (rows + chunk.rows, used + chunk.items.len() as u64);
                    lost_pages += chunk.lost_pages;
                    chunk.items.into_iter().for_each(&mut take);
                }
            };
            parallel::join(&mut hand_over, &mut || done = parallel::map_parts(batch.chunks(chunk_size), read));
        }
        if lost_pages > 0 {
            let cause =
                format!("{name} has {} missing or damaged", agreeing(lost_pages, "page that is", "pages that are"));
            self.health.find(&DAMAGED, self.path, cause);
        }
        self.health.read(self.path, "", name, (leaves.len() * self.pages.size) as u64, rows);
        rows - used
    }

    /// `make` gives `None` for a damaged record, and `Some(None)` for a row that is not wanted.
    #[inline]
    fn read_leaves<T>(&self, leaves: &[u32], make: impl Fn(i64, &[u8]) -> Option<Option<T>>) -> Chunk<T> {
        let mut chunk = Chunk { items: Vec::new(), rows: 0, lost_pages: 0 };
        let mut buffer = BUFFER.take();
        for run in leaves.chunk_by(|&a, &b| a.wrapping_add(1) == b) {
            let length = run.len() * self.pages.size;
            if buffer.len() < length {
                buffer = vec![0; length];
            }
            if self.pages.read(run[0], &mut buffer[..length]).is_none() {
                chunk.lost_pages += run.len() as u64;
                continue;
            }
            for (page, &number) in buffer.chunks(self.pages.size).zip(run) {
                let is_whole = self.pages.rows(page, number, |id, record| {
                    if let Some(item) = make(id, record)? {
                        chunk.items.push(item);
                    }
                    chunk.rows += 1;
                    Some(())
                });
                chunk.lost_pages += u64::from(is_whole.is_none());
            }
        }
        BUFFER.set(buffer);
        chunk
    }
}
