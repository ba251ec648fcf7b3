//! Raw data, its text export and its database give the same answers, as far as each holds the facts.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use npuprof_sim::{Job, torch};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rows;
use crate::support::{files_under, npuprof, reference};

const VIEWS: [&str; 8] =
    ["kernels", "api_calls", "markers", "collectives", "steps", "operators", "modules", "allocations"];

/// The parts of `top` that need neither the chip's peaks nor the moment at which each task was submitted, which no
/// export holds.
const OF_TOP: [(&str, &str); 7] = [
    ("time", "duration_ns computing_ns communication_ns exposed_ns idle_ns"),
    ("kernels", "type core count total_ns min_ns p50_ns p99_ns max_ns flops bytes bound"),
    ("collectives", "type count total_ns p50_ns max_ns"),
    ("devices", "rank device duration_ns computing_ns exposed_ns idle_ns steps waited_ns kept_waiting_ns"),
    ("steps", "step duration_ns computing_ns exposed_ns idle_ns inferred phase tokens layers flops"),
    ("phases", "phase steps tokens p50_ns"),
    ("gaps", "device step start_ns duration_ns next_kernel"),
];

/// One query for every cell of every view, and for the sums of the cycles.
static QUERY: LazyLock<String> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    Job { kernels: 17, layers: 1, ..Job::default() }.write(folder.path()).unwrap();
    let whole = |view| {
        let query = format!("SELECT name FROM pragma_table_info('{view}') WHERE 1 OR EXISTS (SELECT 1 FROM {view})");
        let pair = |column: &Value| format!("'{0}', \"{0}\"", column["name"].as_str().unwrap());
        let pairs: Vec<_> = rows(folder.path(), &query).iter().map(pair).collect();
        assert!(pairs.len() > 5, "{view}");
        format!("(SELECT json_group_array(json_object({})) FROM {view}) AS {view}", pairs.join(", "))
    };
    let counters = "(SELECT json_group_object(name, total) FROM (SELECT name, total(value) AS total FROM counters \
        WHERE name LIKE '%total_cycles' AND value > 0 GROUP BY name)) AS counters";
    format!("SELECT {}, {counters}", VIEWS.map(whole).join(", "))
});

fn answers(input: &Path) -> Value {
    let views = rows(input, &QUERY).remove(0);
    let parse = |(view, text): (&String, &Value)| (view.clone(), serde_json::from_str(text.as_str().unwrap()).unwrap());
    let mut all = Value::Object(views.as_object().unwrap().iter().map(parse).collect());
    if all["kernels"] != json!([]) {
        let top = npuprof("top DIR --json --allow-partial", input).exits(0).json();
        for (part, fields) in OF_TOP {
            let pick = |row: &Value| {
                fields.split(' ').map(|field| (field, row.get(field).unwrap().clone())).collect::<Value>()
            };
            all["top"][part] =
                top[part].as_array().map_or_else(|| pick(&top[part]), |rows| rows.iter().map(pick).collect());
        }
        all["top"]["findings"] = findings(&top);
        all["top"]["idle"] = idle_causes(&top);
    }
    all
}

/// `low-utilisation` needs the chip's peaks.
fn findings(top: &Value) -> Value {
    let found = top["findings"].as_array().unwrap().iter().filter(|found| found["code"] != "low-utilisation");
    let mut named: Vec<_> = found.map(|found| format!("{} {}", found["code"], found["ranks"])).collect();
    named.sort();
    json!(named.join(", "))
}

/// The share of the idle time that each kind has. Those around a launch are told apart by its exact moment,
/// which no export holds.
fn idle_causes(top: &Value) -> Value {
    let time = |kinds: &str| {
        let rows = top["idle"].as_array().unwrap().iter();
        let own = rows.filter(|row| kinds.split(' ').any(|kind| row["kind"] == kind));
        own.map(|row| row["total_ns"].as_f64().unwrap()).sum::<f64>()
            / top["time"]["idle_ns"].as_f64().unwrap().max(1.0)
    };
    let launching = "launch call operator synchronisation device unrecorded";
    [launching, "python", "data_loader", "garbage_collection", "compilation", "setup", "unknown"]
        .into_iter()
        .map(|kinds| (kinds, time(kinds)))
        .collect()
}

