//! What every source declares, and how it is read from each folder.

use npuprof_base::Nanos;
use npuprof_capture::{Code, Reader, Session, Site};
use npuprof_format::stream::Stream;

use crate::site_reader::SiteReader;

/// A shorter collection may end between the first samples of two devices.
const TWO_SLOWEST_SAMPLES: Nanos = 2_000_000_000;

const NO_STREAM: Code = Code::note(
    "no-samples",
    "the machine may not have that hardware or tool; if this is a copy, copy the whole capture again",
);
const LOST_STREAM: Code = Code::loss(
    "missing-samples",
    "the rest was used; if this is a copy, copy the whole capture again, or else check the driver's log",
);

/// The error says why the data gave no output.
pub type OrAbsent<T> = Result<T, &'static str>;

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

pub struct Source<T> {
    /// What the health report calls its outputs.
    pub output: &'static str,
    pub streams: Streams,
    pub switches: Switches,
    /// Called for each folder that has its streams.
    pub read: fn(SiteReader) -> OrAbsent<T>,
}

/// The key of `sample.json` that switches a source on, in a device's folder or in the host's.
pub enum Switches {
    /// It comes with other sources, on the chips that have it.
    None,
    Device(&'static str),
    Host(&'static str),
    /// As `Host`, for records of events. A job may well cause none.
    HostEvents(&'static str),
    Both {
        device: &'static str,
        host: &'static str,
    },
}

/// The samples of one source in each folder that has some, by its device or `None` for the host.
pub struct BySite<T>(Vec<(Option<u16>, T)>);

impl<T> Default for BySite<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> BySite<T> {
    pub fn of_host(&self) -> Option<&T> {
        self.of_folder(None)
    }

    pub fn of_device(&self, id: u16) -> Option<&T> {
        self.of_folder(Some(id))
    }

    fn of_folder(&self, device: Option<u16>) -> Option<&T> {
        self.0.iter().find(|(own, _)| *own == device).map(|(_, samples)| samples)
    }

    /// The host's samples and then each device's, with their folders.
    pub fn with_sites<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = (&'a Site, &'a T)> {
        session.sites().filter_map(|site| Some((site, self.of_folder(site.folder.device)?)))
    }
}

impl<T> Source<T> {
    /// Decodes the source in every folder that has it, and says why it is absent where it was switched on.
    pub fn read_sites(&self, reader: &Reader) -> BySite<T> {
        let (mut reasons, mut found) = (Vec::new(), Vec::new());
        for site in reader.session.sites() {
            let folder = &site.folder.name;
            self.expect_stream(reader, site);
            let samples = if self.has_data(site) { (self.read)(SiteReader { reader, site }) } else { Err(NO_DATA) };
            match samples {
                Ok(samples) => found.push((site.folder.device, samples)),
                Err(NO_DATA) => {
                    reasons.extend(self.switch(site).map(|switch| {
                        (folder, format!("{switch} is on in sample.json, but {folder} has no such data"))
                    }))
                }
                Err(reason) => reasons.push((folder, format!("in {folder}, {reason}"))),
            }
        }
        for (folder, reason) in reasons {
            let output = if found.is_empty() { self.output.into() } else { format!("{} of {folder}", self.output) };
            reader.health.absent(&output, reason);
        }
        BySite(found)
    }

    /// Drivers write nothing for hardware that is not there. So only a device of the same capture proves a loss.
    fn expect_stream(&self, reader: &Reader, site: &Site) {
        let is_expected = !matches!(self.switches, Switches::HostEvents(_)) && !self.has_data(site);
        let Some(switch) = self.switch(site).filter(|_| is_expected) else { return };
        let cause = format!("it has no samples for {}, although {switch} is on in sample.json", self.output);
        let is_provable =
            site.folder.device.is_some() && site.end.is_some_and(|end| end - site.start >= TWO_SLOWEST_SAMPLES);
        match reader.session.devices.iter().find(|other| is_provable && self.has_data(other)) {
            Some(other) => reader.health.find(
                &LOST_STREAM,
                &site.folder.path,
                format!("{cause} and {} has some", other.folder.name),
            ),
            None => reader.health.find(&NO_STREAM, &site.folder.path, cause),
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
            (Switches::Host(key) | Switches::HostEvents(key) | Switches::Both { host: key, .. }, None) => key,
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
pub fn some<T>(items: Vec<T>, otherwise: &'static str) -> OrAbsent<Vec<T>> {
    if items.is_empty() { Err(otherwise) } else { Ok(items) }
}
