//! Each crate depends only on what its folder may use. `docs/architecture.md` gives the reasons.

use std::path::Path;
use std::process::Command;

/// The writers of the vendor's files, which need every detail of the raw data.
const VENDOR_WRITERS: [&str; 4] = ["write/export", "write/torch-export", "write/query", "write/comm-analysis"];

/// Whether a crate may depend on another. Both are named by their paths below `crates/`.
fn may_use(user: &str, used: &str) -> bool {
    let group = |path: &str| path.split('/').next().unwrap_or_default().to_owned();
    let allowed: &[&str] = match group(user).as_str() {
        "memory" => return false,
        "base" | "format" | "model" => &[],
        "read" => &["read", "model", "format"],
        "analysis" => &["analysis", "model"],
        "write" if VENDOR_WRITERS.contains(&user) => &["write", "analysis", "model", "read", "format"],
        // Otherwise a writer of answers could reach the raw data through one of the vendor's.
        "write" if VENDOR_WRITERS.contains(&used) => &[],
        "write" => &["write", "analysis", "model"],
        "record" => &["record", "format"],
        "app" => return true,
        "dev" if user == "dev/bench" => return true,
        "dev" => &["format"],
        _ => return false,
    };
    matches!(used, "base" | "memory") || allowed.contains(&group(used).as_str())
}

/// Each crate with each other one that it depends on. What only its tests use does not count.
fn dependencies() -> Vec<(String, String)> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(crates).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |folder: &Path| folder.strip_prefix(crates).unwrap().to_str().unwrap().to_owned();
    let mut all = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let user = name(Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap());
        let built_with = package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"] != "dev");
        all.extend(built_with.filter_map(|used| Some((user.clone(), name(Path::new(used["path"].as_str()?))))));
    }
    all
}

#[test]
fn no_crate_has_a_forbidden_dependency() {
    let all = dependencies();
    assert!(all.contains(&("read/system".into(), "read/capture".into())), "{all:?}");
    let forbidden: Vec<_> = all.iter().filter(|(user, used)| !may_use(user, used)).collect();
    assert!(forbidden.is_empty(), "the first of each pair may not depend on the second: {forbidden:?}");
}

#[test]
fn the_rules_keep_reading_analysing_and_writing_apart() {
    for (user, used) in [
        ("read/system", "write/sink"),
        ("analysis/structure", "read/input"),
        ("analysis/structure", "write/sink"),
        ("write/perfetto", "read/capture"),
        ("write/perfetto", "write/export"),
        ("model", "format"),
        ("record/launch", "read/capture"),
        ("dev/sim", "read/capture"),
    ] {
        assert!(!may_use(user, used), "{user} may use {used}");
    }
}
