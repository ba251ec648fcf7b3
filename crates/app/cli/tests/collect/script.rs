//! Runs `programs/script.cpp`, which makes the calls that it is given.

use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Sandbox, program, text};

pub const SET_DEVICE: &str = "MsprofNotifySetDevice|0|1";
pub const WORK: &str = "(work)";

pub struct Call {
    pub result: i64,
    /// What the driver, the modules and the runtime saw during it.
    pub effects: Vec<Value>,
}

pub struct Transcript {
    pub calls: Vec<Call>,
    pub effects_at_exit: Vec<Value>,
    pub stderr: String,
}

impl Transcript {
    pub fn results(&self) -> Vec<i64> {
        self.calls.iter().map(|call| call.result).collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!((self.results(), self.stderr.as_str()), (vec![0; self.calls.len()], ""));
    }

    pub fn effects(&self) -> impl Iterator<Item = &Value> {
        self.calls.iter().flat_map(|call| &call.effects).chain(&self.effects_at_exit)
    }

    /// The `field` of each effect that has it.
    pub fn each(&self, field: &str) -> Vec<&Value> {
        self.effects().filter_map(|effect| effect.get(field)).collect()
    }
}

impl Sandbox {
    pub fn with_script() -> Self {
        let sandbox = Self::with_npu();
        sandbox.compile(&program("script.cpp"), "script", &["-lmsprofiler", "-lprofapi", "-lascend_hal", "-lruntime"]);
        sandbox
    }

    #[track_caller]
    pub fn script(&self, environment: &[(&str, &str)], calls: &[&str]) -> Transcript {
        self.transcribe(self.command(self.path("script")).envs(environment.iter().copied()).args(calls))
    }

    /// Clears what earlier runs left. A command that goes to several modules in a row becomes one effect.
    #[track_caller]
    pub fn transcribe(&self, command: &mut Command) -> Transcript {
        self.clear();
        let output = command.output().unwrap();
        let stderr = text(&output.stderr);
        // A launcher goes on to export the script's bytes, which mean nothing.
        assert!(matches!(output.status.code(), Some(0 | 1 | 3)), "{}: {stderr}", output.status);
        let (mut calls, mut effects) = (Vec::new(), Vec::<Value>::new());
        for mut line in self.log() {
            if let Some(result) = line["result"].as_i64() {
                calls.push(Call { result, effects: std::mem::take(&mut effects) });
                continue;
            }
            let modules = line.as_object_mut().unwrap().remove("callback");
            let is_same = |last: &&mut Value| line.as_object().unwrap().iter().all(|(key, value)| last[key] == *value);
            match (modules, effects.last_mut().filter(is_same)) {
                (Some(modules), Some(last)) => last["callback"].as_array_mut().unwrap().push(modules[0].clone()),
                (Some(modules), None) => {
                    line["callback"] = modules;
                    effects.push(line);
                }
                (None, _) => effects.push(line),
            }
        }
        Transcript { calls, effects_at_exit: effects, stderr }
    }
}
