//! The value of every configuration key before any option is applied.

use serde_json::{Map, Value};

const EMPTY: &str = "acl ai_core_metrics ai_core_profiling ai_core_profiling_events ai_core_profiling_metrics \
    ai_core_profiling_mode ai_core_status ai_ctrl_cpu_profiling_events ai_vector_status aicpuTrace \
    aiv_metrics aiv_profiling aiv_profiling_events aiv_profiling_metrics aiv_profiling_mode app \
    app_dir app_env app_location app_parameters ddr_profiling ddr_profiling_events delayTime devices \
    durationTime hbmProfiling hbm_profiling_events hcclTrace hostSysUsage host_sys hwts_log \
    hwts_log1 instrProfiling jobInfo job_id l2CacheTaskProfiling l2CacheTaskProfilingEvents \
    llc_profiling llc_profiling_events memServiceflow msprof_llc_profiling mstxDomainExclude \
    mstxDomainInclude npuEvents ntsMetrics ntsPmuEvents opType pcieProfiling profMode profiling_mode \
    profiling_options qosEvents qosProfiling result_dir runtimeTrace stars_acsq_task storageLimit \
    taskBlock taskBlockShink ts_cpu_hot_function ts_cpu_profiling_events ts_cpu_usage ts_fw_training \
    ts_keypoint ts_memcpy ts_task_track ts_timeline";

const OFF: &str = "aiCtrlCpuProfiling ai_core_lpm aicoreShape ccuInstr cpu_profiling dvpp_profiling geApi \
    hardware_mem hccsProfiling hostAllPidCpuProfiling hostAllPidMemProfiling host_cpu_profiling \
    host_disk_profiling host_mem_profiling host_network_profiling host_numa_profiling \
    host_osrt_profiling hscb interconnection_profiling io_profiling memProfiling msprof msproftx \
    nicProfiling pcSampling pid_profiling prof_level pureCpu roceProfiling runtimeApi sys_profiling \
    taskMemory taskTsfw tsCpuProfiling ubProfiling";

const EVERY_20_MS: &str = "cpu_sampling_interval ddr_interval dvpp_sampling_interval hbmInterval hccsInterval \
    hostProfilingSamplingInterval interconnection_sampling_interval llc_interval memInterval \
    pcieInterval ubInterval";

pub(super) fn defaults() -> Map<String, Value> {
    let groups: [(Value, &str); _] = [
        ("".into(), EMPTY),
        ("off".into(), OFF),
        (20.into(), EVERY_20_MS),
        ("on".into(), "appMemProfiling sysLp taskTime taskTrace"),
        ("all".into(), "aicScale"),
        (false.into(), "hostProfiling isCancel"),
        (10.into(), "aicore_sampling_interval aiv_sampling_interval io_sampling_interval nicInterval roceInterval"),
        (100.into(), "pid_sampling_interval sys_sampling_interval"),
        ((-1).into(), "host_sys_pid msprofBinPid profiling_period"),
        (0.into(), "ddr_master_id"),
        (50.into(), "host_disk_freq"),
        (1000.into(), "instrProfilingFreq"),
        (10_000.into(), "sysLpFreq"),
        (20_000.into(), "hardware_mem_sampling_interval"),
    ];
    groups.iter().flat_map(|(value, keys)| keys.split(' ').map(|key| (key.into(), value.clone()))).collect()
}
