//! `bundle --verify`: checks an archive against its manifest in one pass, without unpacking it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use crate::archive::HashingReader;
use crate::manifest::{self, FileEntry};

const MAX_MANIFEST_BYTES: u64 = 256 << 20;

pub struct Verdict {
    pub files: Vec<FileEntry>,
    /// The command line of each step that was run to make the bundle.
    pub commands: Vec<Vec<String>>,
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
struct Listing {
    files: Vec<FileEntry>,
    #[serde(default)]
    steps: Vec<ListedStep>,
}

#[derive(Deserialize)]
struct ListedStep {
    command: Vec<String>,
}

pub fn verify(path: &Path) -> anyhow::Result<Verdict> {
    let mut file = BufReader::new(File::open(path)?);
    let data: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => bail!("not a bundle: it is neither a .tar.gz nor a .tar.zst archive"),
    };
    verify_tar(data)
}

/// The same for a bundle that is already decompressed.
pub fn verify_tar(data: Box<dyn Read + '_>) -> anyhow::Result<Verdict> {
    let mut archive = Archive::read(data).context("the archive is damaged or cut short; copy or make it again")?;
    let (folder, json) = archive.manifest.context("not a bundle: it has no manifest.json")?;
    let Listing { files, steps } = listing(&json)?;
    for listed in &files {
        let problem = match archive.files.remove(&format!("{folder}/{}", listed.path)) {
            None => "listed in the manifest but absent",
            Some(found) if found.size != listed.size => "its size differs from the manifest's",
            Some(found) if found.sha256 != listed.sha256 => "its checksum differs from the manifest's",
            Some(_) => continue,
        };
        archive.problems.push(format!("{}: {problem}", listed.path));
    }
    archive.problems.extend(archive.files.keys().map(|name| format!("{name}: not listed in the manifest")));
    Ok(Verdict { files, commands: steps.into_iter().map(|step| step.command).collect(), problems: archive.problems })
}

fn listing(json: &[u8]) -> anyhow::Result<Listing> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    const UNREADABLE: &str = "manifest.json is not a bundle's manifest";
    let version = serde_json::from_slice::<Versioned>(json).context(UNREADABLE)?.schema_version;
    ensure!(
        version <= manifest::SCHEMA_VERSION,
        "the manifest has version {version} and this npuprof reads up to {}; verify it with a newer npuprof",
        manifest::SCHEMA_VERSION
    );
    serde_json::from_slice(json).context(UNREADABLE)
}

#[derive(Default)]
struct Archive {
    /// The folder that holds the manifest, and its text.
    manifest: Option<(String, Vec<u8>)>,
    files: BTreeMap<String, FileEntry>,
    problems: Vec<String>,
}

impl Archive {
    fn read(data: impl Read) -> io::Result<Self> {
        let mut archive = Self::default();
        let mut tar = tar::Archive::new(data);
        for entry in tar.entries()? {
            let entry = entry?;
            let kind = entry.header().entry_type();
            let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            if kind.is_dir() {
                continue;
            } else if !kind.is_file() || name.split('/').any(|part| matches!(part, "" | "..")) {
                archive.problems.push(format!("{name}: not a plain file inside the bundle's folder"));
            } else if let (Some((folder, manifest::FILE_NAME)), None) = (name.split_once('/'), &archive.manifest) {
                let mut json = Vec::new();
                entry.take(MAX_MANIFEST_BYTES).read_to_end(&mut json)?;
                archive.manifest = Some((folder.into(), json));
            } else {
                let mut data = HashingReader::new(entry);
                io::copy(&mut data, &mut io::sink())?;
                if archive.files.insert(name.clone(), data.finish(name.clone())).is_some() {
                    archive.problems.push(format!("{name}: stored twice"));
                }
            }
        }
        // The compressor's own checksum, the only one that covers the manifest, comes after the last entry.
        io::copy(&mut tar.into_inner(), &mut io::sink())?;
        Ok(archive)
    }
}
