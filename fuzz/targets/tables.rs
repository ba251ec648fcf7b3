//! Exported tables and communication files.

#![no_main]

use npuprof_fuzz::{Damage, Seed, import};
use npuprof_model::Needs;
use npuprof_tables::Table;

const KERNELS: &str = "Step Id,Device_id,Model ID,Task ID,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),Wait Time(us),\
     Block Dim,Input Shapes,aicore_time(us),aic_total_cycles,aic_mac_ratio\n\
     1,0,4294967295,1,2,mm,MatMul,AI_CORE,1764246877074017.600\t,10.5,0,20,\"\"\"8,4;4,2\"\"\",10,330000,0.5\n\
     1,0,7,N/A,N/A,hcom_send__128_0_1,hcom_send_,HCCL,1764246877074030.000\t,5,1.9,0,N/A,N/A,N/A,N/A\n\
     2,0,7,2,2,add,Add,AI_CORE,1764246877074040.000\t,3,5,20,N/A,2.5,82500,0.1\n";
const SPREADSHEET: &str = "Op Name;Task Type;Task Start Time(us);Task Duration(us);Task Wait Time(us)\r\n\
     mm;AI_CORE;1,76425E+15;10,5;0\r\nadd;AI_CORE;1,76425E+15;3;2,25\r\n";
const STEP_TIMES: &str = "Device_id,Step,Computing,Communication(Not Overlapped),Communication,Free,Preparing\n0,1,7,1,2,3,4\n0,2,7,1,2,3,4\n";
const ITERATIONS: &str =
    "Device_id,Iteration ID,Iteration End(us),Iteration Time(us),Model ID\n0,1,1764246877074050.0,40,7\n";
const COLLECTIVES: &str = r#"{"step1": {"p2p": {"hcom_send__128_0_1@3985310405473756128": {"Communication Time Info":
     {"Start Timestamp(us)": 1764246877074030.0, "Elapse Time(ms)": 0.005},
     "Communication Bandwidth Info": {"HCCS": {"Transit Size(MB)": 8.5}, "RDMA": {"Transit Size(MB)": 1}}}}}}"#;
const LINKS: &str = r#"{"step1": {"p2p": {"send-total@128": {"0-1": {"Transport Type": "HCCS", "Transit Size(MB)": 2,
     "Transit Time(ms)": 0.5}}}}}"#;
const ALLOCATIONS: &str =
    "Name,Size(KB),Allocation Time(us),Release Time(us),Device Type\naten::mul,0.5,10,20,NPU:0\n,4,,15,NPU:0\n";
const ENGINE_ALLOCATIONS: &str = "Device_id,Name,Size(KB),Allocation Time(us),Duration(us)\n0,Add,2,11,5\n";
const MEMORY_RECORD: &str =
    "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Device Type\nPTA,10,1.5,2,NPU:0\nAPP,11,,9,NPU:0\n";
const MEMORY_USE: &str = "Device_id,event,memory(KB),timestamp(us)\n0,Device,3301024,12\n";
const OP_INFO: &str =
    "Op Name,Op Type,Task Duration(us),Block Dim,Device Id,Pid,Rated Freq,\ngemv,cube,494.2,2,0,1,1800,\n";
const OP_BLOCKS: &str =
    "block_id,sub_block_id,aic_time(us),aic_total_cycles,aic_cube_ratio,\n0,cube0,3,100,0.25,\n1,cube0,4,300,0.75,\n";

/// The tables that have to agree with each other.
const RUNS: [&[&str]; 9] = [
    &[KERNELS, STEP_TIMES],
    &[KERNELS, KERNELS],
    &[KERNELS, COLLECTIVES],
    &[SPREADSHEET],
    &[SPREADSHEET, ITERATIONS],
    &[COLLECTIVES, LINKS],
    &[ALLOCATIONS, MEMORY_RECORD],
    &[ENGINE_ALLOCATIONS, MEMORY_USE],
    &[OP_INFO, OP_BLOCKS],
];

npuprof_fuzz::target!(
    RUNS.map(|tables| Seed::of(["first", "second"].into_iter().zip(tables.iter().copied()))).into(),
    read
);

fn read(damage: &Damage) {
    let table = |file| Table::from_bytes("table", damage.bytes(file));
    let tables: Vec<_> = (0..damage.seed.files.len()).filter_map(table).collect();
    // In some variants the tables come one by one, so that the kernels of the first stand in for a timeline's.
    let at_once = if damage.variant < 64 { 1 } else { 2 };
    import(|trace| {
        tables.chunks(at_once).for_each(|tables| npuprof_tables::complete(trace, tables, Needs::ALL));
        Ok(())
    });
}
