//! The part of a job that a user asks about.

mod choices;
mod marked;

use npuprof_base::{Ids, LATEST, Moment, glob_matches};
use npuprof_model::{Collective, Device, Interval, Intervals, Kernel, Nanos, Step, StepPhase, Trace};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::choices::Choices;

#[inline]
fn allows(ids: &Option<Ids>, id: impl Into<u64>) -> bool {
    ids.as_ref().is_none_or(|ids| ids.contains(id.into()))
}

/// What is `None` leaves everything in. In a pattern, `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub steps: Option<Ids>,
    pub phase: Option<StepPhase>,
    pub ranks: Option<Ids>,
    pub devices: Option<Ids>,
    pub streams: Option<Ids>,
    /// A pattern for the names of marker ranges and `record_function` ranges.
    pub marker: Option<String>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// A pattern for the names or types of kernels and collectives.
    pub kernel: Option<String>,
    /// How many of the first launches of each kernel to leave out.
    pub skip: Option<usize>,
    /// How many of the last launches of each kernel to keep.
    pub last: Option<usize>,
}

/// What a selection leaves of one device.
pub struct Scope<'a> {
    pub trace: &'a Trace,
    pub device: &'a Device,
    pub steps: Vec<Step>,
    /// What starts in these is selected. `None` is all time.
    pub windows: Option<Intervals>,
    selection: &'a Selection,
    /// For each kernel, whether its name and the number of its launch are wanted. `None` wants all.
    is_picked: Option<Vec<bool>>,
}

impl Selection {
    /// Whether it picks single launches, whose time says more than that of the steps around them.
    pub fn picks_launches(&self) -> bool {
        self.kernel.is_some() || self.skip.is_some() || self.last.is_some()
    }

    pub(crate) fn has_step(&self, id: u64) -> bool {
        allows(&self.steps, id)
    }

    /// The selected devices of a trace.
    pub fn scopes<'a>(&'a self, trace: &'a Trace) -> Vec<Scope<'a>> {
        let devices = trace.devices.iter().filter(|device| allows(&self.devices, device.id));
        devices.map(|device| self.scope(trace, device)).collect()
    }

    pub(crate) fn scope<'a>(&'a self, trace: &'a Trace, device: &'a Device) -> Scope<'a> {
        let is_wanted = |step: &&Step| self.has_step(step.id) && self.phase.is_none_or(|phase| phase == step.phase);
        let steps: Vec<_> = device.steps.iter().filter(is_wanted).copied().collect();
        let picks_steps = self.steps.is_some() || self.phase.is_some();
        let in_steps = picks_steps.then(|| steps.iter().map(|step| step.window).collect::<Intervals>());
        let marked = self.marker.as_ref().map(|pattern| marked::windows(trace, device, pattern));
        let windows = in_steps.into_iter().chain(marked).reduce(|first, second| first.intersection(&second));
        let mut scope = Scope { trace, device, steps, windows, selection: self, is_picked: None };
        if self.from.is_some() || self.to.is_some() {
            let extent = extent(device).or_else(|| trace.extent()).unwrap_or_default();
            let start = self.from.map_or(0, |from| from.time(trace.start)).max(extent.start);
            scope.narrow(Interval {
                start,
                end: self.to.map_or(LATEST, |to| to.time(trace.start)).min(extent.end).max(start),
            });
        }
        if self.picks_launches() {
            scope.is_picked = Some(self.pick_kernels(&scope));
        }
        if self.skip.is_some() || self.last.is_some() {
            // A kernel of no duration must still start inside the window.
            let spans = scope
                .kernels()
                .map(|(_, kernel)| Interval { end: kernel.span.end.max(kernel.span.start + 1), ..kernel.span });
            let kept = spans.reduce(Interval::hull).unwrap_or_default();
            scope.narrow(kept);
        }
        if let Some(windows) = &scope.windows {
            // Times that a source states for a whole step cannot be cut.
            scope
                .steps
                .retain(|step| step.stated.is_none() || windows.time_within(step.window) == step.window.duration());
        }
        scope
    }

    /// Launches are counted by the kernel's name, among those that the rest of the selection leaves.
    fn pick_kernels(&self, scope: &Scope) -> Vec<bool> {
        let strings = &scope.trace.strings;
        let ops = scope.trace.ops.iter();
        let fits: Vec<_> = ops.map(|op| self.fits_kernel(&strings[op.name], op.type_name(strings))).collect();
        let mut launches = FxHashMap::<_, Vec<usize>>::default();
        for (place, kernel) in scope.kernels().filter(|(_, kernel)| fits[kernel.op.index()]) {
            launches.entry(scope.trace.op(kernel).name).or_default().push(place);
        }
        let mut is_picked = vec![false; scope.device.kernels.len()];
        for places in launches.values() {
            let first = self.skip.unwrap_or(0).max(places.len().saturating_sub(self.last.unwrap_or(usize::MAX)));
            places.iter().skip(first).for_each(|&place| is_picked[place] = true);
        }
        is_picked
    }

    fn fits_kernel(&self, name: &str, op_type: &str) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| glob_matches(pattern, name) || glob_matches(pattern, op_type))
    }
}

