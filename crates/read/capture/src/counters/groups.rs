//! Every `--aic-metrics` group as a table of formulas, in the order of its columns.
//!
//! The vendor weighs a few events differently by chip, and by task or by sample. The tables follow it, so that
//! numbers can be compared with those that users already have.

use npuprof_format::chip::EventSet;

use super::formula::{Formula, Pipe, bandwidth, busy, count, operations, per, share, share_of, volume};

/// A name in `sample.json` and its formulas. A name comes twice where collectors choose other events for it.
type Group = (&'static str, &'static [Formula]);

/// The tables of the groups called `name`, the most fitting first.
pub(super) fn tables(events: EventSet, is_sampled: bool, name: &str) -> impl Iterator<Item = &'static [Formula]> {
    let layers: &[&[Group]] = match (events, is_sampled) {
        (EventSet::Unified, false) => &[UNIFIED_BY_TASK, COMMON],
        (EventSet::Unified, true) => &[UNIFIED_SAMPLED, SAMPLED, COMMON],
        (EventSet::UnifiedNarrow, false) => &[NARROW, UNIFIED_BY_TASK, COMMON],
        (EventSet::UnifiedNarrow, true) => &[NARROW, UNIFIED_SAMPLED, SAMPLED, COMMON],
        (EventSet::Split, false) => &[COMMON],
        (EventSet::Split, true) => &[SAMPLED, COMMON],
        (EventSet::SplitWide, false) => &[wide::BY_TASK],
        (EventSet::SplitWide, true) => &[wide::SAMPLED, wide::BY_TASK],
    };
    layers.iter().copied().flatten().filter(move |group| group.0 == name).map(|group| group.1)
}

const VEC: Formula = busy("vec", Pipe::Vector, &[0x8]).vector();
const MAC: Formula = busy("mac", Pipe::Mac, &[0xa]).cube();
const SCALAR: Formula = busy("scalar", Pipe::Scalar, &[0x9]);
const MTE1: Formula = busy("mte1", Pipe::Mte1, &[0xb]).cube();
const MTE2: Formula = busy("mte2", Pipe::Mte2, &[0xc]);
const MTE3: Formula = busy("mte3", Pipe::Mte3, &[0xd]);
const FIXPIPE: Formula = busy("fixpipe", Pipe::Fixpipe, &[0x303]).cube();
const ICACHE: Formula = share_of("icache_miss_rate", &[0x55], 0x54);

const MAC_FP16: Formula = share("mac_fp16_ratio", &[0x49]).cube();
const MAC_INT8: Formula = share("mac_int8_ratio", &[0x4a]).cube();
const VEC_FP32: Formula = share("vec_fp32_ratio", &[0x4b]).vector();
const VEC_FP16: Formula = share("vec_fp16_ratio", &[0x4c, 0x4d]).vector();
const VEC_INT32: Formula = share("vec_int32_ratio", &[0x4e]).vector();
const VEC_MISC: Formula = share("vec_misc_ratio", &[0x4f]).vector();
const CUBE_FOPS: Formula = operations("cube_fops", &[0x49, 0x4a], &[8192.0, 16384.0]).cube();
const VECTOR_FOPS: Formula =
    operations("vector_fops", &[0x4b, 0x4c, 0x4d, 0x4e, 0x4f], &[64.0, 128.0, 64.0, 64.0, 32.0]).vector();

const UB_READ: Formula = bandwidth("ub_read_bw", &[0x15], &[128.0]).vector();
const UB_WRITE: Formula = bandwidth("ub_write_bw", &[0x16], &[128.0]).vector();
const L1_READ: Formula = bandwidth("l1_read_bw", &[0x31], &[512.0]).cube();
const L1_WRITE: Formula = bandwidth("l1_write_bw", &[0x32], &[128.0]).cube();
const MAIN_READ: Formula = bandwidth("main_mem_read_bw", &[0x12], &[8.0]);
const MAIN_WRITE: Formula = bandwidth("main_mem_write_bw", &[0x13], &[8.0]);
const L2_READ: Formula = bandwidth("l2_read_bw", &[0xf], &[256.0]);
const L2_WRITE: Formula = bandwidth("l2_write_bw", &[0x10], &[256.0]);

