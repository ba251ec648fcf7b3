//! What `bundle` parses: the archive that it verifies, ONNX models, fusion results and logs.

#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use npuprof_bundle::parsers::{FusionCounts, external_files, first_errors, verified, verify_tar};
use npuprof_fuzz::{Damage, Seed, seeds};

const MANIFEST: &str = r#"{"schema_version": 1,
"steps": [{"command": ["atc", "--model=a.onnx"]}],
"files": [
{"path": "models/a/b", "size": 3, "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
]}"#;
const FUSION: &str = r#"{"graph_0": {"ub_fusion": {
"ConvBn": {"effect_times": "2", "match_times": 3},
"Cast": [{"effect_times": 0.5, "match_times": null}]}}}"#;
const LOG: &str = "[DEBUG] GE(1,atc): no error: none\n[ERROR] GE(1,atc): failed\nE10001: bad value\n";

static MODEL: LazyLock<PathBuf> = LazyLock::new(|| seeds::scratch().join("model.onnx"));

npuprof_fuzz::target!(files().map(|file| Seed::of([file])).into(), read);

fn files() -> [(&'static str, Vec<u8>); 5] {
    let field = |number: u8, body: &[u8]| [&[number << 3 | 2, body.len() as u8], body].concat();
    let tensor = field(13, &[field(1, b"location"), field(2, b"weights")].concat());
    let attribute = [field(5, &tensor), field(6, &field(15, &field(1, &tensor)))].concat();
    let model = field(7, &[field(1, &field(5, &attribute)), field(5, &tensor)].concat());
    let texts = [("manifest", MANIFEST), ("fusion", FUSION), ("log", LOG)].map(|(name, text)| (name, text.into()));
    let [manifest, fusion, log] = texts;
    [("archive", archive(MANIFEST)), ("model", model), manifest, fusion, log]
}

fn archive(manifest: &str) -> Vec<u8> {
    seeds::tar(&[("b/models/a/b", "abc"), ("b/manifest.json", manifest)]).into_inner().unwrap()
}

fn verify(archive: &[u8]) {
    if let Ok(verdict) = verify_tar(Box::new(archive)) {
        verified("bundle".as_ref(), &verdict);
    }
}

fn read(damage: &Damage) {
    let bytes = damage.bytes(0);
    match damage.seed.files[0].path.to_str().unwrap() {
        "archive" => verify(&seeds::with_tar_checksums(bytes)),
        "manifest" => verify(&archive(&String::from_utf8_lossy(bytes))),
        "model" => {
            fs::write(&*MODEL, bytes).unwrap();
            external_files(&MODEL).ok();
        }
        "fusion" => {
            let mut counts = FusionCounts::default();
            counts.read(bytes).ok();
            counts.summary();
        }
        _ => drop(first_errors("log", bytes).unwrap()),
    }
}
