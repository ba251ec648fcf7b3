//! Where on the timeline each row of a panel leads.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_attribution::Attribution;
use npuprof_insight::summary::{Key, Moment, inputs_of};
use npuprof_insight::top::Heavy;
use npuprof_insight::{Finding, Scope, Top};
use npuprof_model::{Category, Interval, Nanos, SpanId, Trace};
use npuprof_tracks::TrackKind;
use npuprof_utilisation::Utilisation;
use rustc_hash::FxHashMap;
use serde::Serialize;

/// A time on one rank, or only the rank. Its times count from the page's origin.
#[derive(Clone, Serialize)]
pub(crate) struct Place {
    pub capture: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Nanos>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Nanos>,
    name: String,
    kind: Option<TrackKind>,
    /// The search that finds all others like it.
    query: Option<String>,
}

impl Place {
    pub fn rank(capture: u32) -> Self {
        Self { capture, from: None, to: None, name: String::new(), kind: None, query: None }
    }

    pub fn at(moment: Moment, origin: Nanos, kind: TrackKind, name: impl Into<String>) -> Self {
        let from = moment.start_ns - origin;
        Self {
            from: Some(from),
            to: Some(from + moment.duration_ns),
            name: name.into(),
            kind: Some(kind),
            ..Self::rank(moment.capture)
        }
    }

    pub fn searching(self, query: String) -> Self {
        Self { query: Some(query), ..self }
    }
}

/// The longest run of each kind of kernel, collective and module, and the windows of the steps.
#[derive(Default)]
pub(crate) struct Places {
    /// Under each of the keys that it has by type, by name and by shape.
    kernels: BTreeMap<Key, Moment>,
    /// By capture and type.
    collectives: BTreeMap<(u32, String), Moment>,
    /// By path.
    modules: BTreeMap<String, Moment>,
    /// By step, capture and device.
    steps: BTreeMap<(u64, u32, u16), Moment>,
}

fn order_of(moment: &Moment) -> impl Ord + use<> {
    (Reverse(moment.duration_ns), moment.capture, moment.device, moment.start_ns)
}

fn keep_longest<K: Ord>(longest: &mut BTreeMap<K, Moment>, found: impl IntoIterator<Item = (K, Moment)>) {
    for (key, moment) in found {
        let kept = longest.entry(key).or_insert(moment);
        *kept = std::cmp::min_by_key(*kept, moment, order_of);
    }
}

/// The longest span of each key, and of equal ones the first.
fn longest_spans<K: Eq + std::hash::Hash>(spans: impl Iterator<Item = (K, Interval)>) -> FxHashMap<K, Interval> {
    let mut longest = FxHashMap::default();
    for (key, span) in spans {
        let kept = longest.entry(key).or_insert(span);
        if span.duration() > kept.duration() {
            *kept = span;
        }
    }
    longest
}

fn longest_collective<'a>(some: impl Iterator<Item = (&'a (u32, String), &'a Moment)>, origin: Nanos) -> Option<Place> {
    let ((_, name), &moment) = some.min_by_key(|(_, moment)| order_of(moment))?;
    Some(Place::at(moment, origin, TrackKind::Collectives, name).searching(format!("type={name}")))
}

impl Places {
    pub fn of(trace: &Trace, scopes: &[Scope]) -> Self {
        let (mut places, strings, capture) = (Self::default(), &trace.strings, trace.id.capture);
        let moment =
            |device, span: Interval| Moment { capture, device, start_ns: span.start, duration_ns: span.duration() };
        for scope in scopes {
            let (device, utilisation) = (scope.device.id, Utilisation::of(trace, scope.device));
            let shaped = |kernel| utilisation.shaped_operator(kernel).map(|span| trace.host.span(span).kind);
            for ((op, shaped), span) in
                longest_spans(scope.kernels().map(|(_, kernel)| ((kernel.op, shaped(kernel)), kernel.span)))
            {
                let (inputs, op) = (inputs_of(trace, op, shaped), &trace.ops[op.index()]);
                let by_type = Key::of_op(op, strings);
                let by_name = Key { name: Some(strings[op.name].into()), ..by_type.clone() };
                let by_shape = Key { input_shapes: inputs.shapes_text(), ..by_type.clone() };
                keep_longest(&mut places.kernels, [by_type, by_name, by_shape].map(|key| (key, moment(device, span))));
            }
            let collectives = longest_spans(scope.collectives().map(|one| (one.type_name(strings), one.span)));
            keep_longest(
                &mut places.collectives,
                collectives.into_iter().map(|(name, span)| ((capture, name.into()), moment(device, span))),
            );
            places
                .steps
                .extend(scope.steps.iter().map(|step| ((step.id, capture, device), moment(device, step.window))));
        }
        if trace.host.kinds().iter().any(|kind| kind.category == Category::Module) {
            let (attribution, host) = (Attribution::of(trace), &trace.host);
            let window = crate::timeline::selected_window(scopes);
            let calls =
                (0..host.spans().len()).map(SpanId::new).filter(|&id| host.kind(id).category == Category::Module);
            let calls = calls.filter_map(|id| Some((attribution.module(id)?, host.span(id).span())));
            let longest =
                longest_spans(calls.filter(|&(_, span)| window.is_none_or(|window| window.overlap(span) > 0)));
            places.modules.extend(
                longest.into_iter().map(|(id, span)| (attribution.modules()[id.index()].path.clone(), moment(0, span))),
            );
        }
        places
    }