const L0A_READ: Formula = bandwidth("l0a_read_bw", &[0x1b], &[512.0]).cube();
const L0A_WRITE: Formula = bandwidth("l0a_write_bw", &[0x1c], &[512.0]).cube();
const L0B_READ: Formula = bandwidth("l0b_read_bw", &[0x21], &[512.0]).cube();
const L0B_WRITE: Formula = bandwidth("l0b_write_bw", &[0x22], &[256.0]).cube();
const L0C_READ: Formula = bandwidth("l0c_read_bw", &[0x27], &[256.0]).vector();
const L0C_WRITE: Formula = bandwidth("l0c_write_bw", &[0x29], &[256.0]).vector();
const L0C_CUBE_READ: Formula = bandwidth("l0c_read_bw_cube", &[0x28], &[1024.0]).cube();
const L0C_CUBE_WRITE: Formula = bandwidth("l0c_write_bw_cube", &[0x2a], &[1024.0]).cube();

const VECTOR_READ: Formula = bandwidth("ub_read_bw_vector", &[0x43], &[32.0]).vector();
const VECTOR_WRITE: Formula = bandwidth("ub_write_bw_vector", &[0x44], &[32.0]).vector();
const SCALAR_READ: Formula = bandwidth("ub_read_bw_scalar", &[0x37], &[16.0]);
const SCALAR_WRITE: Formula = bandwidth("ub_write_bw_scalar", &[0x38], &[16.0]);
const MTE_READ: Formula = bandwidth("ub_read_bw_mte", &[0x3d], &[16.0]).unlisted();
const MTE_WRITE: Formula = bandwidth("ub_write_bw_mte", &[0x3e], &[16.0]).unlisted();
const TWO_PORT_VECTOR_READ: Formula = VECTOR_READ.of(&[0x17f, 0x180]);

const MAIN_READS: Formula = volume("read_main_memory_datas", &[0x50d, 0x50e], &[128.0]);
const MAIN_WRITES: Formula = volume("write_main_memory_datas", &[0x50c], &[128.0]);
const GM_TO_L1: Formula = volume("GM_to_L1_datas", &[0x32, 0x206], &[256.0, -256.0]);
const L0C_TO_L1: Formula = volume("L0C_to_L1_datas", &[0x206], &[128.0]);
const L0C_TO_GM: Formula = volume("L0C_to_GM_datas", &[0x20c, 0x206], &[128.0, -128.0]);
const GM_TO_UB: Formula = volume("GM_to_UB_datas", &[0x3e], &[128.0]);
const UB_TO_GM: Formula = volume("UB_to_GM_datas", &[0x3d], &[128.0]);

const COMMON: &[Group] = &[
    ("PipeUtilization", &[VEC, MAC, SCALAR, MTE1, MTE2, MTE3, ICACHE]),
    ("PipeUtilizationExct", &[MAC.of(&[0x416, 0x417]), SCALAR, MTE1.of(&[0x302]), MTE2, FIXPIPE, ICACHE]),
    (
        "PipelineExecuteUtilization",
        &[
            VEC.named("vec_exe").of(&[0x12c]),
            MAC.named("mac_exe").of(&[0x49, 0x4a]),
            SCALAR.named("scalar_exe"),
            MTE1.named("mte1_exe").of(&[0x302]),
            MTE2.named("mte2_exe"),
            MTE3.named("mte3_exe"),
            FIXPIPE.named("fixpipe_exe"),
        ],
    ),
    ("ArithmeticUtilization", &[MAC_FP16, MAC_INT8, VEC_FP32, VEC_FP16, VEC_INT32, VEC_MISC, CUBE_FOPS, VECTOR_FOPS]),
    ("Memory", &[UB_READ, UB_WRITE, L1_READ, L1_WRITE, MAIN_READ, MAIN_WRITE, L2_READ, L2_WRITE]),
    ("MemoryL0", &[L0A_READ, L0A_WRITE, L0B_READ, L0B_WRITE, L0C_READ, L0C_WRITE, L0C_CUBE_READ, L0C_CUBE_WRITE]),
    ("MemoryUB", &[VECTOR_READ, VECTOR_WRITE, SCALAR_READ, SCALAR_WRITE]),
    ("MemoryUB", &[TWO_PORT_VECTOR_READ, VECTOR_WRITE.of(&[0x191]), SCALAR_READ, SCALAR_WRITE]),
    ("MemoryAccess", &[MAIN_READS, MAIN_WRITES, GM_TO_L1, L0C_TO_L1, L0C_TO_GM, GM_TO_UB, UB_TO_GM]),
    (
        "ResourceConflictRatio",
        &[
            share("vec_bankgroup_cflt_ratio", &[0x64]).vector(),
            share("vec_bank_cflt_ratio", &[0x65]).vector(),
            share("vec_resc_cflt_ratio", &[0x66]).vector(),
        ],
    ),
    (
        "L2Cache",
        &[
            count("write_cache_hit", &[0x500]),
            count("write_cache_miss_allocate", &[0x502]),
            count("r0_read_cache_hit", &[0x504]),
            count("r0_read_cache_miss_allocate", &[0x506]),
            count("r1_read_cache_hit", &[0x508]),
            count("r1_read_cache_miss_allocate", &[0x50a]),
        ],
    ),
];

