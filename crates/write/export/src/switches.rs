//! The file given to `--reports`, which selects the timeline's lanes.

use std::collections::BTreeSet;
use std::path::Path;

use npuprof_base::Error;
use npuprof_format::metadata::Document;
use npuprof_sink::Views;

const KEY: &str = "json_process";
const SWITCHES: &str = "ascend acc_pmu cann ddr stars_chip_trans hbm communication ccu hccs os_runtime_api network_usage \
    disk_usage memory_usage cpu_usage msproftx npu_mem overlap_analyse pcie sio stars_soc step_trace freq llc nic roce qos \
    device_tx low_power biu_perf ub block_detail dpu fusion_task";

/// The lanes that are switched on. One that the file leaves out is off.
#[derive(Clone, Debug, Hash)]
pub struct LaneSwitches(BTreeSet<String>);

impl LaneSwitches {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let refuse = |cause: String| {
            let form = format!("write {{\"{KEY}\": {{\"ascend\": true, \"cann\": false}}}} with any of: {SWITCHES}");
            Error::input(path, cause, form)
        };
        let document = Document::read(path).map_err(|cause| refuse(format!("cannot read it: {cause}")))?;
        let switches = document.0.get(KEY).and_then(|value| value.as_object());
        let mut on = BTreeSet::new();
        for (name, value) in switches.ok_or_else(|| refuse(format!("it has no object \"{KEY}\"")))? {
            if !Self::is_switch(name) {
                return Err(refuse(format!("no lane is called {name:?}")));
            }
            let is_on = value.as_bool().ok_or_else(|| refuse(format!("{name:?} is neither true nor false")))?;
            on.extend(is_on.then(|| name.clone()));
        }
        Ok(Self(on))
    }

    fn is_switch(name: &str) -> bool {
        SWITCHES.split(' ').any(|switch| switch == name)
    }

    /// Drops the lanes that are off. One that has no switch in the file's format is always on.
    pub fn apply(&self, views: &mut Views) {
        views.lanes.retain(|lane| self.0.contains(lane.switch) || !Self::is_switch(lane.switch));
    }
}