    pub fn merge(&mut self, other: Self) {
        keep_longest(&mut self.kernels, other.kernels);
        keep_longest(&mut self.modules, other.modules);
        self.collectives.extend(other.collectives);
        self.steps.extend(other.steps);
    }

    pub fn kernel(&self, key: &Key, origin: Nanos) -> Option<Place> {
        let fields = [("type", Some(&key.op_type)), ("name", key.name.as_ref()), ("shapes", key.input_shapes.as_ref())];
        let query: Vec<_> =
            fields.into_iter().filter_map(|(field, value)| Some(format!("{field}={}", value?))).collect();
        Some(Place::at(*self.kernels.get(key)?, origin, TrackKind::Kernels, &key.op_type).searching(query.join(" & ")))
    }

    /// The longest collective of a type, or of any.
    pub fn collective(&self, op_type: Option<&str>, origin: Nanos) -> Option<Place> {
        longest_collective(
            self.collectives.iter().filter(|((_, name), _)| op_type.is_none_or(|wanted| wanted == name)),
            origin,
        )
    }

    pub fn collective_on(&self, capture: u32, origin: Nanos) -> Option<Place> {
        longest_collective(
            self.collectives.range((capture, String::new())..).take_while(|((other, _), _)| *other == capture),
            origin,
        )
    }

    pub fn module(&self, path: &str, name: &str, origin: Nanos) -> Option<Place> {
        Some(Place::at(*self.modules.get(path)?, origin, TrackKind::Modules, name))
    }

    /// On the device where it took longest.
    pub fn step(&self, step: u64, origin: Nanos) -> Option<Place> {
        let moments = self.steps.range((step, 0, 0)..=(step, u32::MAX, u16::MAX)).map(|(_, &moment)| moment);
        Some(Place::at(moments.min_by_key(order_of)?, origin, TrackKind::Steps, format!("Step {step}")))
    }

    pub fn step_on(&self, step: u64, capture: u32, device: u16) -> Option<Moment> {
        self.steps.get(&(step, capture, device)).copied()
    }

    /// The most exact place that a finding's facts name.
    pub fn finding(&self, finding: &Finding, top: &Top, origin: Nanos) -> Option<Place> {
        let number = |name: &str| finding.facts.get(name)?.as_i64();
        let stated = || {
            let moment = Moment {
                capture: number("capture")? as u32,
                device: 0,
                start_ns: number("start_ns")?,
                duration_ns: number("duration_ns")?,
            };
            Some(Place::at(moment, origin, TrackKind::Kernels, "Idle"))
        };
        let is_named = |row: &&Heavy| {
            let mut types = finding.facts.get("types").and_then(|types| types.as_array()).into_iter().flatten();
            let chain = finding.facts.pointer("/chains/0/types").and_then(|types| types.as_str()?.split(' ').next());
            finding.subject == Some(row.key.label())
                || chain == Some(&row.key.op_type)
                || types.any(|name| *name == row.key.op_type)
        };
        let kernel = || self.kernel(&top.kernels.iter().chain(&top.shapes).find(is_named)?.key, origin);
        let culprit = top.devices.iter().find(|device| finding.ranks.contains(&device.rank));
        let idle = || {
            let of_host = || top.idle.iter().filter(|row| row.kind.is_host());
            let named =
                of_host().find(|row| finding.subject.as_ref().is_some_and(|subject| row.label().contains(subject)));
            Some(Place::at(named.or(of_host().next())?.longest, origin, TrackKind::Operators, "Idle"))
        };
        let otherwise = || match finding.code {
            "host-bound" | "data-loading" => idle(),
            "dynamic-compilation" => {
                top.devices.first().map(|device| Place::rank(device.capture).searching("compile".into()))
            }
            "exposed-communication" | "slow-link" | "small-packets" | "unaligned-packets" | "retransmission" => culprit
                .map_or_else(|| self.collective(None, origin), |device| self.collective_on(device.capture, origin)),
            _ => culprit.or(top.devices.first()).map(|device| Place::rank(device.capture)),
        };
        stated().or_else(kernel).or_else(|| self.step(number("step")? as u64, origin)).or_else(otherwise)
    }
}
