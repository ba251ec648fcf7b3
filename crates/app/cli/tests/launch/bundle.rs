//! `npuprof bundle`, with a script in place of ATC.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually, signal};

const ATC: &str = "./atc --model=net.onnx --log=error --output=net \\\n    --input_shape='x:1,3;y:1 2'";
const INFER: &str = "sh -c 'echo logging=$ASCEND_SLOG_PRINT_TO_STDOUT/$ASCEND_GLOBAL_LOG_LEVEL; sleep 0.2'";

fn field(number: u8, body: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, u8::try_from(body.len()).ok().filter(|length| *length < 128).unwrap()], body].concat()
}

/// A model with an initializer and a constant in a subgraph, both stored outside it.
fn onnx(initializer: &str, constant: &str) -> Vec<u8> {
    let tensor = |location: &str| field(13, &[field(1, b"location"), field(2, location.as_bytes())].concat());
    let subgraph = field(1, &field(5, &field(5, &tensor(constant))));
    field(7, &[field(1, &field(5, &field(6, &subgraph))), field(5, &tensor(initializer))].concat())
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(crate::sandbox::fixture("atc.sh"), sandbox.path("atc")).unwrap();
    sandbox.write("net.onnx", onnx("net.data", "./weights/branch.bin"));
    sandbox.write("net.data", "first");
    sandbox.write("weights/branch.bin", "second");
    sandbox
}

/// Unpacks with the system's tar into the folder `b` and returns the manifest.
fn unpack(sandbox: &Sandbox) -> Value {
    assert!(Command::new("tar").args(["xzf", "b.tar.gz"]).current_dir(sandbox.path("")).status().unwrap().success());
    serde_json::from_str(&sandbox.read("b/manifest.json")).unwrap()
}