/// Adds the paths at which two answers differ. A table's ratios have three decimals, and shares of the idle time may
/// differ by two points.
fn compare(path: &str, raw: &Value, exported: &Value, differences: &mut Vec<(String, String)>) {
    let tolerance = if path.starts_with(".top.idle") { 0.02 } else { 6e-4 };
    match (raw, exported) {
        (Value::Object(raw), Value::Object(exported)) if raw.len() == exported.len() => {
            raw.iter().for_each(|(key, raw)| {
                compare(&format!("{path}.{key}"), raw, exported.get(key).unwrap_or(&Value::Null), differences)
            })
        }
        (Value::Array(raw), Value::Array(exported)) if raw.len() == exported.len() => {
            raw.iter().zip(exported).for_each(|(raw, exported)| compare(path, raw, exported, differences))
        }
        (Value::Number(a), Value::Number(b))
            if a.is_f64() && (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < tolerance => {}
        _ if raw == exported || differences.iter().any(|(known, _)| known == path) => {}
        _ => differences
            .push((path.into(), format!("{:.80} in the raw data, {:.80}", raw.to_string(), exported.to_string()))),
    }
}

/// The endings of the paths that may differ, because the export lacks the fact.
fn not_held(raw: &Value, exported: &Value, is_torch: bool, is_database: bool) -> Vec<&'static str> {
    // Only PyTorch's exports state the rank.
    let mut paths = if is_torch { vec![] } else { vec![".rank"] };
    // At level 0 a timeline hides CANN's calls. An operator's id counts them, and inferred steps begin at them.
    if !is_database && is_torch && exported["api_calls"] == json!([]) {
        paths.extend([".api_calls", "operator_id", "parent_id", "forward_id", ".host_start_ns", ".host_end_ns"]);
    }
    // Only raw data tells when a kernel was submitted that no call is linked to.
    if exported["kernels"].as_array().unwrap().iter().all(|kernel| kernel["call_id"].is_null()) {
        paths.extend([".unknown", "device unrecorded"]);
    }
    // Two pipes may be equally busy to a table's three decimals.
    if !is_database && raw["kernels"].as_array().unwrap().iter().any(has_tied_pipes) {
        paths.push(".bound");
    }
    paths
}

fn has_tied_pipes(kernel: &Value) -> bool {
    let ratios = kernel.as_object().unwrap().iter().filter(|(column, _)| column.ends_with("_ratio"));
    let mut ratios: Vec<_> = ratios.filter_map(|(_, ratio)| ratio.as_f64()).collect();
    ratios.sort_by(f64::total_cmp);
    matches!(ratios[..], [.., second, first] if first - second < 1e-3)
}

/// Exports a copy of some raw data, and says where the answers from each kind of export differ from its own.
fn disagreements(raw: &Path) -> Vec<String> {
    let folder = TempDir::new().unwrap();
    let all = folder.path().join("all");
    assert!(Command::new("cp").args(["-r", "--no-preserve=mode"]).arg(raw).arg(&all).status().unwrap().success());
    let is_torch = files_under(raw).iter().any(|path| path.to_string_lossy().contains("_ascend_pt/"));
    npuprof(if is_torch { "torch DIR --type text --allow-partial" } else { "export DIR --allow-partial" }, &all)
        .exits(0);
    for path in files_under(&all) {
        let below = path.strip_prefix(&all).unwrap().to_str().unwrap();
        let kinds: &[_] = match below {
            _ if is_torch && below.contains("/PROF_") => &[],
            _ if below.ends_with(".db") => &["database"],
            _ if below.contains("/profiler_") => &["database", "text"],
            _ if below.to_lowercase().contains("profiler_output/") => &["text"],
            _ => &[],
        };
        for copy in kinds.iter().map(|kind| folder.path().join(kind).join(below)) {
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::hard_link(&path, copy).unwrap();
        }
    }
    let (of_raw, mut found) = (answers(raw), Vec::new());
    for kind in ["text", "database"] {
        let (exported, mut differences) = (answers(&folder.path().join(kind)), Vec::new());
        compare("", &of_raw, &exported, &mut differences);
        let excused = not_held(&of_raw, &exported, is_torch, kind == "database");
        differences.retain(|(path, _)| !excused.iter().any(|ending| path.ends_with(ending)));
        // No table of a database has the iterations of graphs, so its steps are inferred and cover another time.
        if kind == "database" && !is_torch && of_raw["steps"][0]["inferred"] == 0 {
            let needs_steps = |path: &str| path.starts_with(".top.") && !path.starts_with(".top.kernels");
            differences.retain(|(path, _)| !path.contains(".step") && !needs_steps(path));
        }
        found.extend(
            differences.iter().map(|(path, values)| format!("{}: {path}: {values} in the {kind}", raw.display())),
        );
    }
    found
}

#[test]
fn a_simulated_job_gives_the_same_answers_from_every_source() {
    let folder = TempDir::new().unwrap();
    torch::write(&Job { kernels: 106, ranks: 2, ..Job::default() }, folder.path()).unwrap();
    assert_eq!(disagreements(folder.path()), [""; 0]);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn every_reference_capture_gives_the_same_answers_from_every_source() {
    let cases: Vec<_> = fs::read_dir(reference("captures")).unwrap().map(|case| case.unwrap().path()).collect();
    assert!(cases.len() > 40);
    let found: Vec<_> = cases.iter().flat_map(|case| disagreements(&case.join("capture"))).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}
