//! One read-only query over the views of many ranks.

mod functions;
mod insert;
mod quotes;

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use npuprof_model::{Needs, Trace};
use npuprof_sink::Value;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use serde_json::Value as Json;

use self::insert::insert;
use crate::text::Records;
use crate::views::{VIEWS, View};

/// What does not fit in the cache goes to a temporary file, which is gone when the process ends.
const SETUP: &str = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;";
/// Each rank has a range of rowids, so the rows' order does not depend on which rank was loaded first.
const ROWID_BITS: u32 = 40;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The columns' names, and the rows.
type Answer = (Vec<String>, Vec<Vec<Json>>);

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    /// The fault is in the text of the query.
    #[error("{cause}\n  help: {remedy}")]
    Query { cause: String, remedy: String },
    #[error("the query failed: {0}")]
    Run(rusqlite::Error),
    #[error(
        "cannot hold the views: {0}\n  help: set TMPDIR to a folder with more room, or give fewer ranks with --rank"
    )]
    Fill(rusqlite::Error),
    #[error("cannot write the result: {0}")]
    Write(#[from] io::Error),
}

pub struct Database {
    connection: Mutex<Connection>,
    query: String,
}

impl Database {
    /// Checks a query against the empty views, so that a mistake shows before anything is loaded.
    pub fn new(query: &str) -> Result<Self, SqlError> {
        let create = |view: &View| {
            let columns =
                view.declaration().columns.into_iter().map(|column| format!("{} {}", column.name, column.kind.sql()));
            format!("CREATE TABLE {} ({});", view.name, columns.collect::<Vec<_>>().join(", "))
        };
        let connection = Connection::open("").map_err(SqlError::Fill)?;
        connection
            .execute_batch(&(SETUP.to_owned() + &VIEWS.iter().map(create).collect::<String>()))
            .map_err(SqlError::Fill)?;
        functions::register(&connection).map_err(SqlError::Fill)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false).map_err(SqlError::Fill)?;
        let database = Self { query: quotes::with_values_requoted(&connection, query), connection: connection.into() };
        database.check()?;
        Ok(database)
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The connection, through which nothing can be changed from now on.
    fn read_only(&self) -> Result<MutexGuard<'_, Connection>, SqlError> {
        let connection = self.connection();
        connection.execute_batch("PRAGMA query_only = ON").map_err(SqlError::Run)?;
        Ok(connection)
    }

    fn check(&self) -> Result<(), SqlError> {
        let connection = self.connection();
        let only_reads = "give one SELECT statement; `npuprof sql` changes nothing".into();
        match connection.prepare(&self.query) {
            Ok(statement) if statement.readonly() && statement.column_count() > 0 => Ok(()),
            Ok(_) => Err(SqlError::Query {
                cause: "the query is not read-only, or gives no rows".into(),
                remedy: only_reads,
            }),
            Err(rusqlite::Error::MultipleStatement) => {
                Err(SqlError::Query { cause: "the query has several statements".into(), remedy: only_reads })
            }
            Err(error) => {
                let named: Vec<_> = self.views().collect();
                let views = if named.is_empty() { VIEWS.iter().collect() } else { named };
                let cause =
                    if let rusqlite::Error::SqlInputError { msg, .. } = error { msg } else { error.to_string() };
                let lines: String = views.iter().map(|view| format!("\n    {}", view.outline())).collect();
                Err(SqlError::Query { cause, remedy: format!("write SQLite's SQL; there are these columns{lines}") })
            }
        }
    }

    /// Those whose name is in the query. No other needs to be filled.
    fn views(&self) -> impl Iterator<Item = &'static View> {
        let query = self.query.to_ascii_lowercase();
        VIEWS.iter().filter(move |view| query.contains(view.name))
    }

    /// What traces must be loaded with for this query.
    pub fn needs(&self) -> Needs {
        let any = |is_needed: fn(Needs) -> bool| self.views().any(|view| is_needed(view.needs));
        Needs { memory: any(|needs| needs.memory), all_counters: any(|needs| needs.all_counters), series: false }
    }

    pub fn add(&self, trace: &Trace) -> Result<(), SqlError> {
        let tables: Vec<_> = self.views().map(|view| view.table(trace)).collect();
        let mut connection = self.connection();
        let mut fill = || {
            let transaction = connection.transaction()?;
            for table in &tables {
                insert(&transaction, table, &trace.strings, i64::from(trace.id.capture) << ROWID_BITS)?;
            }
            transaction.commit()
        };
        fill().map_err(SqlError::Fill)
    }

    /// Runs the query for at most `most` rows. `text` may shorten a text.
    ///
    /// A query may never end, so another thread stops it once `must_stop` says so.
    pub fn first_rows(
        self,
        most: usize,
        text: fn(&str) -> String,
        must_stop: impl Fn() -> bool + Send,
    ) -> Result<Answer, SqlError> {
        let (query, (running, ended)) = (self.connection().get_interrupt_handle(), mpsc::channel::<()>());
        let watch = move || {
            while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if must_stop() {
                    query.interrupt();
                }
            }
        };
        std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, watch).ok();
            let _running = running;
            self.collect_rows(most, text)
        })
    }

    fn collect_rows(&self, most: usize, text: fn(&str) -> String) -> Result<Answer, SqlError> {
        let connection = self.read_only()?;
        let mut statement = connection.prepare(&self.query).map_err(SqlError::Run)?;
        let columns: Vec<_> = statement.column_names().into_iter().map(String::from).collect();
        let cell = |value: ValueRef| match value {
            ValueRef::Null => Json::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => text(&String::from_utf8_lossy(bytes)).into(),
        };
        let rows =
            statement.query_map([], |row| (0..columns.len()).map(|place| row.get_ref(place).map(cell)).collect());
        let rows = rows.and_then(|rows| rows.take(most).collect()).map_err(SqlError::Run)?;
        Ok((columns, rows))
    }

    /// Runs the query.
    pub fn answer(self, mut records: Records) -> Result<(), SqlError> {
        let connection = self.read_only()?;
        let mut statement = connection.prepare(&self.query).map_err(SqlError::Run)?;
        let columns = statement.column_count();
        records.begin(&statement.column_names())?;
        let mut rows = statement.query([]).map_err(SqlError::Run)?;
        while let Some(row) = rows.next().map_err(SqlError::Run)? {
            for column in 0..columns {
                match row.get_ref(column).map_err(SqlError::Run)? {
                    ValueRef::Null => records.cell(Value::Null),
                    ValueRef::Integer(number) => records.cell(Value::Int(number)),
                    ValueRef::Real(number) => records.cell(Value::Real(number)),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                        records.cell(Value::Text(&String::from_utf8_lossy(bytes)))
                    }
                }
            }
            records.end_row()?;
        }
        Ok(records.finish()?)
    }
}
