//! The part of a job that a user asks about.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use npuprof_base::Error;
use npuprof_base::intervals::{Interval, Intervals};
use npuprof_base::{Ids, LATEST, Nanos, Sym};
use npuprof_capture::comm::Collective;
use npuprof_capture::{Device, NO_ID, Profile};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Input, Rank, Step};

const MAX_MARKERS_LISTED: usize = 20;

#[inline]
fn allows(ids: &Option<Ids>, id: impl Into<u64>) -> bool {
    ids.as_ref().is_none_or(|ids| ids.contains(id.into()))
}

/// What is `None` leaves everything in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub steps: Option<Ids>,
    pub ranks: Option<Ids>,
    pub devices: Option<Ids>,
    pub streams: Option<Ids>,
    /// The message of marker ranges, in which `*` stands for any text.
    pub marker: Option<String>,
}

/// What a selection leaves of one device.
pub struct Scope<'a> {
    pub device: &'a Device,
    pub steps: Vec<Step>,
    /// What starts in these is selected. `None` is all time.
    pub windows: Option<Intervals>,
    streams: &'a Option<Ids>,
}

impl Selection {
    /// The selected ranks at or under `root`. It is an error if there are none.
    pub fn find(&self, root: &Path) -> Result<Vec<Input>, Error> {
        let mut inputs = Input::find(root)?;
        let all = npuprof_base::ranges(inputs.iter().map(|input| input.rank));
        inputs.retain(|input| allows(&self.ranks, input.rank));
        let none = || Error::input(root, "it has none of the selected ranks", format!("it has these ranks: {all}"));
        if inputs.is_empty() { Err(none()) } else { Ok(inputs) }
    }

    /// The selected devices of a rank.
    pub fn scopes<'a>(&'a self, rank: &'a Rank) -> Vec<Scope<'a>> {
        let scope = |(device, steps): (&'a Device, &[Step])| {
            let steps: Vec<_> = steps.iter().filter(|step| allows(&self.steps, step.id)).copied().collect();
            let in_steps = self.steps.as_ref().map(|_| steps.iter().map(|step| step.window).collect::<Intervals>());
            let marked = self.marker.as_ref().map(|pattern| marked(rank.profile(), device, pattern));
            let windows = in_steps.into_iter().chain(marked).reduce(|a, b| shared(&a, &b));
            Scope { device, steps, windows, streams: &self.streams }
        };
        rank.devices().filter(|(device, _)| allows(&self.devices, device.id)).map(scope).collect()
    }
}

impl<'a> Scope<'a> {
    /// Whether what starts at a time on a stream is selected.
    #[inline]
    pub fn holds(&self, start: Nanos, stream: u32) -> bool {
        allows(self.streams, stream) && self.windows.as_ref().is_none_or(|windows| place_in(windows, start).is_some())
    }

    /// Whether a stream is selected.
    pub(crate) fn has_stream(&self, stream: u32) -> bool {
        allows(self.streams, stream)
    }

    pub(crate) fn has_all_streams(&self) -> bool {
        self.streams.is_none()
    }

    /// Leaves out all that lies outside a window.
    pub fn narrow(&mut self, window: Interval) {
        let narrowed = self.windows.as_ref().map(|windows| windows.within(window).collect());
        self.windows = narrowed.or_else(|| Some([window].into_iter().collect()));
    }

    pub fn collectives(&self) -> impl Iterator<Item = &'a Collective> {
        self.device
            .comm
            .all()
            .filter(|collective| self.holds(collective.start, self.device.comm.master_stream(collective)))
    }
}

/// The time that lies in both sets.
pub(crate) fn shared(set: &Intervals, windows: &Intervals) -> Intervals {
    windows.iter().flat_map(|&window| set.within(window)).collect()
}

#[inline]
fn place_in(windows: &[Interval], time: Nanos) -> Option<usize> {
    let place = windows.partition_point(|window| window.end <= time);
    windows.get(place).filter(|window| window.start <= time).map(|_| place)
}

