//! Takes the samples of one device, or of the host.

use std::collections::BTreeMap;

use npuprof_attribution::{Attribution, LineId, ModuleId};
use npuprof_model::{Fact, Interval, Launched, Nanos, OpId, SpanId, SpanKindId, Step, Trace};
use rustc_hash::FxHashMap;

use super::places::{CalledOperators, OperatorName, positions};
use super::samples::{Aspect, Class, Samples, Sampling, Series, Tally};
use super::tallying::{Piece, tally_launches, tally_steps, without_one_offs};
use crate::summary::{Idle, Key, UNATTRIBUTED, inputs_of};
use crate::{By, Question, Scope};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work<'a> {
    /// With the kind of its operator if only that has shapes.
    Kernel(OpId, Option<SpanKindId>),
    Collective(&'a str),
    /// The time of an operator on the host.
    Operator,
}

/// All that decides which groups a piece of work is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Signature<'a> {
    work: Work<'a>,
    operator: Option<OperatorName>,
    module: Option<ModuleId>,
    line: Option<LineId>,
    layer: Option<u16>,
}

pub(crate) struct Sampler<'a> {
    trace: &'a Trace,
    attribution: &'a Attribution<'a>,
    question: &'a Question,
    main: Aspect,
    operators: Option<CalledOperators<'a>>,
    positions: Vec<String>,
}

/// The work in order of start, and its signatures in order of their first use.
#[derive(Default)]
struct Pieces<'a> {
    all: Vec<Piece>,
    signatures: Vec<Signature<'a>>,
    numbers: FxHashMap<Signature<'a>, u32>,
}

impl<'a> Pieces<'a> {
    fn add(&mut self, signature: Signature<'a>, span: Interval, begins_call: bool) {
        let number = *self.numbers.entry(signature).or_insert_with(|| {
            self.signatures.push(signature);
            self.signatures.len() as u32 - 1
        });
        self.all.push(Piece { signature: number, span, begins_call });
    }
}

impl<'a> Sampler<'a> {
    pub fn new(trace: &'a Trace, attribution: &'a Attribution<'a>, question: &'a Question) -> Option<Self> {
        let by = Some(question.by.unwrap_or(By::Type)).filter(|_| question.sampling != Sampling::None)?;
        let has_no_steps = trace.devices.iter().any(|device| device.steps.is_empty() || device.is_benchmark);
        let wants_places = question.sampling == Sampling::All || by.is_place() || has_no_steps;
        let operators = wants_places.then(|| CalledOperators::of(trace, attribution));
        let positions = if wants_places { positions(trace, attribution) } else { Vec::new() };
        Some(Self { trace, attribution, question, main: Aspect::of(by), operators, positions })
    }

    pub fn wants_all(&self) -> bool {
        self.question.sampling == Sampling::All
    }

    /// `idle` has the idle time of each of the scope's steps, or is empty.
    pub fn of_device(&self, scope: &Scope<'a>, idle: &[Vec<Idle>]) -> Samples {
        if scope.steps.iter().any(|step| step.stated.is_some()) {
            return Samples::default();
        }
        let (trace, strings, mut pieces) = (self.trace, &self.trace.strings, Pieces::default());
        let mut is_new = self.operators.as_ref().map(CalledOperators::first_meetings);
        let mut add = |work, span, launched: &Launched, layer| {
            let operator = launched.cause.and_then(|cause| self.operators.as_ref()?.around(cause));
            let work = match work {
                Work::Kernel(op, _) if trace.ops[op.index()].inputs.shapes.is_empty() => {
                    Work::Kernel(op, operator.map(|operator| trace.host.span(operator).kind))
                }
                other => other,
            };
            let begins_call = operator.zip(is_new.as_mut()).is_none_or(|(call, is_new)| is_new(call));
            pieces.add(self.signature(work, launched.cause, operator, layer), span, begins_call);
        };
        let communication = strings.find("COMMUNICATION");
        for (_, kernel) in
            scope.kernels().filter(|(_, one)| communication.is_none() || trace.op(one).core != communication)
        {
            add(Work::Kernel(kernel.op, None), kernel.span, &kernel.launched, kernel.layer);
        }
        scope
            .collectives()
            .for_each(|one| add(Work::Collective(one.type_name(strings)), one.span, &one.launched, None));
        pieces.all.sort_by_key(|piece| piece.span.start);
        let is_selected = |step: &&Step| scope.windows.as_ref().is_none_or(|all| all.time_within(step.window) > 0);
        let steps: Vec<_> = scope.steps.iter().filter(is_selected).copied().collect();
        let wants_launches = steps.is_empty() || scope.device.is_benchmark || self.question.selection.picks_launches();
        let mut samples = self.tally(&pieces, &steps, wants_launches || self.wants_all(), scope.device.is_benchmark);
        for (step, rows) in scope.steps.iter().zip(idle) {
            let mut causes = BTreeMap::<&str, Nanos>::new();
            rows.iter().for_each(|row| *causes.entry(row.label()).or_default() += row.total_ns);
            samples.series.extend(causes.into_iter().map(|(cause, time)| {
                let tallies = vec![Tally::sample((step.phase, step.tokens), 0, time)];
                Series { aspect: Aspect::Idle, key: named(cause), site: None, first: 0, tallies }
            }));
        }
        sorted(samples)
    }

