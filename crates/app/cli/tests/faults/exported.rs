//! Any part of any exported file or archive is cut, zeroed, flipped or deleted.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::LazyLock;

use npuprof_sim::Job;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;
use tempfile::TempDir;

use crate::damage::{Harm, config, damage, evident, subtle};
use crate::inputs::{Input, contents, put};
use crate::support::npuprof;

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug)]
enum Form {
    Text,
    Database,
    TarGz,
    Zip,
}

/// The files of each form, of one rank of a short job.
static FORMS: LazyLock<[Files; 4]> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let job = Job { kernels: 34, layers: 1, ranks: 2, ..Job::default() };
    let profile = npuprof_sim::torch::write(&job, folder.path()).unwrap()[0].path.parent().unwrap().to_owned();
    npuprof("torch DIR", &profile).exits(0);
    let mut text = contents(&profile);
    text.retain(|name, _| !["PROF_", "FRAMEWORK"].iter().any(|raw| name.starts_with(raw)) && !name.contains("health"));
    let database = text.extract_if(.., |name, _| name.ends_with(".db")).collect();
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in &text {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, &bytes[..]).unwrap();
        zip.start_file(name, zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(bytes).unwrap();
    }
    let tar = [("job.tar.gz".into(), tar.into_inner().unwrap().finish().unwrap())];
    [text, database, tar.into(), [("job.zip".into(), zip.finish().unwrap().into_inner())].into()]
});

fn written(form: Form) -> (Input, Vec<String>) {
    let (folder, files) = (TempDir::new().unwrap(), &FORMS[form as usize]);
    files.iter().for_each(|(name, bytes)| put(&folder.path().join(name), bytes));
    (Input { path: folder.path().into(), kernels: Vec::new(), folder }, files.keys().cloned().collect())
}

/// Asserts what holds whatever the damage. Returns the kernels' totals if the answer claims to be complete.
fn survive(input: &Input) -> Option<Value> {
    let before = contents(&input.path);
    let ran = npuprof("top DIR --by name --json", &input.path);
    assert!(matches!(ran.code, 0 | 1 | 3) && (ran.code == 0 || ran.stderr.contains("help:")), "{}", ran.stderr);
    assert!(contents(&input.path) == before, "the files were changed");
    let totals = |row: &Value| serde_json::json!([row["name"], row["count"], row["total_ns"]]);
    (ran.code == 0).then(|| ran.json()["kernels"].as_array().unwrap().iter().map(totals).collect())
}

static SOUND: LazyLock<Value> = LazyLock::new(|| survive(&written(Form::Text).0).unwrap());

fn forms() -> impl Strategy<Value = Form> {
    select(&[Form::Text, Form::Text, Form::Text, Form::Database, Form::TarGz, Form::Zip][..])
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_cut_file_is_made_good_or_reported(form in forms(), damage in damage(Just(Harm::Cut))) {
        let (input, files) = written(form);
        let done = damage.apply(&input, &files);
        if let Some(kernels) = survive(&input) {
            prop_assert!(matches!(form, Form::Text | Form::Database), "complete after {done}");
            prop_assert!(kernels == *SOUND, "wrong after {done}");
        }
    }

    #[test]
    fn any_damage_to_exports_is_survived(
        form in forms(),
        damages in prop::collection::vec(damage(prop_oneof![1 => evident(), 4 => subtle()]), 1..8),
    ) {
        let (input, files) = written(form);
        let done: Vec<_> = damages.iter().map(|damage| damage.apply(&input, &files)).collect();
        let kernels = survive(&input);
        // An archive has checksums.
        prop_assert!(matches!(form, Form::Text | Form::Database) || kernels.is_none_or(|kernels| kernels == *SOUND), "{done:?}");
    }
}
