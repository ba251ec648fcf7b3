//! An exported database with its dictionary. Most columns of text hold ids into `STRING_IDS`.

use npuprof_model::{Strings, Sym};
use rustc_hash::FxHashMap;

use crate::sqlite::{Database, Value};

pub struct Export<'a> {
    pub database: Database<'a>,
    pub strings: Strings,
    /// The device of a row that names none, as in schema 1.0.
    pub first_device: u16,
    texts: FxHashMap<i64, Sym>,
}

impl<'a> Export<'a> {
    pub fn new(database: Database<'a>, strings: Strings) -> Self {
        let entry = |&[id, text]: &[Value; 2]| Some((id.integer()?, strings.intern(&text.text())));
        let texts = database.all("STRING_IDS", ["id", "value"], entry).into_iter().collect();
        let devices = database.all("NPU_INFO", ["id"], |&[id]| id.device());
        Self { database, strings, first_device: devices.first().copied().unwrap_or(0), texts }
    }

    /// The string that a value stands for, or `N/A`.
    #[inline]
    pub fn sym(&self, value: Value) -> Sym {
        match value {
            Value::Text(_) => self.strings.intern(&value.text()),
            _ => value.integer().and_then(|id| self.texts.get(&id)).copied().unwrap_or(Sym::NA),
        }
    }

    /// As [`Self::sym`], but `None` where nothing was recorded.
    #[inline]
    pub fn recorded(&self, value: Value) -> Option<Sym> {
        Some(self.sym(value)).filter(|&sym| sym != Sym::NA && sym != Sym::EMPTY)
    }

    pub fn text(&self, value: Value) -> &str {
        &self.strings[self.sym(value)]
    }

    /// `None` if the row names a device that cannot be.
    #[inline]
    pub fn device(&self, value: Value) -> Option<u16> {
        if value == Value::Null { Some(self.first_device) } else { value.device() }
    }

    /// Each string with its id.
    pub fn dictionary(&self) -> impl Iterator<Item = (i64, &str)> {
        self.texts.iter().map(|(&id, &sym)| (id, &self.strings[sym]))
    }

    pub fn enumeration(&self, table: &str) -> Enumeration {
        let entry = |&[id, name]: &[Value; 2]| Some((id.integer()?, name.text().into_owned()));
        Enumeration(self.database.all(table, ["id", "name"], entry).into_iter().collect())
    }
}

/// A table such as `ENUM_API_TYPE`.
pub struct Enumeration(FxHashMap<i64, String>);

impl Enumeration {
    /// Empty for a number that it lacks.
    #[inline]
    pub fn name(&self, number: Option<i64>) -> &str {
        number.and_then(|number| self.0.get(&number)).map_or("", String::as_str)
    }
}
