//! `--mstx-domain-include` and `--mstx-domain-exclude`.

use crate::config::Config;

pub(super) const KEYS: [&str; 2] = ["mstxDomainInclude", "mstxDomainExclude"];

/// Which domains to record. The default keeps all.
#[derive(Debug, Default)]
pub struct DomainFilter {
    includes: bool,
    names: Vec<String>,
}

impl DomainFilter {
    pub fn new(config: &Config) -> Self {
        let [include, exclude] = KEYS.map(|key| config.text(key));
        let list = if include.is_empty() { exclude } else { include };
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect();
        Self { includes: !include.is_empty(), names }
    }

    pub fn keeps(&self, domain: &[u8]) -> bool {
        self.names.iter().any(|name| name.as_bytes() == domain) == self.includes
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }
}
