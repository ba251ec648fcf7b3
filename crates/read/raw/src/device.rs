//! A device's tasks become kernels and other tasks.

use npuprof_base::{Strings, Sym};
use npuprof_capture::host::{self as raw, Core};
use npuprof_capture::{CallId, Launch, NO_ID, Operator, Profile, Site};
use npuprof_exported::hardware_with;
use npuprof_format::chip;
use npuprof_model::{Device, Hardware, Kernel, Launched, Needs, Op, OpId, Task, TaskKind, Tensors, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{collectives, counters};

pub(crate) fn add_all(trace: &mut Trace, profile: &Profile, needs: Needs) {
    let operators = profile.host.operators.par_iter().with_min_len(256);
    trace.ops = operators.map(|operator| op_of(operator, &profile.strings)).collect();
    for (source, site) in profile.devices_with_sites() {
        let mut device = Device { hardware: hardware(site), holes: source.holes.clone(), ..Device::new(source.id) };
        let ((), (counters, (collectives, traffic))) = rayon::join(
            || add_tasks(&mut device, &mut trace.ops, profile, source),
            || (counters::of(profile, source, site, needs), collectives::of(profile, source)),
        );
        trace.devices.push(Device { counters, collectives, traffic, ..device });
    }
}

pub(crate) fn known(text: Sym) -> Option<Sym> {
    (text != Sym::NA).then_some(text)
}

/// Until the host's spans exist, `cause` stays empty and `call` stands for it.
pub(crate) fn launched(at: i64, call: Option<CallId>, model: u32) -> Launched {
    Launched { at, cause: None, call: call.map(|call| call.index() as u32), graph: (model != NO_ID).then_some(model) }
}

fn hardware(site: &Site) -> Hardware {
    let info = site.device_info();
    let name = site.chip_is_known.then_some(site.chip.name);
    hardware_with(chip::peaks(name, info.number("ai_core_num"), info.number("aic_frequency"), None))
}

fn op_of(operator: &Operator, strings: &Strings) -> Op {
    let tensors = |raw::Tensors { shapes, data_types, formats }| {
        Tensors::parse(strings, &strings[shapes], &strings[data_types], &strings[formats])
    };
    Op {
        name: operator.name,
        op_type: known(operator.op_type),
        core: known(operator.core_name),
        blocks: operator.blocks,
        inputs: tensors(operator.inputs),
        outputs: tensors(operator.outputs),
    }
}

fn add_tasks(device: &mut Device, ops: &mut Vec<Op>, profile: &Profile, source: &npuprof_capture::Device) {
    let strings = &profile.strings;
    let mut is_transfer = vec![false; source.tasks.len()];
    source.comm.transfers.iter().for_each(|transfer| is_transfer[transfer.task as usize] = true);
    let kernel_count = source.tasks.iter().filter(|task| profile.kernel(source, task).is_some()).count();
    device.kernels.reserve_exact(kernel_count);
    device.tasks.reserve_exact(source.tasks.len() - kernel_count);
    let (mut on_ai_cpu, mut types) = (FxHashMap::default(), FxHashMap::default());
    for (task, is_transfer) in source.tasks.iter().zip(is_transfer) {
        let launch: &Launch = source.launch(task);
        let (span, stream) = (task.span(), launch.key.stream);
        let launched = launched(if launch.host_type.is_some() { launch.at } else { 0 }, launch.call, launch.model);
        let operator = profile.operator(launch);
        let computes = profile.computes(source, launch);
        if let Some((id, operator)) = launch.operator.zip(operator).filter(|(_, operator)| !operator.is_auxiliary) {
            let mut op = OpId::new(id.index());
            // Level 0 records no kind of core, and an operator's tasks on the AI CPU have the name of those on cores.
            if operator.core.is_none() && matches!(task.device_type.name(), "AI_CPU" | "AICPU_H" | "AICPU_D") {
                op = *on_ai_cpu.entry(op).or_insert_with(|| {
                    ops.push(Op { core: Some(Core::AI_CPU.name(strings)), ..ops[id.index()].clone() });
                    OpId::new(ops.len() - 1)
                });
            }
            let task = Some(launch.key.task);
            device.kernels.push(Kernel { span, launched, op, stream, task, layer: None, communicates: !computes });
        } else if computes || !launch.is_split {
            let reported = profile.host_type(launch);
            let (name, kind) = *types.entry((reported, task.device_type)).or_insert_with(|| {
                let name = reported.unwrap_or_else(|| strings.intern(task.device_type.name()));
                (name, TaskKind::of_name(&strings[name]))
            });
            let kind = match kind {
                _ if computes => TaskKind::KernelPart,
                _ if is_transfer => TaskKind::Transfer,
                _ => kind,
            };
            device.tasks.push(Task { span, launched, name, stream, kind });
        }
    }
}
