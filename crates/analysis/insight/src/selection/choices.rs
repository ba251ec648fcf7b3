//! What could be selected, for the message about a selection that leaves nothing.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::path::Path;

use npuprof_base::{Error, ranges};
use npuprof_model::{Category, Step, StepPhase, Trace};
use serde::{Deserialize, Serialize};

const MAX_NAMES_LISTED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    steps: BTreeSet<u32>,
    phases: BTreeSet<StepPhase>,
    devices: BTreeSet<u32>,
    /// Those with kernels or collectives.
    streams: BTreeSet<u32>,
    /// The first few, and one more if there are more.
    markers: BTreeSet<String>,
    kernel_types: BTreeSet<String>,
    /// How often the commonest kernel ran on one device.
    most_launches: u64,
}

fn first_few<T: Into<String> + Ord>(names: impl IntoIterator<Item = T>) -> BTreeSet<String> {
    names.into_iter().collect::<BTreeSet<_>>().into_iter().take(MAX_NAMES_LISTED + 1).map(Into::into).collect()
}

fn listed(names: &BTreeSet<String>) -> String {
    let mut quoted: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
    quoted.iter_mut().skip(MAX_NAMES_LISTED).for_each(|more| *more = "and more".into());
    quoted.join(", ")
}

impl Choices {
    pub fn of(trace: &Trace) -> Self {
        let (strings, mut choices) = (&trace.strings, Self::default());
        for device in &trace.devices {
            choices.devices.insert(device.id.into());
            choices.steps.extend(device.steps.iter().flat_map(|step| u32::try_from(step.id)));
            choices.phases.extend(device.steps.iter().map(|step| step.phase));
            choices.streams.extend(device.kernels.iter().map(|kernel| kernel.stream));
            choices.streams.extend(device.collectives.iter().map(|collective| collective.stream.unwrap_or(0)));
        }
        let marked = trace.markers.iter().filter(|marker| marker.span.duration() > 0).map(|marker| marker.name);
        let annotated =
            trace.host.kinds().iter().filter(|kind| kind.category == Category::Annotation).map(|kind| kind.name);
        choices.markers = first_few(
            marked.chain(annotated).map(|name| &strings[name]).filter(|name| Step::number_in(name).is_none()),
        );
        let mut has_run = vec![false; trace.ops.len()];
        trace.devices.iter().flat_map(|device| &device.kernels).for_each(|kernel| has_run[kernel.op.index()] = true);
        let ops = trace.ops.iter().zip(has_run).filter(|&(_, has_run)| has_run);
        choices.kernel_types = first_few(ops.map(|(op, _)| op.type_name(strings)));
        for device in &trace.devices {
            let mut launches = HashMap::<_, u64>::new();
            device.kernels.iter().for_each(|kernel| *launches.entry(trace.op(kernel).name).or_default() += 1);
            choices.most_launches = launches.into_values().fold(choices.most_launches, u64::max);
        }
        choices
    }

    pub fn merge(&mut self, other: Self) {
        self.most_launches = self.most_launches.max(other.most_launches);
        self.steps.extend(other.steps);
        self.phases.extend(other.phases);
        self.devices.extend(other.devices);
        self.streams.extend(other.streams);
        self.markers = first_few(self.markers.union(&other.markers));
        self.kernel_types = first_few(self.kernel_types.union(&other.kernel_types));
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.streams.is_empty()
    }

    /// The error for a selection that left nothing of the ranks under `root`.
    pub fn refuse(&self, root: &Path) -> Error {
        if self.streams.is_empty() {
            let remedy = "`npuprof check` says why; `sql` still has its calls, operators and markers, and `top --by module` its modules";
            return Error::input(root, "it has no kernels or collectives", remedy);
        }
        Error::input(root, "no kernel or collective is in the selection", self.list())
    }

    /// What there is to select, as the remedy of an error.
    pub fn list(&self) -> String {
        let numbers = |ids: &BTreeSet<u32>| ranges(ids.iter().copied());
        let lists = [
            ("steps", numbers(&self.steps)),
            ("devices", numbers(&self.devices)),
            ("streams", numbers(&self.streams)),
            ("marker ranges", listed(&self.markers)),
            ("phases", self.phases.iter().map(|phase| phase.name()).collect::<Vec<_>>().join(", ")),
            ("kernel types", listed(&self.kernel_types)),
            ("launches of one kernel", format!("at most {}", self.most_launches)),
        ];
        let mut remedy = String::from("it has these");
        for (what, list) in lists {
            write!(remedy, "\n    {what}: {}", if list.is_empty() { "none" } else { &list }).ok();
        }
        remedy
    }
}
