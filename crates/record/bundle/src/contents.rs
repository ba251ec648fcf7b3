//! The files that go into a bundle, under the names they have there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::manifest::Manifest;
use crate::{machine, onnx};

#[derive(PartialEq)]
pub enum Source {
    File(PathBuf),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub struct Contents(BTreeMap<String, Source>);

impl Contents {
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Source)> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Source> {
        self.0.get(name)
    }

    /// Adds a regular file as `folder/name`. Where another file has that name it goes to `folder-2` and so on; the
    /// folder used is returned.
    pub fn add_file(&mut self, folder: &str, name: &str, path: &Path, manifest: &mut Manifest) -> Option<String> {
        let source = match fs::canonicalize(path) {
            Ok(real) if real.is_file() => without_foreign_variables(&real).map_or(Source::File(real), Source::Bytes),
            other => {
                manifest.lacks(path.display(), other.map_or_else(|error| error.to_string(), |_| "not a file".into()));
                return None;
            }
        };
        let folder = (1..)
            .map(|number| if number == 1 { folder.to_owned() } else { format!("{folder}-{number}") })
            .find(|folder| self.0.get(&format!("{folder}/{name}")).is_none_or(|taken| *taken == source))?;
        self.0.insert(format!("{folder}/{name}"), source);
        Some(folder)
    }

    /// Adds everything under `dir`. Links are left out: they could bring in any file on the machine.
    pub fn add_tree(&mut self, folder: &str, dir: &Path, manifest: &mut Manifest) {
        let entries = match fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(entries) => entries,
            Err(error) => return manifest.lacks(dir.display(), error),
        };
        for entry in entries {
            let path = entry.path();
            match entry.file_type() {
                // The scratch folder, when the bundle is written into the capture.
                _ if file_name(&path).starts_with(crate::SCRATCH_PREFIX) => {}
                Ok(kind) if kind.is_symlink() => manifest.lacks(path.display(), "links are not followed"),
                Ok(kind) if kind.is_dir() => self.add_tree(&format!("{folder}/{}", file_name(&path)), &path, manifest),
                _ => drop(self.add_file(folder, &file_name(&path), &path, manifest)),
            }
        }
    }

    /// Adds a model and, for ONNX, the weight files it names, so that it loads from the unpacked bundle.
    pub fn add_model(&mut self, model: &Path, manifest: &mut Manifest) {
        let Some(folder) = self.add_file("models", &file_name(model), model, manifest) else { return };
        if !model.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            return;
        }
        let locations = onnx::external_files(model).unwrap_or_else(|error| {
            manifest.lacks(format!("any external weights of {}", model.display()), format!("not valid ONNX: {error}"));
            Default::default()
        });
        for location in locations {
            let parts = Path::new(&location).components().filter(|part| *part != Component::CurDir);
            if parts.clone().all(|part| matches!(part, Component::Normal(_))) {
                let relative: PathBuf = parts.collect();
                self.add_file(&folder, &relative.to_string_lossy(), &model.with_file_name(&relative), manifest);
            } else {
                manifest.lacks(format!("weights {location} of {}", model.display()), "outside the model's folder");
            }
        }
    }

    pub fn add_own(&mut self, name: &str, path: PathBuf) {
        self.0.insert(name.into(), Source::File(path));
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A capture's `sample.json` repeats `--environment`. If that held anything but Ascend's own variables, this is the
/// file without them, padded to the size that its `.done` file records.
fn without_foreign_variables(path: &Path) -> Option<Vec<u8>> {
    if path.file_name()? != "sample.json" {
        return None;
    }
    let original = fs::read(path).ok()?;
    let mut sample: serde_json::Value = serde_json::from_str(&String::from_utf8_lossy(&original)).ok()?;
    let variables = sample.get_mut("app_env")?;
    let items = variables.as_str()?.split(';');
    let kept: Vec<_> = items.filter(|item| machine::is_shareable(item.split('=').next().unwrap_or(item))).collect();
    let kept = kept.join(";");
    if *variables == kept {
        return None;
    }
    *variables = kept.into();
    let mut json = sample.to_string().into_bytes();
    json.resize(json.len().max(original.len()), b' ');
    Some(json)
}
