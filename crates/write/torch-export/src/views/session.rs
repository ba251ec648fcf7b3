//! What the framework adds to the database's tables about the collection itself.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;

use npuprof_capture::Code;
use npuprof_export::views::session::{self, enumeration, host_info, rank_device_map};
use npuprof_format::metadata::read_text;
use npuprof_sink::Views;
use serde_json::value::RawValue;

use super::api;
use npuprof_torch::{TorchProfile, folder};

const BAD_METADATA: Code = Code::loss("bad-user-metadata", "all else was used; META_DATA lacks what this file says");

const ENVIRONMENT: &str = "ENV_VARIABLES";
/// The variables that torch_npu reports.
const VARIABLES: [&str; 9] = [
    "ASCEND_GLOBAL_LOG_LEVEL",
    "HCCL_RDMA_TC",
    "HCCL_RDMA_SL",
    "ACLNN_CACHE_LIMIT",
    "HOST_CACHE_CAPACITY",
    "ASCEND_ENHANCE_ENABLE",
    "PYTORCH_NPU_ALLOC_CONF",
    "ASCEND_LAUNCH_BLOCKING",
    "HCCL_ALGO",
];

/// It comes after the capture's tables, to continue or replace them.
pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    let metadata = metadata(torch);
    views.table(|| enumeration("ENUM_API_TYPE", api::TYPES));
    views.table(|| session::metadata(metadata));
    views.database.retain(|table| table.name != "RANK_DEVICE_MAP");
    views.table(|| rank_device_map(&torch.profile, torch.settings.rank));
    if !torch.has_capture() {
        // Readers expect one row, and only a capture says which host it was.
        views.table(|| host_info(0, "N/A"));
    }
}

/// The environment, then each key of `profiler_metadata.json` with its value as JSON.
fn metadata(torch: &TorchProfile) -> Vec<(String, String)> {
    let path = torch.path.join(folder::METADATA);
    let parse = |text: String| Ok(serde_json::from_str::<BTreeMap<String, Box<RawValue>>>(&text)?);
    let recorded = read_text(&path).and_then(parse).unwrap_or_else(|cause: io::Error| {
        if cause.kind() != io::ErrorKind::NotFound {
            torch.profile.health.find(&BAD_METADATA, &path, format!("it is unusable: {cause}"));
        }
        BTreeMap::new()
    });
    let environment = recorded.get(ENVIRONMENT).map_or_else(own_environment, |value| value.get().into());
    let all = [(ENVIRONMENT.into(), environment)]
        .into_iter()
        .chain(recorded.into_iter().map(|(key, value)| (key, value.get().into())));
    all.map(|(key, json): (String, String)| (key, in_ascii(&json))).collect()
}

/// The profiler does not record the environment when it is to export the database alone.
fn own_environment() -> String {
    let entry = |name| format!("\"{name}\": {}", serde_json::Value::from(std::env::var(name).unwrap_or_default()));
    format!("{{{}}}", VARIABLES.map(entry).join(", "))
}

/// The same JSON, with other characters escaped as Python escapes them.
fn in_ascii(json: &str) -> String {
    json.encode_utf16().fold(String::new(), |mut text, unit| {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => text.push(byte.into()),
            None => drop(write!(text, "\\u{unit:04x}")),
        }
        text
    })
}
