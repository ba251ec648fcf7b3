//! What every source declares, and how it gets its turn.

use npuprof_capture::{Reader, Site};
use npuprof_format::stream::Stream;
use npuprof_sink::Views;

use crate::site_reader::SiteReader;

/// The error says why the data gave no output.
pub type Outcome = Result<(), &'static str>;

/// For a source that shares its stream, and has no record in it.
pub const NO_DATA: &str = "it has no data";
pub const NO_SAMPLES: &str = "its data has no usable sample";
pub const ONE_SAMPLE: &str = "a rate needs two samples, and it has fewer; collect for longer or sample more often";

pub enum Streams {
    /// Any of these, by the name that is left without prefixes and suffixes.
    Named(&'static [&'static str]),
    /// One for each process: its id, then this.
    PerProcess(&'static str),
}

pub struct Source {
    /// What the health report calls its outputs.
    pub output: &'static str,
    pub streams: Streams,
    pub switches: Switches,
    /// Called for each folder that has its streams.
    pub add: for<'a> fn(SiteReader<'a>, &mut Views<'a>) -> Outcome,
}

/// The key of `sample.json` that switches a source on, in a device's folder or in the host's.
pub enum Switches {
    /// It comes with other sources, on the chips that have it.
    None,
    Device(&'static str),
    Host(&'static str),
    Both {
        device: &'static str,
        host: &'static str,
    },
}

impl Source {
    pub fn add_views<'a>(&self, reader: &'a Reader, views: &mut Views<'a>) {
        let (mut reasons, mut has_output) = (Vec::new(), false);
        for site in reader.session.sites() {
            let folder = &site.folder.name;
            let outcome =
                if self.has_data(site) { (self.add)(SiteReader { reader, site }, views) } else { Err(NO_DATA) };
            match outcome {
                Ok(()) => has_output = true,
                Err(NO_DATA) => {
                    reasons.extend(self.switch(site).map(|switch| {
                        (folder, format!("{switch} is on in sample.json, but {folder} has no such data"))
                    }))
                }
                Err(reason) => reasons.push((folder, format!("in {folder}, {reason}"))),
            }
        }
        for (folder, reason) in reasons {
            let output = if has_output { format!("{} of {folder}", self.output) } else { self.output.into() };
            reader.health.absent(&output, reason);
        }
    }

    fn has_data(&self, site: &Site) -> bool {
        match self.streams {
            Streams::Named(names) => names.iter().any(|name| site.folder.has(name)),
            Streams::PerProcess(suffix) => per_process(site, suffix).any(|(_, stream)| stream.bytes() > 0),
        }
    }

    /// The key that asked for this source in a folder, if one did.
    fn switch(&self, site: &Site) -> Option<&'static str> {
        let key = match (&self.switches, site.folder.device) {
            (Switches::Device(key) | Switches::Both { device: key, .. }, Some(_)) => key,
            (Switches::Host(key) | Switches::Both { host: key, .. }, None) => key,
            _ => return None,
        };
        site.sample.is_on(key).then_some(key)
    }
}

/// The streams that are named by a process id and `suffix`, each with that id.
pub fn per_process<'a>(site: &'a Site, suffix: &'a str) -> impl Iterator<Item = (u32, &'a Stream)> {
    site.folder
        .streams
        .iter()
        .filter_map(move |stream| Some((stream.source.strip_suffix(suffix)?.parse().ok()?, stream)))
}

/// The items, or else why there is no output.
pub fn some<T>(items: Vec<T>, otherwise: &'static str) -> Result<Vec<T>, &'static str> {
    if items.is_empty() { Err(otherwise) } else { Ok(items) }
}
