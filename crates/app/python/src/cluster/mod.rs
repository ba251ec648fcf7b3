//! The native half of `npuprof.ray`. Python decides which node does what.

pub mod driver;
pub mod node;

use std::path::{self, PathBuf};

use npuprof::ray::Request;
use npuprof_export::compat::Compat;
use pyo3::prelude::*;

use crate::{failure, invalid};

/// A [`Request`] as a dictionary that Ray can send.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Order {
    root: PathBuf,
    out: Option<PathBuf>,
    database_only: Option<bool>,
    memory: Option<u64>,
    force: bool,
    compat: Option<String>,
    /// As JSON.
    question: String,
}

impl Order {
    /// Nodes have neither the driver's working directory nor its environment.
    fn new(Request { root, out, database_only, memory, force, question }: Request) -> PyResult<Self> {
        let order = Self {
            root: path::absolute(root)?,
            out: out.map(path::absolute).transpose()?,
            database_only,
            memory,
            force,
            compat: std::env::var(Compat::VARIABLE).ok().filter(|release| !release.is_empty()),
            question: serde_json::to_string(&question).map_err(failure)?,
        };
        order.compat()?;
        Ok(order)
    }

    fn compat(&self) -> PyResult<Option<Compat>> {
        self.compat.as_deref().map(str::parse).transpose().map_err(|remedy| invalid(Compat::VARIABLE, remedy))
    }
}
