//! The flat JSON object that describes a collection: `PROFILER_SAMPLECONFIG`, and `sample.json` in a capture.
//!
//! The command line, GE's options, `acl.json` and the `aclprof*` calls all end up here, through the same checks.

mod defaults;
mod derive;
mod events;
mod options;

use serde_json::{Map, Value};

pub use events::parse_events;
pub use options::Rate;

/// The variable through which the launcher hands a configuration to the application.
pub const ENVIRONMENT_VARIABLE: &str = "PROFILER_SAMPLECONFIG";

#[derive(Clone, Debug, PartialEq)]
pub struct Config(Map<String, Value>);

impl Default for Config {
    fn default() -> Self {
        Self(defaults::defaults())
    }
}

impl Config {
    /// Reads an object. Keys that it lacks keep their defaults.
    pub fn from_json(text: &str) -> Result<Self, String> {
        let given: Map<String, Value> =
            serde_json::from_str(text).map_err(|error| format!("not a JSON object: {error}"))?;
        let mut config = Self::default();
        config.0.extend(given);
        Ok(config)
    }

    pub fn to_json(&self) -> String {
        self.to_json_without(&[])
    }

    pub fn to_json_without(&self, keys: &[&str]) -> String {
        let mut object = self.0.clone();
        object.retain(|key, _| !keys.contains(&key.as_str()));
        Value::Object(object).to_string()
    }

    /// The key's text, or "" if it holds none.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).and_then(Value::as_str).unwrap_or("")
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.text(key) == "on"
    }

    /// The key's number, or 0 if it holds none.
    pub fn number(&self, key: &str) -> i64 {
        self.0.get(key).and_then(Value::as_i64).unwrap_or(0)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn set_all(&mut self, keys: &[&str], value: impl Into<Value>) {
        let value = value.into();
        keys.iter().for_each(|key| self.set(key, value.clone()));
    }

    /// The storage limit in bytes, if there is one.
    pub fn storage_limit(&self) -> Option<u64> {
        options::storage_megabytes(self.text("storageLimit")).map(|megabytes| megabytes << 20)
    }
}