/// The wait for a step's first kernel is part of the step, so it is part of the whole too.
fn extent(device: &Device) -> Option<Interval> {
    let edges = device.steps.first().into_iter().chain(device.steps.last());
    edges.map(|step| step.window).chain(device.extent()).reduce(Interval::hull)
}

impl<'a> Scope<'a> {
    /// Whether what starts at a time on a stream is selected.
    #[inline]
    pub fn holds(&self, start: Nanos, stream: u32) -> bool {
        self.has_stream(stream) && self.windows.as_ref().is_none_or(|windows| windows.place_of(start).is_some())
    }

    pub fn has_stream(&self, stream: u32) -> bool {
        allows(&self.selection.streams, stream)
    }

    /// Whether it has all the work in its windows, so that the time in which none of it runs is truly idle.
    pub fn has_all_work(&self) -> bool {
        self.selection.streams.is_none() && self.selection.kernel.is_none()
    }

    /// Leaves out all that lies outside a window.
    pub fn narrow(&mut self, window: Interval) {
        let narrowed = self.windows.as_ref().map(|windows| windows.within(window).collect());
        self.windows = narrowed.or_else(|| Some([window].into_iter().collect()));
    }

    /// Whether the kernel at a place is selected.
    #[inline]
    pub fn has_kernel(&self, place: usize) -> bool {
        let kernel = &self.device.kernels[place];
        self.is_picked.as_ref().is_none_or(|is_picked| is_picked[place]) && self.holds(kernel.span.start, kernel.stream)
    }

    /// Each with its place among the device's kernels.
    pub fn kernels(&self) -> impl Iterator<Item = (usize, &'a Kernel)> {
        self.device.kernels.iter().enumerate().filter(|&(place, _)| self.has_kernel(place))
    }

    pub fn collectives(&self) -> impl Iterator<Item = &'a Collective> {
        let strings = &self.trace.strings;
        self.device.collectives.iter().filter(move |one| {
            self.holds(one.span.start, one.stream.unwrap_or(0))
                && (self.selection.kernel.is_none()
                    || self.selection.fits_kernel(&strings[one.name], one.type_name(strings)))
        })
    }

    /// The selected windows, or else from the device's first activity or step to its last.
    pub fn whole(&self) -> Intervals {
        self.windows.clone().unwrap_or_else(|| extent(self.device).into_iter().collect())
    }

    /// The windows for what happens on the host. It runs ahead of the device, so a step has its own time there.
    pub fn host_windows(&self) -> Option<Intervals> {
        let windows = self.windows.as_ref()?;
        let whole_steps =
            || self.steps.iter().filter(|step| windows.time_within(step.window) == step.window.duration());
        let on_host = whole_steps().map(|step| step.host.unwrap_or(step.window)).collect();
        Some(windows.without(&whole_steps().map(|step| step.window).collect()).union(&on_host))
    }

    /// The steps as far as they are selected, for a replay. With no steps, the selected time stands for one.
    pub fn turns(&self) -> Vec<Step> {
        let Some(windows) = &self.windows else { return self.steps.clone() };
        let cut = |step: &Step| {
            let window = windows.within(step.window).filter(|part| part.start < part.end).reduce(Interval::hull)?;
            Some(if window == step.window { *step } else { Step { window, host: None, stated: None, ..*step } })
        };
        let steps: Vec<_> = self.steps.iter().filter_map(cut).collect();
        let whole = windows.iter().copied().reduce(Interval::hull).unwrap_or_default();
        if steps.is_empty() { vec![Step { inferred: true, ..Step::on_device(0, whole) }] } else { steps }
    }

    /// The time before the device's first step and after its last, and the one-off gaps of a benchmark.
    pub fn setup(&self) -> Intervals {
        let edges = self.device.steps.first().zip(self.device.steps.last());
        let around = edges.into_iter().flat_map(|(first, last)| {
            [Interval { start: 0, end: first.window.start }, Interval { start: last.window.end, end: LATEST }]
        });
        around.chain(self.device.setup.iter().copied()).collect::<Intervals>().intersection(&self.whole())
    }
}
