//! How much each kernel computes and moves, and how long the chip would need for that at its peaks.
//!
//! A count that the framework states comes first, then a formula on the kernel's shapes, then one on its operator's.
//! What no formula covers is `None`.

#![forbid(unsafe_code)]

mod data_types;
mod formulas;
mod operands;

use npuprof_model::{Category, Device, Hardware, Interval, Kernel, Nanos, SpanId, Tensors, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The domain of the ranges in which torch_npu states an operator's operations, as `COUNT-NAME`.
const FLOPS_DOMAIN: &str = "mfu_flops";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub flops: Option<u64>,
    /// The size of its inputs and outputs, each counted once.
    pub bytes: Option<u64>,
    /// The cube's peak for its data type, as a multiple of that for FP16.
    peak_factor: Option<u8>,
    /// The peaks are those of the cores, and say nothing of the AI CPU.
    is_on_ai_cpu: bool,
}

impl Work {
    /// The chip's operations a second in this kernel's data type.
    pub fn peak_flops(&self, hardware: &Hardware) -> Option<f64> {
        Some(hardware.peak_flops? * f64::from(self.peak_factor?))
    }

    /// The least nanoseconds that the roofline allows: those of computing or of moving, whichever are more.
    pub fn least_time(&self, hardware: &Hardware) -> Option<f64> {
        if self.is_on_ai_cpu {
            return None;
        }
        let moving = self.bytes.zip(hardware.peak_bandwidth).map(|(bytes, peak)| bytes as f64 / peak * 1e9);
        let Some(flops) = self.flops else { return moving };
        Some((flops as f64 / self.peak_flops(hardware)? * 1e9).max(moving.unwrap_or(0.0)))
    }
}

/// The work of one device's kernels, which are given by their places.
pub struct Utilisation<'a> {
    trace: &'a Trace,
    device: &'a Device,
    of_ops: Vec<Work>,
    /// The kernels whose work follows from their operator or from a range around them.
    of_kernels: FxHashMap<u32, Work>,
    /// For each op, whether there is a formula for its operations.
    computes: Vec<bool>,
}

impl<'a> Utilisation<'a> {
    pub fn of(trace: &'a Trace, device: &'a Device) -> Self {
        let ops = trace.ops.par_iter().with_min_len(256);
        let (of_ops, computes) = ops.map(|op| formulas::of_kernel(op, &trace.strings)).unzip();
        let mut found = Self { trace, device, of_ops, of_kernels: FxHashMap::default(), computes };
        found.add_from_operators();
        found.add_from_ranges();
        found
    }

    #[inline]
    pub fn work(&self, kernel: usize) -> Work {
        let own = || self.of_ops[self.device.kernels[kernel].op.index()];
        if self.of_kernels.is_empty() {
            own()
        } else {
            self.of_kernels.get(&(kernel as u32)).copied().unwrap_or_else(own)
        }
    }

    /// Where a kernel has no shapes of its own, the innermost operator around its launch that has some.
    #[inline]
    pub fn shaped_operator(&self, kernel: &Kernel) -> Option<SpanId> {
        let host = &self.trace.host;
        if !self.trace.op(kernel).inputs.shapes.is_empty() {
            return None;
        }
        self.operators_of(kernel).find(|&id| !host.kind(id).inputs.shapes.is_empty())
    }

