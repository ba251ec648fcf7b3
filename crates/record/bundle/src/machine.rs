//! What the manifest says about this machine: versions, and Ascend's own environment variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::manifest::Versions;

/// Whether a variable is Ascend's own and so may leave the machine.
pub fn is_shareable(name: &str) -> bool {
    ["ASCEND_", "HCCL_"].iter().any(|prefix| name.starts_with(prefix))
        && !["KEY", "TOKEN", "SECRET", "PASSW"].iter().any(|word| name.contains(word))
}

pub fn environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| is_shareable(name))
        .collect()
}

pub fn versions() -> Versions {
    let toolkits: Vec<PathBuf> =
        ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"].iter().filter_map(std::env::var_os).map(Into::into).collect();
    let component = |folders: &[&str]| {
        toolkits.iter().flat_map(|root| folders.iter().map(|folder| root.join(folder))).find_map(|dir| version(&dir))
    };
    let driver_root = setting(Path::new("/etc/ascend_install.info"), "Driver_Install_Path_Param");
    let uname = rustix::system::uname();
    Versions {
        npuprof: env!("CARGO_PKG_VERSION").into(),
        system: [uname.sysname(), uname.release(), uname.machine()].map(|part| part.to_string_lossy()).join(" "),
        cann: component(&["share/info/runtime", "runtime"]),
        atc: component(&["share/info/ge-compiler", "compiler", "atc"]),
        driver: version(&Path::new(driver_root.as_deref().unwrap_or("/usr/local/Ascend")).join("driver")),
    }
}

fn version(component: &Path) -> Option<String> {
    setting(&component.join("version.info"), "Version")
}

fn setting(file: &Path, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim().to_owned()))
}
