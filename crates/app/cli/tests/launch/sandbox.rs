//! A folder to run `npuprof` in, with an environment of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Exported, Ran, project, read_json};

pub const NPUPROF: &str = env!("CARGO_BIN_EXE_npuprof");
const BUILT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/launch");

pub fn fixture(name: &str) -> PathBuf {
    project("crates/app/cli/tests/launch").join(name)
}

/// Compiles `source` once per run of the tests.
fn compile(source: &Path, name: &str, flags: &[&str]) -> String {
    static DONE: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let (mut done, output) = (DONE.lock().unwrap(), format!("{BUILT}/{name}"));
    if !done.contains(&output) {
        fs::create_dir_all(BUILT).unwrap();
        let mut cc = Command::new("cc");
        cc.arg(source).arg("-I").arg(project("include")).args(["-o", &output, "-pthread", "-ldl"]).args(flags);
        assert!(cc.status().unwrap().success(), "{}", source.display());
        done.push(output.clone());
    }
    output
}

/// The path of the program that `NAME.c` in this folder compiles to.
pub fn program(name: &str) -> String {
    compile(&fixture(&format!("{name}.c")), name, &[])
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    environment: BTreeMap<String, OsString>,
}

impl Sandbox {
    pub fn new() -> Self {
        // Not in /tmp, which may be in memory and then counts no disk traffic.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let sandbox = Self { folder, environment: BTreeMap::new() };
        sandbox.env("PATH", std::env::var_os("PATH").unwrap()).env("XDG_CACHE_HOME", format!("{BUILT}/cache"))
    }

    /// A machine with two devices of the chip.
    pub fn with_chip(chip: u32) -> Self {
        compile(&project("examples/standin/driver.c"), "libascend_hal.so", &["-shared", "-fPIC"]);
        Self::new().env("LD_LIBRARY_PATH", BUILT).env("MOCK_CHIP", chip.to_string()).env("MOCK_DEVICES", "2")
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn json(&self, name: &str) -> Value {
        read_json(&self.path(name))
    }

    /// The sorted names in a folder that begin with `prefix`.
    pub fn list(&self, folder: &str, prefix: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name.starts_with(prefix));
        names.sort();
        names
    }

    /// The name of the one capture in the sandbox's own folder.
    #[track_caller]
    pub fn capture(&self) -> String {
        let [capture] = self.list("", "PROF_").try_into().unwrap();
        capture
    }

    pub fn exported(&self) -> Exported {
        Exported(self.path(&self.capture()))
    }

    /// The first slice of one of that capture's host streams.
    #[track_caller]
    pub fn host_data(&self, stream: &str) -> String {
        self.read(&format!("{}/host/data/{stream}.slice_0", self.capture()))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = crate::default_signals::command(program);
        command.current_dir(self.folder.path()).env_clear().envs(&self.environment).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running(self.command(NPUPROF).args(args).spawn().unwrap())
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.spawn(args).finish()
    }

    /// `line` is split at spaces.
    pub fn run_line(&self, line: &str) -> Ran {
        self.run(&line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn dry_run(&self, line: &str) -> Value {
        self.run_line(&format!("--dry-run {line}")).exits(0).json()
    }
}

pub struct Running(pub Child);

impl Running {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn send(&mut self, input: &str) {
        self.0.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    }

    pub fn finish(self) -> Ran {
        let output = self.0.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in the stdout:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in the stderr:\n{}", self.stderr);
        self
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status().unwrap().success());
}