    /// A kernel's own inputs, or else its operator's.
    pub fn inputs(&self, kernel: &Kernel) -> &'a Tensors {
        self.shaped_operator(kernel)
            .map_or(&self.trace.op(kernel).inputs, |operator| &self.trace.host.kind(operator).inputs)
    }

    /// The operators around a kernel's launch, the innermost first. A graph's replay tells nothing of its kernels.
    fn operators_of(&self, kernel: &Kernel) -> impl Iterator<Item = SpanId> + use<'a> {
        let host = &self.trace.host;
        let cause = kernel.launched.cause.filter(|_| kernel.launched.graph.is_none());
        let below_python = cause.into_iter().flat_map(|cause| host.lineage(cause));
        let below_python = below_python.take_while(|&id| host.kind(id).category >= Category::Operator);
        below_python.filter(|&id| host.kind(id).category == Category::Operator)
    }

    /// Of the kernels of one operator, the one that does its arithmetic: by its type, or else the longest.
    fn keep_main(&self, main: &mut u32, candidate: u32) {
        let weight = |place: u32| {
            let kernel = &self.device.kernels[place as usize];
            (self.computes[kernel.op.index()], kernel.span.duration())
        };
        if weight(candidate) > weight(*main) {
            *main = candidate;
        }
    }

    fn add_from_operators(&mut self) {
        let host = &self.trace.host;
        let of_kinds: Vec<_> =
            host.kinds().iter().map(|kind| formulas::of_operator(kind, &self.trace.strings)).collect();
        if of_kinds.iter().all(Option::is_none) {
            return;
        }
        let mut mains = FxHashMap::default();
        for (kernel, place) in self.device.kernels.iter().zip(0..) {
            if self.trace.op(kernel).inputs.shapes.is_empty()
                && let Some(operator) =
                    self.operators_of(kernel).find(|&id| of_kinds[host.span(id).kind.index()].is_some())
            {
                self.keep_main(mains.entry(operator).or_insert(place), place);
            }
        }
        self.of_kernels.extend(
            mains.into_iter().filter_map(|(operator, main)| Some((main, of_kinds[host.span(operator).kind.index()]?))),
        );
    }

    fn add_from_ranges(&mut self) {
        let (strings, kernels) = (&self.trace.strings, &self.device.kernels);
        let Some(domain) = strings.find(FLOPS_DOMAIN) else { return };
        // The ranges are on the program's thread, which runs ahead of the one that launches.
        let asked_at = kernels
            .iter()
            .map(|one| one.launched.cause.map_or(one.launched.at, |cause| self.trace.host.asked_at(cause)));
        let mut by_launch: Vec<(Nanos, u32)> = asked_at.zip(0..).collect();
        by_launch.sort_unstable();
        for marker in self.trace.markers.iter().filter(|marker| marker.domain == Some(domain)) {
            let stated = strings[marker.name].split('-').next().and_then(|count| count.parse().ok());
            let Some(flops) = stated.filter(|&flops: &u64| flops > 0) else { continue };
            let ran_in = |Interval { start, end }, stream| {
                let places = kernels.partition_point(|one| one.span.start < start)
                    ..kernels.partition_point(|one| one.span.start < end);
                places.filter(|&place| kernels[place].stream == stream).map(|place| place as u32).collect::<Vec<_>>()
            };
            let runs = marker.runs.iter().filter(|run| run.device == self.device.id);
            let mut groups: Vec<_> = runs.map(|run| ran_in(run.span, run.stream)).collect();
            if marker.runs.is_empty() {
                let later = &by_launch[by_launch.partition_point(|&(at, _)| at < marker.span.start)..];
                groups.push(
                    later.iter().take_while(|&&(at, _)| at <= marker.span.end).map(|&(_, place)| place).collect(),
                );
            }
            for group in groups {
                let Some(mut main) = group.first().copied() else { continue };
                group.iter().for_each(|&place| self.keep_main(&mut main, place));
                // The range's count covers all of its kernels, so the others must not add theirs.
                for place in group {
                    let work = Work { flops: (place == main).then_some(flops), ..self.work(place as usize) };
                    self.of_kernels.insert(place, work);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use npuprof_model::{HostBuilder, HostSpan, Launched, Marker, Op, SpanKind, Strings, TraceId};

    use super::*;

    /// A long transposition and a short product at level 0, both launched by one `aten::mm`.
    fn level_0_trace() -> Trace {
        let mut trace = Trace::new(TraceId::default(), Strings::default(), npuprof_base::Health::new("".as_ref()));
        let (builder, strings) = (HostBuilder::default(), trace.strings.clone());
        let inputs = Tensors::parse(&strings, "2,3;3,5", "c10::Half;c10::Half", "");
        let kind = builder.kind(&SpanKind { name: strings.intern("aten::mm"), inputs, ..SpanKind::default() });
        trace.host = builder.build(vec![HostSpan::new(kind, 10, 20, None)]);
        for (name, start, end) in
            [("aclnnMm_TransposeAiCore_Transpose", 30, 60), ("aclnnMm_MatMulCommon_MatMulV2", 60, 70)]
        {
            let op = trace.add_op(Op { name: strings.intern(name), ..Op::default() });
            let launched = Launched { at: 15, cause: Some(SpanId::new(0)), ..Launched::default() };
            let span = Interval { start, end };
            trace.device_mut(0).kernels.push(Kernel {
                span,
                launched,
                op,
                stream: 0,
                task: None,
                layer: None,
                communicates: false,
            });
        }
        trace
    }

    #[test]
    fn an_operators_work_goes_to_its_product_and_a_stated_count_wins() {
        let mut trace = level_0_trace();
        let flops = |trace: &Trace| [0, 1].map(|kernel| Utilisation::of(trace, &trace.devices[0]).work(kernel).flops);
        assert_eq!(flops(&trace), [None, Some(60)]);
        let (name, domain) = (trace.strings.intern("77-torch.mm"), Some(trace.strings.intern(FLOPS_DOMAIN)));
        trace.markers.push(Marker { span: Interval { start: 9, end: 21 }, name, domain, ..Marker::default() });
        assert_eq!(flops(&trace), [None, Some(77)]);
    }

    #[test]
    fn the_roofline_is_the_slower_of_computing_and_moving_and_needs_its_peak() {
        let hardware = Hardware { peak_flops: Some(1e12), peak_bandwidth: Some(1e9), ..Hardware::default() };
        let work = |flops, bytes, peak_factor| {
            Work { flops, bytes: Some(bytes), peak_factor, is_on_ai_cpu: false }.least_time(&hardware).map(f64::round)
        };
        assert_eq!([work(Some(8000), 2, Some(2)), work(Some(8000), 9, Some(1))], [Some(4.0), Some(9.0)]);
        assert_eq!([work(None, 3, None), work(Some(8000), 3, None)], [Some(3.0), None]);
    }
}
