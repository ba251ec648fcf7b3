//! Writes a large job whose rank 5 has a slow chip: `parallel_job OUT TENSOR PIPELINE DATA LAYERS STEPS`.

use npuprof_sim::{Fault, Layout, ParallelJob, Slow};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let usage = "usage: parallel_job OUT TENSOR PIPELINE DATA LAYERS STEPS";
    let out = std::env::args().nth(1).ok_or(usage)?;
    let numbers: Vec<u32> = std::env::args().skip(2).map(|word| word.parse()).collect::<Result<_, _>>()?;
    let [tensor @ (1..), pipeline @ (1..), data @ (1..), layers, steps] = numbers[..] else { return Err(usage.into()) };
    let faults = vec![Fault { what: Slow::Chip, factor: 1.3, ranks: vec![5] }];
    ParallelJob { layers, steps, faults, ..ParallelJob::new(Layout { tensor, pipeline, data }) }.write(out.as_ref())?;
    Ok(())
}
