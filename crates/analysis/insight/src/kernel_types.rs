//! The types of kernels that were compiled for a single operator, which level 0 does not record.

use npuprof_model::{Kernel, Op, Sym, Trace};

/// How many spans up from a launch its operator may be: past CANN's calls and the task queue.
const DEPTH: usize = 8;

/// Such a kernel has its operator's name and a serial number, as in `Conv2D4` or `Conv2D4_MemSet`. The name alone does
/// not tell where the number begins, but the operator that launched it does.
pub(crate) fn complete(trace: &mut Trace) {
    let may_be_numbered = |op: &Op| {
        let first_part = trace.strings[op.name].split('_').next().unwrap_or_default();
        op.op_type.is_none() && first_part.ends_with(|letter: char| letter.is_ascii_digit())
    };
    let mut is_open: Vec<_> = trace.ops.iter().map(may_be_numbered).collect();
    if !is_open.contains(&true) {
        return;
    }
    let kernels = trace.devices.iter().flat_map(|device| device.kernels.iter());
    let firsts = kernels.filter(|kernel| std::mem::take(&mut is_open[kernel.op.index()]));
    let found: Vec<_> = firsts.filter_map(|kernel| Some((kernel.op, type_of(trace, kernel)?))).collect();
    for (op, op_type) in found {
        trace.ops[op.index()].op_type = Some(op_type);
    }
}

fn type_of(trace: &Trace, kernel: &Kernel) -> Option<Sym> {
    let (strings, host) = (&trace.strings, &trace.host);
    let callers = host.lineage(kernel.launched.cause?).take(DEPTH).map(|span| host.kind(span));
    let mut operators = callers.filter(|kind| kind.category.is_operator()).map(|kind| &strings[kind.name]);
    operators.find_map(|operator| type_in(&strings[trace.op(kernel).name], operator)).map(|name| strings.intern(name))
}

fn type_in<'a>(kernel: &'a str, operator: &'a str) -> Option<&'a str> {
    let rest = kernel.strip_prefix(operator)?;
    let (number, op_type) = rest.split_once('_').unwrap_or((rest, operator));
    number.parse::<u32>().ok().map(|_| op_type)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_after_the_operators_name_is_dropped() {
        let kernels = ["Conv2D4", "Conv2D10_MemSet", "Conv2D", "Conv2DBackpropInput5", "Relu6"];
        assert_eq!(kernels.map(|name| type_in(name, "Conv2D")), [Some("Conv2D"), Some("MemSet"), None, None, None]);
    }
}