const NARROW_VECTOR_FOPS: Formula = VECTOR_FOPS.weighing(&[64.0, 128.0, 64.0, 16.0, 16.0]);
const NARROW: &[Group] = &[(
    "ArithmeticUtilization",
    &[MAC_FP16, MAC_INT8, VEC_FP32, VEC_FP16, VEC_INT32, VEC_MISC, CUBE_FOPS, NARROW_VECTOR_FOPS],
)];

const UNIFIED_BY_TASK: &[Group] = &[
    ("Memory", &[UB_READ, UB_WRITE, L1_READ, L1_WRITE.weighing(&[256.0]), MAIN_READ, MAIN_WRITE]),
    (
        "MemoryL0",
        &[
            L0A_READ,
            L0A_WRITE,
            L0B_READ.weighing(&[256.0]),
            L0B_WRITE,
            L0C_READ,
            L0C_WRITE,
            L0C_CUBE_READ.weighing(&[256.0]),
            L0C_CUBE_WRITE.weighing(&[256.0]),
        ],
    ),
];

const UNIFIED_SAMPLED: &[Group] = &[("Memory", &[UB_READ, UB_WRITE, L1_READ, L1_WRITE, MAIN_READ, MAIN_WRITE])];

const SAMPLED_VECTOR_WRITE: Formula = VECTOR_WRITE.weighing(&[16.0]);
const SAMPLED: &[Group] = &[
    ("Memory", &[UB_READ, UB_WRITE, L1_READ, L1_WRITE, L2_READ, L2_WRITE, MAIN_READ, MAIN_WRITE]),
    ("MemoryUB", &[VECTOR_READ, SAMPLED_VECTOR_WRITE, SCALAR_READ, SCALAR_WRITE, MTE_READ, MTE_WRITE]),
    (
        "MemoryUB",
        &[
            TWO_PORT_VECTOR_READ,
            SAMPLED_VECTOR_WRITE.of(&[0x191]),
            SCALAR_READ,
            SCALAR_WRITE,
            MTE_READ.of(&[0x1a5]),
            MTE_WRITE.of(&[0x1a6]),
        ],
    ),
    (
        "MemoryAccess",
        &[
            MAIN_READS,
            MAIN_WRITES,
            GM_TO_L1.named("gm_to_l1_datas"),
            L0C_TO_L1.named("l0c_to_l1_datas"),
            L0C_TO_GM.named("l0c_to_gm_datas"),
            GM_TO_UB.named("gm_to_ub_datas"),
            UB_TO_GM.named("ub_to_gm_datas"),
        ],
    ),
];

/// The groups of chips with ten counters, whose events have other numbers.
mod wide {
    use super::{Formula, Group, bandwidth, count, per, share, share_of};

    const VEC: Formula = super::VEC.of(&[0x501]);
    const MAC: Formula = super::MAC.of(&[0x301]);
    const SCALAR: Formula = super::SCALAR.of(&[0x1]);
    const MTE1: Formula = super::MTE1.of(&[0x701]);
    const MTE2: Formula = super::MTE2.of(&[0x202]);
    const MTE3: Formula = super::MTE3.of(&[0x203]);
    const FIXPIPE: Formula = super::FIXPIPE.of(&[0x714]);
    const ICACHE: Formula = share_of("icache_miss_rate", &[0x35], 0x34);

