//! Kernels and collectives, grouped.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use npuprof_attribution::{Attribution, LineId, ModuleId};
use npuprof_model::{Category, Launched, Nanos, OpId, Pipe, PipeUse, SpanKindId, Sym, Trace};
use npuprof_utilisation::Utilisation;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{By, CounterSums, Durations, Key, Rates, UNATTRIBUTED, coalesce, inputs_of};
use crate::Scope;

const MOST_KERNELS_PER_CHUNK: usize = 1 << 15;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub key: Key,
    /// The data type of its first input, if its operations are counted. Only rates of one data type can be compared.
    pub data_type: Option<String>,
    pub durations: Durations,
    pub pipes: Pipes,
    pub rates: Rates,
    pub counters: CounterSums,
    /// Those that ran it.
    pub ranks: BTreeSet<u32>,
}

/// For each of [`Pipe::ALL`], times of the kernels whose pipes were counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipes {
    /// The durations of those that it bounded.
    pub bounding: [Nanos; Pipe::ALL.len()],
    /// The durations of all, each times this pipe's ratio.
    pub busy: [Nanos; Pipe::ALL.len()],
}

impl Pipes {
    fn of(PipeUse { ratios, bound }: PipeUse, duration: Nanos) -> Option<Self> {
        let bound = bound?;
        Some(Self {
            bounding: Pipe::ALL.map(|pipe| if pipe == bound { duration } else { 0 }),
            busy: ratios.map(|ratio| (ratio.unwrap_or(0.0) * duration as f64 + 0.5) as Nanos),
        })
    }

    pub fn merge(&mut self, other: &Self) {
        let sums = self.bounding.iter_mut().chain(&mut self.busy);
        sums.zip(other.bounding.iter().chain(&other.busy)).for_each(|(sum, &time)| *sum = sum.saturating_add(time));
    }
}

impl Group {
    fn absorb(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.pipes.merge(&other.pipes);
        self.rates.merge(&other.rates);
        self.counters.merge(&other.counters);
        self.ranks.extend(&other.ranks);
    }

    pub(super) fn merge_all(groups: &mut Vec<Self>, others: Vec<Self>) {
        groups.extend(others);
        coalesce(groups, |a, b| (&a.key, &a.data_type).cmp(&(&b.key, &b.data_type)), Self::absorb);
    }

    pub fn sorted(unsorted: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut groups = Vec::new();
        Self::merge_all(&mut groups, unsorted.collect());
        groups
    }
}

/// Joins the groups that `by` does not tell apart.
pub fn regroup(groups: &[Group], by: By) -> Vec<Group> {
    let mut groups = Group::sorted(groups.iter().cloned().map(|mut group| {
        group.key.name.take_if(|_| matches!(by, By::Type | By::Shape));
        group.key.input_shapes.take_if(|_| by != By::Shape);
        Group { data_type: None, ..group }
    }));
    if by.is_place() {
        groups.sort_by_cached_key(|group| Reverse(group.durations.total()));
        coalesce(&mut groups, |a, b| a.key.name.cmp(&b.key.name), Group::absorb);
    }
    groups
}

/// Where a kernel or collective belongs, in the terms of one [`By`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// The grouping is not by place.
    Any,
    Unattributed,
    Operator(Sym),
    /// The call that replays its graph.
    Replay(Sym),
    Module(ModuleId),
    Line(LineId),
    Layer(u16),
    Capture,
}

impl Place {
    #[inline]
    fn of(trace: &Trace, attribution: &Attribution, by: Option<By>, launched: &Launched, layer: Option<u16>) -> Self {
        let (host, cause) = (&trace.host, launched.cause);
        let operator = |cause| {
            let named = attribution.named_operator(cause).map(|span| host.kind(span));
            let operator =
                named.filter(|kind| kind.category == Category::Operator).map(|kind| Self::Operator(kind.name));
            let calls = host.lineage(cause).take_while(|&span| host.kind(span).category == Category::Call);
            operator.or_else(|| {
                calls.filter(|_| launched.graph.is_some()).last().map(|call| Self::Replay(host.kind(call).name))
            })
        };
        let found = match by {
            None | Some(By::Type | By::Name | By::Shape) => Some(Self::Any),
            Some(By::Operator) => cause.and_then(operator),
            Some(By::Module) => cause.and_then(|cause| attribution.module(cause)).map(Self::Module),
            Some(By::Line) => cause.and_then(|cause| attribution.line_id(cause)).map(Self::Line),
            Some(By::Layer) => layer.map(Self::Layer),
            Some(By::Capture) => Some(Self::Capture),
        };
        found.unwrap_or(Self::Unattributed)
    }

