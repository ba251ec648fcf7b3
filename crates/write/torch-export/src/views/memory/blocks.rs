//! `operator_memory` and `OP_MEMORY`: the life of each block.

use npuprof_base::Sym;
use npuprof_capture::NO_ID;
use npuprof_sink::{Columns, Table, Value, columns};
use npuprof_system::allocations;
use npuprof_torch::TorchProfile;
use npuprof_torch::framework::Allocation;

use super::{DEVICE, EngineEvent, KB, PoolState, STREAM, device_name, megabytes};

const OPERATOR: &str = "The operator that allocated the block";
const SIZE: &str = "Its size";
const MADE: &str = "When it was allocated";
const FREED: &str = "When it was released";
const INACTIVE: &str = "When no stream used it any more";
const UNTIL_FREED: &str = "The time from its allocation to its release";
const UNTIL_INACTIVE: &str = "The time from its allocation until no stream used it";
const ALLOCATED_THEN: &str = "The size of all live blocks after the allocation";
const RESERVED_THEN: &str = "What the pool had reserved after the allocation";
const ACTIVE_THEN: &str = "The size of all active blocks after the allocation";
const ALLOCATED_AFTER: &str = "The size of all live blocks after the release";
const RESERVED_AFTER: &str = "What the pool had reserved after the release";
const ACTIVE_AFTER: &str = "The size of all active blocks after the release";

/// A block, with the state of its pool when it was made, freed, and no longer in use.
struct Block {
    operator: Option<Sym>,
    size: i64,
    made: PoolState,
    freed: Option<PoolState>,
    inactive: Option<PoolState>,
}

pub fn summary<'a>(torch: &'a TorchProfile, engine: &[EngineEvent]) -> Table<'a> {
    let (strings, mut of_engine) = (&torch.profile.strings, allocations(engine));
    for allocation in &mut of_engine {
        allocation.made.operator = strings.intern(&format!("cann::{}", &strings[allocation.made.operator]));
    }
    let columns = columns! { |block: &Block|
        let Block { made, freed, inactive, .. } = block;
        let end = freed.or(*inactive);
        "Name": Text = block.operator => OPERATOR,
        "Size(KB)": Real = block.size as f64 / KB => SIZE,
        "Allocation Time(us)": Time = Value::Stamp(made.time) => MADE,
        "Release Time(us)": Time = freed.map(|end| Value::Stamp(end.time)) => FREED,
        "Active Release Time(us)": Time = inactive.map(|end| Value::Stamp(end.time)) => INACTIVE,
        "Duration(us)": Real = freed.map(|end| Value::Micros(end.time - made.time)) => UNTIL_FREED,
        "Active Duration(us)": Real = inactive.map(|end| Value::Micros(end.time - made.time)) => UNTIL_INACTIVE,
        "Allocation Total Allocated(MB)": Real = megabytes(made.totals.allocated) => ALLOCATED_THEN,
        "Allocation Total Reserved(MB)": Real = megabytes(made.totals.reserved) => RESERVED_THEN,
        "Allocation Total Active(MB)": Real = made.active().map(megabytes) => ACTIVE_THEN,
        "Release Total Allocated(MB)": Real = end.map(|end| megabytes(end.totals.allocated)) => ALLOCATED_AFTER,
        "Release Total Reserved(MB)": Real = end.map(|end| megabytes(end.totals.reserved)) => RESERVED_AFTER,
        "Release Total Active(MB)": Real = end.and_then(|end| end.active()).map(megabytes) => ACTIVE_AFTER,
        "Stream Ptr": Integer = made.stream => STREAM,
        "Device Type": Text = device_name(made.device) => DEVICE,
    };
    of_blocks("operator_memory", torch, of_engine, columns)
}

pub fn table<'a>(torch: &'a TorchProfile, engine: &[EngineEvent]) -> Table<'a> {
    let columns = columns! { |block: &Block|
        let Block { made, freed, inactive, .. } = block;
        let end = freed.or(*inactive);
        "name": Integer = block.operator.map_or(NO_ID.into(), Value::Sym) => OPERATOR,
        "size": Integer = block.size => SIZE,
        "allocationTime": Integer = made.time => MADE,
        "releaseTime": Integer = freed.map(|end| end.time) => FREED,
        "activeReleaseTime": Integer = inactive.map(|end| end.time) => INACTIVE,
        "duration": Integer = freed.map(|end| end.time - made.time) => UNTIL_FREED,
        "activeDuration": Integer = inactive.map(|end| end.time - made.time) => UNTIL_INACTIVE,
        "allocationTotalAllocated": Integer = made.totals.allocated => ALLOCATED_THEN,
        "allocationTotalReserved": Integer = made.totals.reserved => RESERVED_THEN,
        "allocationTotalActive": Integer = made.active() => ACTIVE_THEN,
        "releaseTotalAllocated": Integer = end.map(|end| end.totals.allocated) => ALLOCATED_AFTER,
        "releaseTotalReserved": Integer = end.map(|end| end.totals.reserved) => RESERVED_AFTER,
        "releaseTotalActive": Integer = end.and_then(|end| end.active()) => ACTIVE_AFTER,
        "streamPtr": Integer = made.stream => STREAM,
        "deviceId": Integer = made.device => DEVICE,
    };
    of_blocks("OP_MEMORY", torch, allocations(engine), columns)
}

/// A row for each block of torch_npu's, and then for each of the graph engine's.
fn of_blocks<'a>(
    name: &str,
    torch: &'a TorchProfile,
    of_engine: Vec<npuprof_system::Allocation>,
    columns: Columns<'a, Block>,
) -> Table<'a> {
    let memory = &torch.framework.memory;
    let count = memory.allocations.len() + of_engine.len();
    let block_at = move |index: usize| match memory.allocations.get(index) {
        Some(&Allocation { op, allocated, freed, inactive }) => {
            let made = memory.event(allocated);
            let [freed, inactive] = [freed, inactive].map(|place| Some(memory.event(place?).into()));
            Block { operator: (op != Sym::EMPTY).then_some(op), size: made.size, made: made.into(), freed, inactive }
        }
        None => {
            let npuprof_system::Allocation { made, released } = &of_engine[index - memory.allocations.len()];
            let freed = released.as_ref().map(PoolState::from);
            Block { operator: Some(made.operator), size: made.size, made: made.into(), freed, inactive: None }
        }
    };
    Table::of_each(name, count, block_at, columns)
}