    /// The time that operators took on the host, which is all that a profile without kernels can be compared by.
    pub fn of_host(&self) -> Samples {
        let (trace, selection, mut pieces) = (self.trace, &self.question.selection, Pieces::default());
        let Some(operators) = self.operators.as_ref().filter(|_| self.wants_all()) else { return Samples::default() };
        let mut is_new = operators.first_meetings();
        for call in operators.all() {
            pieces.add(
                self.signature(Work::Operator, Some(call), Some(call), None),
                trace.host.span(call).span(),
                is_new(call),
            );
        }
        let mut steps = trace.host_steps();
        let has_steps = !steps.is_empty();
        steps.retain(|step| selection.has_step(step.id));
        if pieces.all.is_empty() || has_steps && steps.is_empty() {
            return Samples::default();
        }
        let steps: Vec<_> = steps.iter().map(|step| Step::on_device(step.id, step.window)).collect();
        let host_steps = steps.iter().map(|step| (step.id, step.window.duration())).collect();
        sorted(Samples { host_steps, ..self.tally(&pieces, &steps, true, false) })
    }

    fn signature(
        &self,
        work: Work<'a>,
        cause: Option<SpanId>,
        call: Option<SpanId>,
        layer: Option<u16>,
    ) -> Signature<'a> {
        let cause = cause.filter(|_| self.operators.is_some());
        Signature {
            work,
            operator: call.zip(self.operators.as_ref()).map(|(call, operators)| operators.name(call)),
            module: cause.and_then(|cause| self.attribution.module(cause)),
            line: cause.filter(|_| self.main == Aspect::Line).and_then(|cause| self.attribution.line_id(cause)),
            layer: layer.filter(|_| self.operators.is_some()),
        }
    }

    /// The key and the site of the group that a signature is in.
    fn group(&self, aspect: Aspect, signature: &Signature, has_layers: bool) -> Option<(Key, Option<String>)> {
        let (trace, strings) = (self.trace, &self.trace.strings);
        let operator = || signature.operator.map(|operator| operator.text(trace));
        let position = || signature.module.map(|module| self.positions[module.index()].clone());
        let kernel = || match signature.work {
            Work::Kernel(op, shaped) => {
                let (input_shapes, op) = (inputs_of(trace, op, shaped).shapes_text(), &trace.ops[op.index()]);
                Some(Key { name: Some(strings[op.name].into()), input_shapes, ..Key::of_op(op, strings) })
            }
            Work::Collective(name) => Some(Key::of_collective(name)),
            Work::Operator => None,
        };
        // A collective's time is mostly a wait, and overlaps the kernels of other modules.
        let place = |is_recorded: bool, name: Option<String>| {
            let is_counted = aspect == Aspect::Operator || !matches!(signature.work, Work::Collective(_));
            (is_recorded && is_counted).then(|| named(name.as_deref().unwrap_or(UNATTRIBUTED)))
        };
        let has = |fact| trace.has.contains(fact);
        Some(match aspect {
            Aspect::Type | Aspect::Name | Aspect::Shape => (aspect.reduce(&kernel()?), None),
            Aspect::Operator => (place(has(Fact::Operators), operator())?, None),
            Aspect::Module => {
                let path = signature.module.map(|module| self.attribution.modules()[module.index()].path.clone());
                (place(has(Fact::Modules), path)?, position())
            }
            Aspect::Line => {
                (place(has(Fact::Python), signature.line.map(|line| self.attribution.line_text(line)))?, None)
            }
            Aspect::Layer => (place(has_layers, signature.layer.map(|layer| format!("layer {layer}")))?, None),
            Aspect::Launch if signature.work == Work::Operator => (named(&operator()?), None),
            Aspect::Launch => (kernel()?, operator()),
            Aspect::KernelInOperator => (self.main.reduce(&kernel()?), Some(operator()?)),
            Aspect::OperatorInModule => (named(&operator()?), Some(position()?)),
            Aspect::Idle => return None,
        })
    }

    /// An empty series for each group of an aspect, and the place among them for each signature.
    fn groups(&self, aspect: Aspect, pieces: &Pieces) -> (Vec<Series>, Vec<Option<usize>>) {
        let has_layers = pieces.signatures.iter().any(|signature| signature.layer.is_some());
        let (mut series, mut numbers) = (Vec::new(), BTreeMap::new());
        let number = |(signature, first): (&Signature, u32)| {
            Some(*numbers.entry(self.group(aspect, signature, has_layers)?).or_insert_with_key(|(key, site)| {
                series.push(Series { aspect, key: key.clone(), site: site.clone(), first, tallies: Vec::new() });
                series.len() - 1
            }))
        };
        let groups = pieces.signatures.iter().zip(0..).map(number).collect();
        (series, groups)
    }

    fn aspects(&self, wants_launches: bool) -> Vec<Aspect> {
        let mut aspects = vec![Aspect::Type, self.main];
        aspects.extend(wants_launches.then_some(Aspect::Launch));
        if self.wants_all() {
            aspects.extend([Aspect::Shape, Aspect::Operator, Aspect::Module, Aspect::Layer]);
            aspects.extend(self.main.is_of_kernels().then_some(Aspect::KernelInOperator));
        }
        aspects.extend(matches!(self.main, Aspect::Operator | Aspect::Module).then_some(Aspect::OperatorInModule));
        aspects.sort_unstable();
        aspects.dedup();
        aspects
    }

    /// With steps, what lies outside them is set-up and is left out.
    fn tally(&self, pieces: &Pieces, steps: &[Step], wants_launches: bool, is_benchmark: bool) -> Samples {
        let from = |time| pieces.all.partition_point(|piece| piece.span.start < time);
        let in_step =
            |step: &Step| ((step.phase, step.tokens), &pieces.all[from(step.window.start)..from(step.window.end)]);
        let mut turns: Vec<(Class, _)> = steps.iter().map(in_step).collect();
        let mut samples = Samples { devices: 1, benchmarks: is_benchmark.into(), ..Samples::default() };
        if turns.iter().all(|(_, work)| work.is_empty()) {
            turns = vec![(Class::default(), &pieces.all[..])];
        } else {
            samples.steps = turns.iter().map(|&(class, _)| (class, 1)).collect();
            // Steps of one class follow each other, so that each group's last tally is the one to add to.
            turns.sort_by_key(|&(class, _)| class);
        }
        let typical;
        if is_benchmark {
            let all: Vec<_> = turns.iter().flat_map(|&(_, work)| work).copied().collect();
            typical = without_one_offs(&all, &self.groups(Aspect::Launch, pieces).1);
            samples.one_offs = (all.len() - typical.len()) as u64;
            turns = vec![(Class::default(), &typical)];
        }
        for aspect in self.aspects(wants_launches) {
            let (mut series, groups) = self.groups(aspect, pieces);
            match aspect {
                Aspect::Launch => tally_launches(&mut series, &groups, &turns),
                _ => tally_steps(&mut series, &groups, &turns),
            }
            samples.series.extend(series.into_iter().filter(|series| !series.tallies.is_empty()));
        }
        samples
    }
}

pub(super) fn named(name: &str) -> Key {
    Key { name: Some(name.into()), ..Key::default() }
}

fn sorted(samples: Samples) -> Samples {
    let mut all = Samples::default();
    all.merge(samples);
    all
}
