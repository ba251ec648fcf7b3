//! Finds the other tools that are installed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

/// Takes the arguments of `npuprof torch DIR --type TYPE`.
const ANALYSE: &str = "import sys; from torch_npu.profiler.profiler import analyse; \
                       analyse(sys.argv[2], export_type=sys.argv[4])";

/// The vendor's tool that does the same work as one of our commands.
#[derive(Clone, Copy, Debug)]
pub enum Vendor {
    Msprof,
    TorchNpu,
}

pub struct Peers {
    given: Option<Vec<OsString>>,
    /// One or more.
    pub pythons: Vec<PathBuf>,
}

impl Vendor {
    pub fn needs(self) -> &'static str {
        match self {
            Self::Msprof => "CANN's msprof in PATH",
            Self::TorchNpu => "CANN's msprof in PATH, and a --python that has torch_npu",
        }
    }
}

impl Peers {
    pub fn new(given: Option<&str>, pythons: Vec<PathBuf>) -> Result<Self> {
        let words = |command| {
            let words = shlex::split(command).filter(|words| !words.is_empty());
            anyhow::Ok(words.context("--peer is empty or has an open quote")?.into_iter().map(Into::into).collect())
        };
        Ok(Self { given: given.map(words).transpose()?, pythons })
    }

    /// The command that takes our arguments.
    pub fn vendor(&self, vendor: Vendor) -> Option<Vec<OsString>> {
        self.given.clone().or_else(|| match vendor {
            Vendor::Msprof => Some(vec![cann_msprof()?.into()]),
            Vendor::TorchNpu => cann_msprof().and_then(|_| self.torch_npu()),
        })
    }

    pub fn torch_npu(&self) -> Option<Vec<OsString>> {
        Some(vec![self.python_with("torch_npu")?.into(), "-c".into(), ANALYSE.into()])
    }

    pub fn python_with(&self, module: &str) -> Option<&Path> {
        // A mere folder of that name is found too, but has no origin.
        let program = format!("from importlib.util import find_spec; exit(not find_spec('{module}').origin)");
        let has_it = |python: &&PathBuf| {
            Command::new(python).args(["-c", &program]).output().is_ok_and(|done| done.status.success())
        };
        self.pythons.iter().find(has_it).map(PathBuf::as_path)
    }

    /// A command beside one of the Pythons, or in PATH.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let mut beside = self.pythons.iter().map(|python| python.with_file_name(name));
        beside.find(|path| path.is_file()).or_else(|| in_path(name))
    }
}

fn in_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The `msprof` in PATH, unless that is npuprof under this name.
pub fn cann_msprof() -> Option<PathBuf> {
    in_path("msprof").filter(|path| fs::read(path).is_ok_and(|bytes| !bytes.windows(7).any(|word| word == b"npuprof")))
}
