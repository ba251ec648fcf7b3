//! A profile that is nearly all Python calls, as one with stacks is.

use std::io;
use std::path::Path;

use super::program::Program;
use super::{LAYERS, forward};

const STEPS: u64 = 10;
const FUNCTIONS: u64 = 500;

/// Writes a `*_ascend_pt` folder into `parent` with about so many calls of helpers, and always the same kernels.
pub fn write_python_calls(calls: u64, parent: &Path) -> io::Result<()> {
    let mut program = Program::new(&parent.join("python_ascend_pt"));
    for step in 1..=STEPS {
        program.operator(&format!("ProfilerStep#{step}"), |program| {
            let block = program.operator("aten::empty", |program| program.allocate(64));
            forward(program, 8, |program| call_helpers(program, calls / STEPS / LAYERS as u64));
            program.free(block);
            program.synchronize();
        });
    }
    program.finish()
}

/// Each helper calls two others, until there were `calls` in all.
fn call_helpers(program: &mut Program, calls: u64) {
    let Some(inner) = calls.checked_sub(1) else { return };
    let number = calls % FUNCTIONS;
    program.function(&format!("helpers.py({}): helper_{number}", 10 * number + 1), |program| {
        call_helpers(program, inner / 3);
        call_helpers(program, inner - inner / 3);
    });
}
