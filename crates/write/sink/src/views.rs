//! Everything that an export can write, gathered from the sources.

use npuprof_base::intervals::Interval;
use rayon::prelude::*;

use crate::{Lane, Table};

/// The kinds of output that were asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    pub summaries: bool,
    pub timeline: bool,
    pub database: bool,
}

impl Wanted {
    pub const ALL: Self = Self { summaries: true, timeline: true, database: true };
}

/// A view is built only if its kind is wanted. Tables of one name and equal columns become one table.
pub struct Views<'a> {
    pub wanted: Wanted,
    pub summaries: Vec<Table<'a>>,
    pub lanes: Vec<Lane<'a>>,
    pub database: Vec<Table<'a>>,
}

impl<'a> Views<'a> {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, summaries: Vec::new(), lanes: Vec::new(), database: Vec::new() }
    }

    /// The views that `add` gives for each source, in the order of the sources. They are built in parallel.
    pub fn gather<S: Sync>(wanted: Wanted, sources: &[S], add: impl Fn(&S, &mut Self) + Sync) -> Self {
        let of_source = |source| {
            let mut views = Self::new(wanted);
            add(source, &mut views);
            views
        };
        let (mut all, each): (_, Vec<_>) =
            (Self::new(wanted), sources.par_iter().with_max_len(1).map(of_source).collect());
        each.into_iter().for_each(|views| all.append(views));
        all
    }

    /// A CSV or JSON file.
    pub fn summary(&mut self, build: impl FnOnce() -> Table<'a>) {
        if self.wanted.summaries {
            merge(&mut self.summaries, build());
        }
    }

    pub fn lane(&mut self, build: impl FnOnce() -> Lane<'a>) {
        if self.wanted.timeline {
            self.lanes.extend(Some(build()).filter(|lane| !lane.is_empty()));
        }
    }

    /// A table of the database.
    pub fn table(&mut self, build: impl FnOnce() -> Table<'a>) {
        if self.wanted.database {
            merge(&mut self.database, build());
        }
    }

    /// Keeps the part of the timeline that reaches into `window`.
    pub fn cut(&mut self, window: Interval) {
        self.lanes.iter_mut().for_each(|lane| lane.cut(window));
    }

    pub fn append(&mut self, other: Self) {
        other.summaries.into_iter().for_each(|table| merge(&mut self.summaries, table));
        self.lanes.extend(other.lanes);
        other.database.into_iter().for_each(|table| merge(&mut self.database, table));
    }
}

/// A table whose columns differ from its namesake's, as when devices counted different events, gets a number.
fn merge<'a>(tables: &mut Vec<Table<'a>>, mut table: Table<'a>) {
    let (name, mut number) = (table.name.clone(), 1);
    while let Some(namesake) = tables.iter_mut().find(|other| other.name == table.name) {
        if namesake.columns == table.columns {
            return namesake.parts.append(&mut table.parts);
        }
        number += 1;
        table.name = format!("{name}_{number}");
    }
    tables.push(table);
}