/// When a device worked for the ranges whose message matches.
///
/// A range on a stream has its own times there. One on the host alone lasts from the first to the last task that was
/// launched in it. A graph's tasks were launched long before, so their own start counts.
fn marked(profile: &Profile, device: &Device, pattern: &str) -> Intervals {
    let (markers, mut known) = (&profile.markers, FxHashMap::<Sym, bool>::default());
    let (mut on_device, mut on_host) = (Vec::new(), Vec::new());
    for (index, marker) in markers.host.iter().enumerate() {
        if *known.entry(marker.message).or_insert_with(|| matches(pattern, &profile.strings[marker.message])) {
            let runs = markers.on_device(index);
            let here = runs.iter().filter(|run| run.device == device.id);
            on_device.extend(here.map(|run| Interval { start: run.start, end: run.end }));
            on_host.extend(runs.is_empty().then_some(Interval { start: marker.start, end: marker.end }));
        }
    }
    let on_host: Intervals = on_host.into_iter().collect();
    let mut spans = vec![Interval { start: LATEST, end: 0 }; on_host.len()];
    for task in &device.tasks {
        let launch = device.launch(task);
        if let Some(place) = place_in(&on_host, if launch.model == NO_ID { launch.at } else { task.start }) {
            spans[place] = Interval { start: spans[place].start.min(task.start), end: spans[place].end.max(task.end) };
        }
    }
    on_device.into_iter().chain(spans).collect()
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inside.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// What could be selected in some ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    steps: BTreeSet<u32>,
    devices: BTreeSet<u32>,
    /// Those with kernels or collectives.
    streams: BTreeSet<u32>,
    /// The first few, and one more if there are more.
    markers: BTreeSet<String>,
}

impl Choices {
    pub fn of(rank: &Rank) -> Self {
        let (profile, mut choices) = (rank.profile(), Self::default());
        for (device, steps) in rank.devices() {
            choices.devices.insert(device.id.into());
            choices.steps.extend(steps.iter().flat_map(|step| u32::try_from(step.id)));
            let kernels = device.tasks.iter().filter(|task| profile.kernel(device, task).is_some());
            choices.streams.extend(kernels.map(|task| device.launch(task).key.stream));
            choices.streams.extend(device.comm.all().map(|collective| device.comm.master_stream(collective)));
        }
        let ranges = profile.markers.host.iter().filter(|marker| marker.start < marker.end);
        let messages: BTreeSet<_> = ranges.map(|marker| &profile.strings[marker.message]).collect();
        choices.markers.extend(messages.into_iter().take(MAX_MARKERS_LISTED + 1).map(String::from));
        choices
    }

    pub fn merge(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.devices.extend(other.devices);
        self.streams.extend(other.streams);
        self.markers.extend(other.markers);
        self.markers = std::mem::take(&mut self.markers).into_iter().take(MAX_MARKERS_LISTED + 1).collect();
    }

    /// The error for a selection that left nothing of the ranks under `root`.
    pub fn refuse(&self, root: &Path) -> Error {
        if self.streams.is_empty() {
            let remedy = "`npuprof check` says why; `npuprof sql` still has its host calls and markers";
            return Error::input(root, "it has no kernels or collectives", remedy);
        }
        let mut markers: Vec<_> = self.markers.iter().map(|message| format!("{message:?}")).collect();
        markers.iter_mut().skip(MAX_MARKERS_LISTED).for_each(|more| *more = "and more".into());
        let [steps, devices, streams] =
            [&self.steps, &self.devices, &self.streams].map(|ids| npuprof_base::ranges(ids.iter().copied()));
        let mut remedy = String::from("it has these");
        for (what, list) in
            [("steps", steps), ("devices", devices), ("streams", streams), ("marker ranges", markers.join(", "))]
        {
            write!(remedy, "\n    {what}: {}", if list.is_empty() { "none" } else { &list }).ok();
        }
        Error::input(root, "no kernel or collective is in the selection", remedy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(
            ["step 12", "step*", "*12", "s*p*2", "*", "step 12*"].iter().all(|pattern| matches(pattern, "step 12"))
        );
        assert!(!["step", "*3", "s*x*2", "step 12*2", ""].iter().any(|pattern| matches(pattern, "step 12")));
    }
}