    const UB_READ: Formula = super::UB_READ.of(&[0x56f, 0x571]).weighing(&[128.0, 32.0]);
    const UB_WRITE: Formula = super::UB_WRITE.of(&[0x570]);
    const SAMPLED_UB_READ: Formula = UB_READ.weighing(&[128.0]);
    const SAMPLED_UB_WRITE: Formula = UB_WRITE.of(&[0x570, 0x572]);
    const L1_READ: Formula = super::L1_READ.of(&[0x707]);
    const L1_WRITE: Formula = super::L1_WRITE.of(&[0x709]).weighing(&[256.0]);
    const MAIN_READ: Formula = super::MAIN_READ.of(&[0x400]);
    const MAIN_WRITE: Formula = super::MAIN_WRITE.of(&[0x401]);
    const NEWER_MAIN_READ: Formula = MAIN_READ.of(&[0x422]);
    const NEWER_MAIN_WRITE: Formula = MAIN_WRITE.of(&[0x423]);

    const VECTOR_READ: Formula = super::VECTOR_READ.of(&[0x571]);
    const VECTOR_WRITE: Formula = super::VECTOR_WRITE.of(&[0x572]);
    const SCALAR_READ: Formula = super::SCALAR_READ.of(&[0x3]);
    const SCALAR_WRITE: Formula = super::SCALAR_WRITE.of(&[0x5]);
    const FIXPIPE_WRITE: Formula = bandwidth("fixp2ub_write_bw", &[0x70c], &[256.0]);

    pub const BY_TASK: &[Group] = &[
        ("PipeUtilization", &[VEC, MAC, SCALAR, MTE1, MTE2, MTE3, FIXPIPE, ICACHE]),
        (
            "ArithmeticUtilization",
            &[super::MAC_FP16.of(&[0x323]), super::MAC_INT8.of(&[0x324]), super::CUBE_FOPS.of(&[0x323, 0x324])],
        ),
        ("Memory", &[UB_READ, UB_WRITE, L1_READ, L1_WRITE, MAIN_READ, MAIN_WRITE]),
        ("Memory", &[UB_READ, UB_WRITE, L1_READ, L1_WRITE, NEWER_MAIN_READ, NEWER_MAIN_WRITE]),
        (
            "MemoryL0",
            &[
                super::L0A_READ.of(&[0x304]),
                super::L0A_WRITE.of(&[0x703]),
                super::L0B_READ.of(&[0x306]).weighing(&[256.0]),
                super::L0B_WRITE.of(&[0x705]),
                super::L0C_READ.of(&[0x712]),
                super::L0C_CUBE_READ.of(&[0x30a]).weighing(&[256.0]),
                super::L0C_CUBE_WRITE.of(&[0x308]).weighing(&[256.0]),
            ],
        ),
        ("MemoryUB", &[VECTOR_READ, VECTOR_WRITE, SCALAR_READ, SCALAR_WRITE, FIXPIPE_WRITE]),
        (
            "ResourceConflictRatio",
            &[
                share("vec_bank_cflt_ratio", &[0x540, 0x556]).vector(),
                per("vec_resc_cflt_ratio", &[0x528], 0x502).vector(),
            ],
        ),
        (
            "L2Cache",
            &[
                count("read_local_l2_hit", &[0x424]),
                count("read_local_l2_miss", &[0x425]),
                count("read_local_l2_victim", &[0x426]),
                count("write_local_l2_hit", &[0x42a]),
                count("write_local_l2_miss", &[0x42b]),
                count("write_local_l2_victim", &[0x42c]),
            ],
        ),
    ];

    pub const SAMPLED: &[Group] = &[
        ("PipeUtilization", &[VEC, MAC, SCALAR, MTE1, MTE2, MTE3, ICACHE, FIXPIPE]),
        ("Memory", &[SAMPLED_UB_READ, SAMPLED_UB_WRITE, L1_READ, L1_WRITE, MAIN_READ, MAIN_WRITE]),
        ("Memory", &[SAMPLED_UB_READ, SAMPLED_UB_WRITE, L1_READ, L1_WRITE, NEWER_MAIN_READ, NEWER_MAIN_WRITE]),
        (
            "MemoryUB",
            &[
                FIXPIPE_WRITE,
                VECTOR_READ,
                VECTOR_WRITE.weighing(&[16.0]),
                SCALAR_READ,
                SCALAR_WRITE,
                super::MTE_READ.of(&[0x204]),
                super::MTE_WRITE.of(&[0x206]),
            ],
        ),
    ];
}
