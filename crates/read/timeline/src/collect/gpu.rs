//! The events that Kineto writes about a GPU, under CUDA or ROCm.

use npuprof_exported::{Work, call_kind};
use npuprof_model::{Collective, HostSpan, Interval, Kernel, Launched, Nanos, Op, Task, TaskKind};

use super::{Collector, Named, Shared};
use crate::event::{Arg, Event, integer};
use crate::records::{Lane, MemoryEvent};
use crate::scan::{items, unescape};

/// PyTorch's number for the host among the types of device.
const CPU: i64 = 0;

fn launched(event: &Event) -> Launched {
    Launched { call: event.id_in(Arg::Call), ..Launched::default() }
}

fn stream(event: &Event) -> u32 {
    event.id_in(Arg::Stream).unwrap_or_else(|| event.thread())
}

impl Collector<'_> {
    fn gpu_lane(&mut self, event: &Event) -> &mut Lane {
        let lane = self.records.lane(event.process());
        lane.gpu.get_or_insert_with(|| event.integer(Arg::Device).and_then(|id| id.try_into().ok()).unwrap_or(0));
        lane
    }

    pub(super) fn add_gpu_call(&mut self, event: &Event, span: Interval) {
        let (Shared { strings, host, .. }, thread) = (self.shared, event.thread());
        let kind = self.kinds.get([event.category, &thread.to_le_bytes(), event.name], || {
            let level = if event.category == b"cuda_driver" { "driver" } else { "runtime" };
            host.kind(&call_kind(strings, &unescape(event.name), level, thread))
        });
        self.records.spans.push(HostSpan::new(kind, span.start, span.end, event.id_in(Arg::Call)));
    }

    /// A memset counts as a kernel, as it is one on an NPU.
    pub(super) fn add_gpu_kernel(&mut self, event: &Event, span: Interval) {
        let own_name = event.name.strip_prefix(b"void ").unwrap_or(event.name);
        if event.has(Arg::CollectiveName) || own_name.starts_with(b"nccl") || own_name.starts_with(b"rccl") {
            return self.add_gpu_collective(event, span);
        }
        let shared = self.shared;
        let named = self.names.get([b"kernel", event.name, event.raw(Arg::Grid)], || {
            let text = unescape(event.name);
            let (name, op_type) = (shared.strings.intern(&text), Some(shared.strings.intern(function_in(&text))));
            let grid = items(event.raw(Arg::Grid)).filter_map(|size| u32::try_from(integer(size)?).ok());
            let blocks = grid.reduce(u32::saturating_mul).unwrap_or(0);
            Named {
                work: Work::Kernel,
                name,
                op: Some((shared.op(Op { name, op_type, blocks, ..Op::default() }), false)),
            }
        });
        let Some((op, communicates)) = named.op else { return };
        let (launched, stream) = (launched(event), stream(event));
        self.gpu_lane(event).kernels.push(Kernel { span, launched, op, stream, task: None, layer: None, communicates });
    }

    fn add_gpu_collective(&mut self, event: &Event, span: Interval) {
        let word = |arg| Some(event.raw(arg)).filter(|raw| !raw.is_empty()).map(|raw| self.shared.intern(raw));
        let (strings, name) = (&self.shared.strings, unescape(event.name));
        let op_type = word(Arg::CollectiveName).unwrap_or_else(|| strings.intern(function_in(&name)));
        let collective = Collective {
            span,
            launched: launched(event),
            name: strings.intern(&name),
            op_type: Some(op_type),
            stream: Some(stream(event)),
            group: word(Arg::GroupName),
            group_name: word(Arg::GroupName),
            group_size: event.id_in(Arg::GroupSize),
            peer: event.id_in(Arg::OtherRank),
            elements: event.integer(Arg::Elements).and_then(|count| count.try_into().ok()),
            data_type: word(Arg::DataType),
            is_point_to_point: Collective::name_is_point_to_point(&strings[op_type]),
            ..Collective::default()
        };
        self.gpu_lane(event).collectives.push((event.thread(), collective));
    }

    pub(super) fn add_gpu_copy(&mut self, event: &Event, span: Interval) {
        let (name, launched) = (self.shared.intern(event.name), launched(event));
        self.gpu_lane(event).tasks.push(Task { span, launched, name, stream: stream(event), kind: TaskKind::Copy });
    }

    pub(super) fn add_memory_event(&mut self, event: &Event, time: Nanos) {
        if !self.shared.needs.memory || event.integer(Arg::DeviceType).is_none_or(|kind| kind == CPU) {
            return;
        }
        let device = event.integer(Arg::Device).and_then(|id| id.try_into().ok());
        if let (Some(device), Some(address), Some(bytes)) =
            (device, event.integer(Arg::Address), event.integer(Arg::Bytes))
        {
            let [allocated, reserved] = [Arg::Allocated, Arg::Reserved].map(|arg| event.integer(arg));
            let thread = event.thread();
            self.records.memory.push(MemoryEvent { time, address, bytes, allocated, reserved, thread, device });
        }
    }
}

/// The bare name of the function in a C++ signature, which serves as a kernel's type.
fn function_in(signature: &str) -> &str {
    let own = signature.strip_prefix("void ").unwrap_or(signature);
    let own = own
        .split_once("(anonymous namespace)::")
        .filter(|(scope, _)| !scope.contains(['<', '(']))
        .map_or(own, |(_, own)| own);
    let qualified = own.split(['<', '(']).next().unwrap_or(own);
    let name = qualified.rsplit("::").next().unwrap_or(qualified).trim();
    // A name such as `Kernel` or `kernel` says nothing without its template's arguments.
    if name.is_empty() || name.trim_end_matches('2').eq_ignore_ascii_case("kernel") { signature } else { name }
}

#[cfg(test)]
mod tests {
    use super::function_in;

    #[test]
    fn a_kernels_type_is_its_function() {
        assert_eq!(function_in("void at::native::reduce_kernel<512, at::X>(at::Y)"), "reduce_kernel");
        assert_eq!(function_in("void at::native::(anonymous namespace)::CatCopy<float>(int)"), "CatCopy");
        assert_eq!(function_in("Memset (Device)"), "Memset");
        assert_eq!(function_in("void cutlass::Kernel2<gemm>(P)"), "void cutlass::Kernel2<gemm>(P)");
    }
}
