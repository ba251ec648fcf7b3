//! The program to run, with its arguments and the variables that it gets on top of the launcher's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};

use crate::error::{LaunchError, Result, warn};
use crate::options::Options;

pub struct Application {
    /// As typed, the program's name first.
    pub words: Vec<OsString>,
    pub program: PathBuf,
    /// The folder of a binary named in `--application`, which is then the default output folder.
    pub home: Option<PathBuf>,
    pub environment: BTreeMap<OsString, OsString>,
}

impl Application {
    pub fn from_options(options: &Options) -> Result<Option<Self>> {
        let quoted = options.app.application.as_deref();
        let words: Vec<OsString> = match quoted {
            Some(text) => text.split_whitespace().map(Into::into).collect(),
            None => options.command.clone(),
        };
        let Some(name) = words.first().map(PathBuf::from) else { return Ok(None) };
        if let (Some(_), Some(other)) = (quoted, options.command.first()) {
            warn(format!("`{}` is ignored, because --application names the program", other.display()));
        }
        let environment = variables(options.app.environment.as_deref().unwrap_or(""));
        let mut app = Self { words, program: name.clone(), home: None, environment };

        // No shell has seen the inside of --application, where msprof expands `~/` and needs no `./`.
        if let (Some(_), Ok(rest), Some(home)) = (quoted, name.strip_prefix("~"), std::env::home_dir()) {
            app.program = home.join(rest);
        }
        if quoted.is_some() && !is_interpreter(&name) && app.program.is_file() {
            app.program = Path::new(".").join(&app.program);
            app.home = app.program.parent().and_then(|folder| folder.canonicalize().ok());
        }
        app.program = app.find_program().map_err(|(cause, remedy)| {
            LaunchError::usage(format!("cannot run `{}`: {cause}", name.display()), remedy)
        })?;
        Ok(Some(app))
    }

    /// Looked up before anything is created, so that a mistyped command leaves nothing behind.
    fn find_program(&self) -> std::result::Result<PathBuf, (&'static str, &'static str)> {
        let runs = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        let program = &self.program;
        if !program.as_os_str().as_bytes().contains(&b'/') {
            let search = self.variable("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
            let mut candidates = std::env::split_paths(&search).map(|folder| Path::new(".").join(folder).join(program));
            return candidates.find(|path| runs(path)).ok_or(match program.exists() {
                true => ("it is not on PATH", "put ./ before a program in the working directory"),
                false => ("it is neither a program on PATH nor a command of npuprof", "see `npuprof --help`"),
            });
        }
        match program.metadata() {
            Err(_) => Err(("no such file", "check the path")),
            Ok(file) if file.is_dir() => Err(("it is a folder", "to read captures, use `npuprof export DIR`")),
            Ok(_) if runs(program) => Ok(program.clone()),
            Ok(_) => Err(("it is not executable", "use `chmod +x`, or name its interpreter first")),
        }
    }

    pub fn name(&self) -> String {
        self.program.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The value that the application would see.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.environment.get(OsStr::new(name)).cloned().or_else(|| std::env::var_os(name))
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.into(), value.into());
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some((name, arguments)) = self.words.split_first() {
            command.arg0(name).args(arguments);
        }
        command.envs(&self.environment);
        command
    }
}

fn is_interpreter(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    matches!(&*name, "bash" | "sh" | "pmupload") || name.starts_with("python")
}

fn variables(list: &str) -> BTreeMap<OsString, OsString> {
    let mut variables = BTreeMap::new();
    for item in list.split(';').map(str::trim_start).filter(|item| !item.is_empty()) {
        match item.split_once('=').filter(|(name, _)| !name.is_empty()) {
            Some((name, value)) => drop(variables.insert(name.into(), value.into())),
            None => warn(format!("`{item}` in --environment is ignored, because it is not NAME=VALUE")),
        }
    }
    variables
}
