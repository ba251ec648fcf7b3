//! A made-up trace of a transformer on a GPU, laid out as PyTorch's Kineto writes one with shapes, stacks and memory.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

const KERNELS_PER_STEP: u64 = 1400;
/// Times are in nanoseconds.
const LAUNCH_PERIOD: u64 = 30_000;
const STEP_PERIOD: u64 = (KERNELS_PER_STEP + 10) * LAUNCH_PERIOD;
const HOST: [u32; 2] = [4242, 4242];
const DEVICE: [u32; 2] = [0, 7];

/// An operator, the one inside it, its kernel, and how long that takes.
const WORK: [(&str, &str, &str, u64); 5] = [
    ("aten::linear", "aten::mm", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_execute_kernel", 21_000),
    (
        "aten::to",
        "aten::copy_",
        "void at::native::unrolled_elementwise_kernel<at::native::copy_kernel_cuda>(int)",
        6000,
    ),
    (
        "aten::mul",
        "aten::mul_",
        "void at::native::elementwise_kernel<128, 4, at::native::MulFunctor<float> >(int)",
        9000,
    ),
    (
        "aten::mean",
        "aten::sum",
        "void at::native::reduce_kernel<512, 1, at::native::MeanOps<float, float> >(int)",
        7000,
    ),
    (
        "aten::scaled_dot_product_attention",
        "aten::_flash_attention_forward",
        "void flash_fwd_kernel<64, 128>()",
        19_000,
    ),
];

struct Trace(BufWriter<File>);

fn micros(nanos: u64) -> String {
    format!("{}.{:03}", nanos / 1000, nanos % 1000)
}

impl Trace {
    fn event(&mut self, head: &str, [pid, tid]: [u32; 2], time: u64, rest: &str) -> io::Result<()> {
        let time = micros(1_428_625_000_000_000 + time);
        write!(self.0, "  {{\n    {head}, \"pid\": {pid}, \"tid\": {tid},\n    \"ts\": {time}, {rest}\n  }},\n")
    }

    fn span(
        &mut self,
        [category, name]: [&str; 2],
        lane: [u32; 2],
        [start, length]: [u64; 2],
        args: &str,
    ) -> io::Result<()> {
        let rest = format!("\"dur\": {},\n    \"args\": {{\n      {args}\n    }}", micros(length));
        self.event(&format!(r#""ph": "X", "cat": "{category}", "name": "{name}""#), lane, start, &rest)
    }

    /// All that one launch leaves. Its kernel ends before the next one begins.
    fn launch(&mut self, number: u64, time: u64) -> io::Result<()> {
        let (outer, inner, kernel, typical) = WORK[number as usize % WORK.len()];
        let (jitter, rows, id) = (number * 7919 % 997, 512 * (1 + number % 7), 4 * number + 1000);
        let frame = format!("model.py({}): forward", 100 + number % 40);
        for (depth, name) in (0..).zip([frame.as_str(), "<built-in method of Tensor object at 0x7f0000000000>"]) {
            let args = format!(r#""Python parent id": null, "Python id": {0}, "Ev Idx": {0}"#, id + depth);
            self.span(["python_function", name], HOST, [time + depth * 500, 28_000 - depth * 1000 - jitter], &args)?;
        }
        for (depth, name) in (0..).zip([outer, inner, "aten::empty"]) {
            let args = format!(
                r#""External id": {0},"Record function id": 0, "Concrete Inputs": ["", ""], "Input type": ["c10::BFloat16", "c10::BFloat16"], "Input Strides": [[1024, 1], [1024, 1]], "Input Dims": [[{rows}, 1024], [1024, 1024]], "Ev Idx": {0}"#,
                id + depth
            );
            let length = [22_000, 20_000, 3000][depth as usize] - jitter;
            self.span(["cpu_op", name], HOST, [time + 2000 + depth * 1000, length], &args)?;
        }
        for (after, bytes) in [(5000, rows as i64 * 2048), (29_000, rows as i64 * -2048)] {
            let args = format!(
                r#""args": {{"Total Reserved": 2629828608, "Total Allocated": {}, "Bytes": {bytes}, "Addr": 137877174353920, "Device Id": 0, "Device Type": 1, "Ev Idx": {id}}}"#,
                1_000_000_000 + bytes.max(0)
            );
            self.event(
                r#""ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]""#,
                HOST,
                time + after,
                &args,
            )?;
        }
        let (link, called, run) =
            (format!(r#""External id": {}, "correlation": {id}"#, id + 1), time + 9000, time + 15_000);
        self.span(
            ["cuda_runtime", "cudaLaunchKernel"],
            HOST,
            [called, 4000 + jitter],
            &format!(r#"{link}, "cbid": 211"#),
        )?;
        let args = format!(
            r#"{link}, "queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, "shared memory": 0, "blocks per SM": 13.575758, "warps per SM": 54.303032, "grid": [{rows}, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 85"#
        );
        self.span(["kernel", kernel], DEVICE, [run, typical + jitter], &args)?;
        self.event(&format!(r#""ph": "s", "id": {id}"#), HOST, called, r#""cat": "ac2g", "name": "ac2g""#)?;
        self.event(&format!(r#""ph": "f", "id": {id}"#), DEVICE, run, r#""cat": "ac2g", "name": "ac2g", "bp": "e""#)
    }
}

/// Writes whole steps with at least so many kernels, of about 3 KB each.
pub fn write(kernels: u64, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut trace = Trace(BufWriter::new(File::create(folder.join("rank0.pt.trace.json"))?));
    writeln!(trace.0, r#"{{"schemaVersion": 1, "distributedInfo": {{"rank": 0}}, "traceEvents": ["#)?;
    for step in 0..kernels.div_ceil(KERNELS_PER_STEP) {
        let (name, start) = (format!("ProfilerStep#{}", step + 1), step * STEP_PERIOD);
        trace.span(
            ["user_annotation", &name],
            HOST,
            [start, STEP_PERIOD - 1000],
            &format!(r#""External id": {}"#, step + 1),
        )?;
        for place in 0..KERNELS_PER_STEP {
            trace.launch(step * KERNELS_PER_STEP + place, start + (place + 1) * LAUNCH_PERIOD)?;
        }
    }
    writeln!(
        trace.0,
        r#"  {{"name": "process_name", "ph": "M", "ts": 0, "pid": 0, "tid": 0, "args": {{"name": "python3"}}}}]}}"#
    )?;
    trace.0.flush()
}
