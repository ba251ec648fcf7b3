//! The events of the Arm Cortex-A55's performance monitor, with Arm's names in the case that msprof prints.

/// The first number of each run of events, and their names.
const RUNS: &[(u64, &str)] = &[
    (
        0x00,
        "Sw_incr L1i_cache_refill L1i_tlb_refill L1d_cache_refill L1d_cache L1d_tlb_refill Ld_retired \
        St_retired Inst_retired Exc_taken Exc_return Cid_write_retired Pc_write_retired Br_immed_retired \
        Br_return_retired Unaligned_ldst_retired Br_mis_pred Cpu_cycles Br_pred Mem_access L1i_cache \
        L1d_cache_wb L2d_cache L2d_cache_refill L2d_cache_wb Bus_access Memory_error Inst_spec \
        Ttbr_write_retired Bus_cycles Chain",
    ),
    (0x20, "L2d_cache_allocate Br_retired Br_mis_pred_retired Stall_frontend Stall_backend L1d_tlb L1i_tlb"),
    (0x2D, "L2d_tlb_refill"),
    (0x2F, "L2d_tlb"),
    (0x34, "Dtlb_walk Itlb_walk Ll_cache_rd Ll_cache_miss_rd Remote_access_rd"),
    (
        0x40,
        "L1d_cache_ld L1d_cache_st L1d_cache_refill_ld L1d_cache_refill_st L1d_cache_refill_inner \
        L1d_cache_refill_outer",
    ),
    (0x50, "L2d_cache_ld L2d_cache_st L2d_cache_refill_ld L2d_cache_refill_st"),
    (0x60, "Bus_access_ld Bus_access_st"),
    (0x66, "Mem_access_ld Mem_access_st"),
    (
        0x70,
        "Ld_spec St_spec Ldst_spec Dp_spec Ase_spec Vfp_spec Pc_write_spec Crypto_spec Br_immed_spec \
        Br_return_spec Br_indirect_spec",
    ),
    (0x86, "Exc_irq Exc_fiq"),
    (
        0xC1,
        "L2d_cache_refill_prefetch L1d_cache_refill_prefetch L2d_ws_mode L1d_ws_mode_entry L1d_ws_mode \
        Predecode_error",
    ),
    (
        0xC9,
        "Br_cond_pred Br_indirect_mis_pred Br_indirect_addr_mis_pred Br_cond_mis_pred Br_indirect_addr_pred \
        Br_return_addr_pred Br_return_addr_mis_pred L2d_llwalk_tlb L2d_llwalk_tlb_refill L2d_l2walk_tlb \
        L2d_l2walk_tlb_refill L2d_s2_tlb L2d_s2_tlb_refill L2d_cache_stash_dropped",
    ),
    (
        0xE1,
        "Stall_frontend_cache Stall_frontend_tlb Stall_frontend_pderr Stall_backend_ilock \
        Stall_backend_ilock_agu Stall_backend_ilock_fpu Stall_backend_ld Stall_backend_st \
        Stall_backend_ld_cache Stall_backend_ld_tlb Stall_backend_st_stb Stall_backend_st_tlb",
    ),
];

pub fn event_name(event: u64) -> Option<&'static str> {
    let (first, names) = RUNS.iter().rfind(|(first, _)| *first <= event)?;
    names.split(' ').nth(usize::try_from(event - first).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_between_runs_have_no_name() {
        let names = [0x11, 0x1E, 0x1F, 0x20, 0xEC, 0xED].map(event_name);
        assert_eq!(
            names,
            [Some("Cpu_cycles"), Some("Chain"), None, Some("L2d_cache_allocate"), Some("Stall_backend_st_tlb"), None]
        );
    }
}