fn column(manifest: &Value, list: &str, key: &str) -> Value {
    manifest[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn files_in(manifest: &Value, folder: &str) -> Vec<String> {
    let paths: Vec<String> = serde_json::from_value(column(manifest, "files", "path")).unwrap();
    paths.iter().filter_map(|path| Some(path.strip_prefix(folder)?.to_owned())).collect()
}

#[test]
fn the_whole_procedure_ends_in_one_archive() {
    let sandbox = project().env("ASCEND_GLOBAL_LOG_LEVEL", "2").env("DB_URL", "hunter2").env("ASCEND_TOKEN", "hunter2");
    sandbox.write("cann/share/info/runtime/version.info", "Version=9.1.0\n");
    let sandbox = sandbox.env("ASCEND_HOME_PATH", "cann");
    let made = sandbox.run(&["bundle", "--atc", ATC, "--run", INFER, "-o", "b.tar.gz"]).exits(0);
    made.prints("models/net.om").prints("run/PROF_");

    let manifest = unpack(&sandbox);
    assert_eq!(manifest["schema_version"], 1);
    assert_eq!(column(&manifest, "steps", "name"), json!(["atc", "inference", "profiler", "report"]));
    assert_eq!(column(&manifest, "steps", "exit_code"), json!([0, 0, 0, 0]));
    assert_eq!(manifest["missing"], json!([]));
    assert_eq!(manifest["versions"]["cann"], "9.1.0");
    assert_eq!(manifest["environment"], json!({"ASCEND_GLOBAL_LOG_LEVEL": "2", "ASCEND_HOME_PATH": "cann"}));
    assert_eq!((&manifest["fusion"]["passes_matched"], &manifest["fusion"]["passes_applied"]), (&json!(2), &json!(1)));
    assert_eq!(files_in(&manifest, "models/"), ["net.data", "net.om", "net.onnx", "weights/branch.bin"]);
    assert!(files_in(&manifest, "run/").iter().any(|path| path.contains("mindstudio_profiler_output/")));

    let atc_log = sandbox.read("b/logs/atc.log");
    assert!(atc_log.contains("[DEBUG]") && atc_log.contains("shape x:1,3;y:1 2"), "{atc_log}");
    assert_eq!(sandbox.read("b/logs/inference.log"), "logging=1/1\n");
    assert!(sandbox.read("b/logs/profiler.log").contains("logging=/\n"));
    assert_eq!(sandbox.read("b/atc/fusion_result.json"), sandbox.read("fusion_result.json"));
    assert!(sandbox.read("b/report.html").contains("</html>"));
    let first = "a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e";
    assert!(
        manifest["files"].as_array().unwrap().contains(&json!({"path": "models/net.data", "size": 5, "sha256": first}))
    );
    assert!(sandbox.list("", ".npuprof").is_empty());
    sandbox.run(&["bundle", "--verify", "b.tar.gz"]).exits(0).prints("is intact");
}

#[test]
fn failed_steps_are_recorded_and_old_results_are_not_taken() {
    let sandbox = project();
    sandbox.write("net.om", "from last week");
    sandbox.write("fusion_result.json", "{}");
    fs::remove_file(sandbox.path("net.onnx")).unwrap();
    sandbox.run(&["bundle", "--atc", ATC, "--run", "./absent", "-o", "b.tar.gz"]).exits(0).prints("atc: exit code 255");

    let manifest = unpack(&sandbox);
    assert_eq!(column(&manifest, "steps", "exit_code"), json!([255, null, 2]));
    assert_eq!(manifest["errors"][1]["text"], "E10410: The file [net.onnx] does not exist.");
    let missing = ["fusion_result.json", "the OM file", "logs/inference.log", "the profile of --run", "net.onnx"];
    assert_eq!(column(&manifest, "missing", "what"), json!(missing));
    assert_eq!(files_in(&manifest, ""), ["logs/atc.log", "logs/profiler.log"]);
}

#[test]
fn finds_what_atc_writes_elsewhere() {
    let sandbox = project().env("ASCEND_WORK_PATH", "work");
    let atc = "./atc --model=net.onnx --output=net --input_shape=x:-1 --external_weight=1";
    sandbox.run(&["bundle", "--atc", atc, "-o", "b.tar.gz"]).exits(0);
    let manifest = unpack(&sandbox);
    assert_eq!(files_in(&manifest, "atc/"), ["fusion_result.json"]);
    assert_eq!(files_in(&manifest, "models/")[2..4], ["net_linux_aarch64.om", "weight/weight_0a1b"]);

    sandbox.run(&["bundle", "--atc", atc, "--model", "net.onnx", "--no-models", "-o", "b.tar.gz"]).exits(0);
    assert_eq!(files_in(&unpack(&sandbox), ""), ["atc/fusion_result.json", "logs/atc.log"]);
}

#[test]
fn a_model_brings_only_files_from_its_own_folder() {
    let sandbox = project();
    sandbox.write("other/net.onnx", onnx("../net.data", "lost.bin"));
    sandbox.write("broken.onnx", "not protobuf");
    let models = ["net.onnx", "other/net.onnx", "./net.onnx", "broken.onnx"].map(|model| format!("--model={model}"));
    let args: Vec<&str> = ["bundle", "-o", "b.tar.gz"].into_iter().chain(models.iter().map(String::as_str)).collect();
    sandbox.run(&args).exits(0).prints("outside the model's folder").prints("other/lost.bin").prints("not valid ONNX");
    let expected = ["-2/net.onnx", "/broken.onnx", "/net.data", "/net.onnx", "/weights/branch.bin"];
    assert_eq!(files_in(&unpack(&sandbox), "models"), expected);
}

#[test]
fn a_profile_folder_gives_its_captures_and_no_secrets() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--output=job/rank0", "sleep", "0.2"]).exits(0);
    let capture = format!("job/rank0/{}", sandbox.list("job/rank0", "PROF_")[0]);
    let mut sample: Value = serde_json::from_str(&sandbox.read(&format!("{capture}/host/sample.json"))).unwrap();
    sample["app_env"] = "DB_URL=hunter2;ASCEND_X=1".into();
    sandbox.write(&format!("{capture}/host/sample.json"), sample.to_string());
    sandbox.write(&format!("{capture}/host/sample.json.done"), format!("filesize:{}\n", sample.to_string().len()));
    sandbox.write("job/notes.txt", "hunter2");
    std::os::unix::fs::symlink(sandbox.path("job/notes.txt"), sandbox.path(&format!("{capture}/link"))).unwrap();
    fs::remove_dir_all(sandbox.path(&format!("{capture}/mindstudio_profiler_output"))).unwrap();

    sandbox.run(&["bundle", "--profile", "job", "-o", "b.tar.gz"]).exits(0).prints("links are not followed");
    let manifest = unpack(&sandbox);
    assert!(files_in(&manifest, "export/").iter().any(|path| path.contains("host_mem_usage")));
    assert!(sandbox.list(&capture, "mindstudio").is_empty());
    for path in files_in(&manifest, "") {
        let bytes = fs::read(sandbox.path(&format!("b/{path}"))).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{path}");
    }
    let bundled = sandbox.read(&format!("{}/host/sample.json", capture.replacen("job", "b/profile", 1)));
    assert!(bundled.contains(r#""app_env":"ASCEND_X=1""#) && bundled.len() == sample.to_string().len());
}

#[test]
fn an_interrupt_ends_the_step_and_keeps_the_bundle() {
    let sandbox = Sandbox::new();
    let running =
        sandbox.spawn(&["bundle", "--run", "sh -c 'echo begun; touch ready; exec sleep 60'", "-o", "b.tar.gz"]);
    eventually(|| sandbox.path("ready").exists());
    signal(running.id(), "INT");
    running.finish().exits(0).prints("skipped after an interrupt");
    assert_eq!(column(&unpack(&sandbox), "steps", "exit_code"), json!([130]));
    assert_eq!(sandbox.read("b/logs/inference.log"), "begun\n");
}

#[test]
fn verify_names_what_was_changed() {
    let sandbox = project();
    sandbox.run(&["bundle", "--model", "net.onnx", "-o", "b.tar.gz"]).exits(0);
    unpack(&sandbox);
    let repack_and_verify = || {
        assert!(
            Command::new("tar")
                .args(["czf", "c.tar.gz", "b"])
                .current_dir(sandbox.path(""))
                .status()
                .unwrap()
                .success()
        );
        sandbox.run(&["bundle", "--verify", "c.tar.gz"])
    };
    repack_and_verify().exits(0);

    sandbox.write("b/models/net.data", "First");
    sandbox.write("b/extra", "");
    fs::remove_file(sandbox.path("b/models/net.onnx")).unwrap();
    let verdict = repack_and_verify().exits(1);
    verdict
        .prints("net.data: its checksum differs")
        .prints("net.onnx: listed in the manifest but")
        .prints("extra: not listed");

    sandbox.write("b/manifest.json", r#"{"schema_version": 2, "files": "of another kind"}"#);
    repack_and_verify().exits(1).says("newer npuprof");
    fs::remove_file(sandbox.path("b/manifest.json")).unwrap();
    repack_and_verify().exits(1).says("no manifest.json");
    sandbox.run(&["bundle", "--verify", "net.data"]).exits(1).says("net.data: not a bundle");
}

#[test]
fn verify_notices_damage_to_either_compression() {
    let sandbox = project();
    for name in ["b.tar.gz", "b.tar.zst"] {
        sandbox.run(&["bundle", "--model", "net.onnx", "-o", name]).exits(0);
        sandbox.run(&["bundle", "--verify", name]).exits(0);
        let whole = fs::read(sandbox.path(name)).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() - 40] ^= 0x10;
        for damaged in [&whole[..whole.len() / 2], &whole[..whole.len() - 2], &flipped] {
            sandbox.write(name, damaged);
            sandbox.run(&["bundle", "--verify", name]).exits(1).says("damaged");
        }
    }
}

#[test]
fn wrong_usage_runs_nothing() {
    let sandbox = Sandbox::new();
    for (args, message) in [
        (&["--no-models"][..], "--atc"),
        (&["--run", "touch ran", "-o", "b.zip"], ".tar.zst"),
        (&["--run", "touch ran > log"], "no shell"),
        (&["--run", "A=1 touch ran"], "env A=1"),
        (&["--run", "touch 'ran"], "quote"),
        (&["--run", "touch ran", "--profile", "absent"], "No such file"),
        (&["--run", "touch ran", "--verify", "b.tar.gz"], "cannot be used with"),
    ] {
        sandbox.run(&[&["bundle"], args].concat()).exits(2).says(message);
    }
    sandbox.run(&["bundle", "--run", "touch ran", "-o", "absent/b.tar.gz"]).exits(1).says("absent/b.tar.gz");
    sandbox.run(&["bundle", "--model", "absent.onnx"]).exits(1).says("nothing to bundle");
    assert_eq!(sandbox.list("", ""), [""; 0]);
}
