//! What every source declares, and how it gets its turn.

use npuprof_core::{Reader, Site};
use npuprof_sink::{Views, Wanted};

use crate::origin::Origin;

/// The error says why the data gave no output.
pub type Outcome = Result<(), &'static str>;

pub const NO_SAMPLES: &str = "its data has no usable sample";

pub enum Streams {
    /// Any of these, by the name that is left without prefixes and suffixes.
    Named(&'static [&'static str]),
}

pub struct Source {
    /// What the health report calls its outputs.
    pub output: &'static str,
    pub streams: Streams,
    /// The keys of `sample.json` that switch it on in a device's folder and in the host's.
    pub switches: Switches,
    /// Called for each folder that has its streams.
    pub add: for<'a> fn(Origin<'a>, &mut Views<'a>) -> Outcome,
}

pub enum Switches {
    Device(&'static str),
    Host(&'static str),
}

impl Source {
    pub fn views<'a>(&self, reader: &'a Reader, wanted: Wanted) -> Views<'a> {
        let (mut views, mut reasons, mut has_output) = (Views::new(wanted), Vec::new(), false);
        for site in reader.session.sites() {
            let folder = &site.folder.name;
            if self.has_data(site) {
                match (self.add)(Origin { reader, site }, &mut views) {
                    Ok(()) => has_output = true,
                    Err(reason) => reasons.push((folder, reason.to_owned())),
                }
            } else if let Some(switch) = self.switch(site).filter(|switch| site.sample.is_on(switch)) {
                reasons.push((folder, format!("{switch} is on in sample.json, but {folder} has no such data")));
            }
        }
        for (folder, reason) in reasons {
            let output = if has_output { format!("{} of {folder}", self.output) } else { self.output.into() };
            reader.health.absent(&output, reason);
        }
        views
    }

    fn has_data(&self, site: &Site) -> bool {
        match self.streams {
            Streams::Named(names) => names.iter().any(|name| site.folder.has(name)),
        }
    }

    fn switch(&self, site: &Site) -> Option<&'static str> {
        match (&self.switches, site.folder.device) {
            (Switches::Device(key), Some(_)) | (Switches::Host(key), None) => Some(key),
            _ => None,
        }
    }
}