    fn name(self, trace: &Trace, attribution: &Attribution) -> Option<String> {
        Some(match self {
            Self::Any => return None,
            Self::Unattributed => UNATTRIBUTED.into(),
            Self::Operator(name) => trace.strings[name].into(),
            Self::Replay(call) => format!("{} (graph replay)", &trace.strings[call]),
            Self::Module(module) => attribution.modules()[module.index()].path.clone(),
            Self::Line(line) => attribution.line_text(line),
            Self::Layer(layer) => format!("layer {layer}"),
            Self::Capture => trace.id.path.to_string_lossy().into(),
        })
    }
}

/// The kernels of `op_statistic`. One that is a collective is counted among those.
///
/// Kernels with a count of operations keep their shapes whatever `by` is, because their rates are compared by shape.
pub(super) fn of_kernels(
    scope: &Scope,
    attribution: &Attribution,
    utilisation: &Utilisation,
    by: Option<By>,
) -> Vec<Group> {
    let Scope { trace, device, .. } = *scope;
    let (strings, wants) = (&trace.strings, |wanted| by.is_none_or(|by| by == wanted));
    let (pipes, communication) = (device.counters.pipes(strings), strings.find("COMMUNICATION"));
    // A power of two of equal chunks divides evenly among the threads. Each chunk rounds its sums of counters, so a size
    // that depended on the number of threads would change the answer.
    let chunks = device.kernels.len().div_ceil(MOST_KERNELS_PER_CHUNK).next_power_of_two();
    let chunk_size = device.kernels.len().div_ceil(chunks).max(1);
    let of_chunk = |first: usize| {
        let mut found = FxHashMap::<(OpId, Option<SpanKindId>, Place), (Vec<u32>, Pipes, Rates)>::default();
        for place in (first..device.kernels.len().min(first + chunk_size)).filter(|&place| scope.has_kernel(place)) {
            let (kernel, work) = (&device.kernels[place], utilisation.work(place));
            if communication.is_some() && trace.op(kernel).core == communication {
                continue;
            }
            let shaped =
                (wants(By::Shape) || work.flops.is_some()).then(|| utilisation.shaped_operator(kernel)).flatten();
            let owner = Place::of(trace, attribution, by, &kernel.launched, kernel.layer);
            let sums = found.entry((kernel.op, shaped.map(|span| trace.host.span(span).kind), owner)).or_default();
            let duration = kernel.span.duration();
            sums.0.push(place as u32);
            if let Some(own) = Pipes::of(pipes.of(place), duration) {
                sums.1.merge(&own);
            }
            sums.2.merge(&Rates::of(work, duration, &device.hardware));
        }
        Group::sorted(found.into_iter().map(|((op, shaped, owner), (places, pipes, rates))| {
            let (inputs, op, computes) = (inputs_of(trace, op, shaped), &trace.ops[op.index()], rates.flops > 0);
            let key = Key {
                name: if wants(By::Name) { Some(strings[op.name].into()) } else { owner.name(trace, attribution) },
                input_shapes: (wants(By::Shape) || computes).then(|| inputs.shapes_text()).flatten(),
                ..Key::of_op(op, strings)
            };
            let data_type = inputs.data_types.first().filter(|_| computes).map(|&name| strings[name].into());
            let durations =
                Durations::new(places.iter().map(|&place| device.kernels[place as usize].span.duration()).collect());
            let counters = CounterSums::of(&device.counters, strings, &places);
            Group { key, data_type, durations, pipes, rates, counters, ranks: [trace.id.rank].into() }
        }))
    };
    (0..device.kernels.len()).into_par_iter().step_by(chunk_size).map(of_chunk).reduce(
        Vec::new,
        |mut groups, others| {
            Group::merge_all(&mut groups, others);
            groups
        },
    )
}

/// By type and place, since each has a name of its own. A collective is in the layer of the kernel before it.
pub(super) fn of_collectives(scope: &Scope, attribution: &Attribution, by: Option<By>) -> Vec<Group> {
    let Scope { trace, device, .. } = *scope;
    let mut found = FxHashMap::<_, Vec<_>>::default();
    for one in scope.collectives() {
        let layer = (by == Some(By::Layer)).then(|| device.layer_at(one.span.start)).flatten();
        let owner = Place::of(trace, attribution, by, &one.launched, layer);
        found.entry((one.type_name(&trace.strings), owner)).or_default().push(one.span.duration());
    }
    Group::sorted(found.into_iter().map(|((op_type, owner), durations)| Group {
        key: Key { name: owner.name(trace, attribution), ..Key::of_collective(op_type) },
        data_type: None,
        durations: Durations::new(durations),
        pipes: Pipes::default(),
        rates: Rates::default(),
        counters: CounterSums::default(),
        ranks: [trace.id.rank].into(),
    }))
}
