//! The machines that can be simulated.

use npuprof_format::chip::Chip;

/// A chip as one of its cards describes itself.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub platform: u32,
    /// How fast the scheduler's counter runs.
    pub timer_hz: i64,
    pub core_mhz: u32,
    pub cube_cores: u16,
    pub vector_cores: u16,
    /// Kernels run on vector cores alone, or on both kinds at once.
    pub separate_vector_cores: bool,
    /// Mixed kernels and collectives run as the contexts of one task.
    pub contexts: bool,
    /// The metric group and events that `--aic-metrics=PipeUtilization` selects on cube cores, then on vector cores.
    pub pipe_metrics: [(&'static str, &'static str); 2],
    /// The events of `--l2=on`, where they are simulated.
    pub l2_events: Option<&'static str>,
}

const PIPES: (&str, &str) = ("PipeUtilization", "0x8,0xa,0x9,0xb,0xc,0xd,0x54,0x55");

pub const ASCEND_910A: Hardware = Hardware {
    platform: 1,
    timer_hz: 100_000_000,
    core_mhz: 1000,
    cube_cores: 32,
    vector_cores: 0,
    separate_vector_cores: false,
    contexts: false,
    pipe_metrics: [PIPES; 2],
    l2_events: None,
};

pub const ASCEND_310P: Hardware = Hardware {
    platform: 4,
    timer_hz: 38_400_000,
    core_mhz: 1080,
    cube_cores: 8,
    vector_cores: 7,
    l2_events: Some("0x78,0x79,0x77,0x71,0x6a,0x6c,0x74,0x62"),
    ..ASCEND_910A
};

pub const ASCEND_910B: Hardware = Hardware {
    platform: 5,
    timer_hz: 50_000_000,
    core_mhz: 1800,
    cube_cores: 24,
    vector_cores: 48,
    separate_vector_cores: true,
    contexts: true,
    pipe_metrics: [("PipeUtilizationExct", "0x416,0x417,0x9,0x302,0xc,0x303,0x54,0x55"), PIPES],
    l2_events: Some("0xF6,0xFB,0xFC,0xBF,0x90,0x91,0x9C,0x9D"),
};

pub const ASCEND_310B: Hardware = Hardware {
    platform: 7,
    timer_hz: 48_000_000,
    core_mhz: 1250,
    cube_cores: 1,
    vector_cores: 1,
    pipe_metrics: [("PipelineExecuteUtilization", "0x12c,0x49,0x4a,0x9,0x302,0xc,0xd,0x303"); 2],
    ..ASCEND_910A
};

pub const ASCEND_950: Hardware = Hardware {
    platform: 15,
    timer_hz: 1_000_000_000,
    core_mhz: 1650,
    cube_cores: 32,
    vector_cores: 64,
    separate_vector_cores: true,
    pipe_metrics: [("PipeUtilization", "0x501,0x301,0x1,0x701,0x202,0x203,0x34,0x35,0x714"); 2],
    ..ASCEND_910A
};

pub const HARDWARE: [Hardware; 5] = [ASCEND_910A, ASCEND_310P, ASCEND_910B, ASCEND_310B, ASCEND_950];

impl Hardware {
    /// # Panics
    /// If `platform` is no known chip's.
    pub fn chip(&self) -> &'static Chip {
        Chip::by_platform(self.platform).expect("simulated hardware is a known chip")
    }
}
