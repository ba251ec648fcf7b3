//! A folder with npuprof's libraries installed, in which a test compiles and runs programs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::project;

pub struct Sandbox(TempDir);

pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/collect/programs").join(name)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}{}",
        output.status,
        text(&output.stdout),
        text(&output.stderr)
    );
    output
}

/// The entries of a folder by name; none if it is absent.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        fs::create_dir(sandbox.path("out")).unwrap();
        fs::create_dir(sandbox.path("lib")).unwrap();
        succeed(sandbox.npuprof().args(["install", "prefix"]));
        sandbox
    }

    /// With the mock driver, and a runtime that logs markers on a stream.
    pub fn with_npu() -> Self {
        let sandbox = Self::new();
        sandbox.compile(&project("examples/standin/driver.c"), "lib/libascend_hal.so", &["-shared", "-fPIC"]);
        sandbox.compile(&program("runtime.c"), "lib/libruntime.so", &["-shared", "-fPIC"]);
        sandbox
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn compile(&self, source: &Path, output: &str, flags: &[&str]) {
        let mut compiler = self.command(if source.extension().unwrap() == "cpp" { "c++" } else { "cc" });
        compiler.args(["-Wall", "-Werror", "-pthread", "-Iprefix/include", "-Llib", "-Lprefix/lib/npuprof", "-I"]);
        compiler.arg(project("examples/standin")).arg(source).args(["-o", output, "-Wl,--no-as-needed"]);
        succeed(compiler.args(flags).arg("-ldl"));
    }

    /// Nothing is inherited but `PATH`, so a driver is found only if it is the mock.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let libraries = std::env::join_paths(["lib", "prefix/lib/npuprof"].map(|folder| self.path(folder))).unwrap();
        command.current_dir(self.0.path()).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("LD_LIBRARY_PATH", libraries).env("XDG_CACHE_HOME", self.path("cache"));
        command.env("MOCK_LOG", self.path("mock.log"));
        command
    }

    pub fn npuprof(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_npuprof"))
    }

    pub fn captures(&self) -> Vec<PathBuf> {
        entries(&self.path("out")).into_iter().filter(|path| name(path).starts_with("PROF_")).collect()
    }

    #[track_caller]
    pub fn capture(&self) -> PathBuf {
        let [capture] = self.captures().try_into().expect("there should be one capture");
        capture
    }

    /// Removes the captures, for another run.
    pub fn clear(&self) {
        self.captures().iter().for_each(|capture| fs::remove_dir_all(capture).unwrap());
        let _ = fs::remove_file(self.path("mock.log"));
    }

    pub fn log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.path("mock.log")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
