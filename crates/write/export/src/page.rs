//! Puts a single HTML page in place under the rule for outputs. The page itself says what it was made from.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use npuprof_base::health::Status;
use npuprof_base::{Error, Progress};
use npuprof_input::{Input, RawFiles};
use npuprof_model::Needs;
use serde::{Deserialize, Serialize};

use crate::rule::{CHANGED, FOREIGN, has_content};

const STAMP_START: &str = "<meta name=\"npuprof-made-from\" content='";
const STAMP_END: &str = "'>\n";
/// All that tells a page of release 0.1.0, which has no stamp.
const UNSTAMPED_TITLE: &str = "<title>npuprof report</title>";
/// No page of ours is larger.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Stamp {
    /// The CRC-32 of the page without this stamp.
    page: u32,
    /// Each with its path from the page's folder.
    inputs: Vec<(String, Extent)>,
}

/// An input's files with records, in few enough bytes for a job of thousands of ranks.
#[derive(Serialize, Deserialize)]
struct Extent {
    /// The number of files and their bytes, by the CRC-32 of the path of their folder.
    folders: BTreeMap<u32, (u32, u64)>,
    digest: u32,
    /// The digest of the file that says when the collection began.
    start: Option<u32>,
}

impl Extent {
    fn of(input: &Input) -> Self {
        let raw = RawFiles::list(&input.path, &input.raw_data());
        let records = || raw.files().iter().filter(|file| file.has_records());
        let mut folders = BTreeMap::<_, (u32, u64)>::new();
        for file in records() {
            let folder = file.file.strip_suffix(file.name()).unwrap_or_default();
            let (files, bytes) = folders.entry(crc32fast::hash(folder.as_bytes())).or_default();
            (*files, *bytes) = (*files + 1, *bytes + file.bytes);
        }
        Self {
            folders,
            digest: records().map(|file| file.digest).fold(0, u32::wrapping_add),
            start: raw.files().iter().find(|file| file.is_start()).map(|file| file.digest),
        }
    }

    /// Whether it has the same files, or is the same collection with more, as when a copy has gone on.
    fn covers(&self, then: &Self) -> bool {
        let has_no_less = |(folder, then): (_, &(u32, u64))| {
            self.folders.get(folder).is_some_and(|now| now.0 >= then.0 && now.1 >= then.1)
        };
        let has_grown = self.folders != then.folders && then.folders.iter().all(has_no_less);
        self.start == then.start && (self.digest == then.digest || then.start.is_some() && has_grown)
    }
}

/// Writes `html`, which was made from `inputs`, whole or not at all. A link to it stays a link.
pub fn write_page(path: &Path, html: &str, inputs: &[Input], progress: &Progress) -> Result<(), Error> {
    let failed = |cause| Error::Write { path: path.into(), cause };
    let real = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let folder = real.parent().unwrap_or(&real);
    let folder = fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).map_err(failed)?;
    let extents = inputs.iter().map(|input| (path_from(&folder, &input.path), Extent::of(input))).collect();
    let stamp = Stamp { page: crc32fast::hash(html.as_bytes()), inputs: extents };
    let is_whole = |input: &Input| {
        input.load(Needs::ALL, progress).is_ok_and(|trace| trace.health.report().status == Status::Complete)
    };
    if let Some(cause) = why_kept(&real, &folder, &stamp, || inputs.iter().all(is_whole)) {
        return Err(Error::Kept { path: path.into(), cause });
    }
    let write = || {
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&folder)?;
        let escaped = |text: String, special: char| text.replace(special, &format!("\\u{:04x}", u32::from(special)));
        let stamp = ['\'', '&', '<'].into_iter().fold(serde_json::to_string(&stamp)?, escaped);
        let (head, rest) = html.split_at(html.find("</head>").unwrap_or(html.len()));
        write!(file, "{head}{STAMP_START}{stamp}{STAMP_END}{rest}")?;
        progress.check()?;
        file.persist(&real).map(drop).map_err(io::Error::from)
    };
    write().map_err(failed)
}

fn why_kept(path: &Path, folder: &Path, new: &Stamp, is_complete: impl Fn() -> bool) -> Option<String> {
    if !has_content(path) {
        return None;
    }
    let is_small = fs::metadata(path).is_ok_and(|status| status.len() <= MOST_BYTES);
    let text = is_small.then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    let Some((page, old)) = split_stamp(&text) else {
        return match text.contains(UNSTAMPED_TITLE) {
            true => (!is_complete()).then(|| "the input is not complete, so it may hold what is lost".into()),
            false => Some(FOREIGN.into()),
        };
    };
    match page {
        _ if page == new.page => return None,
        _ if page != old.page => return Some(CHANGED.into()),
        _ => {}
    }
    let is_there = |(place, then): &&(String, Extent)| {
        let in_its_place = || Input::find(&folder.join(place)).unwrap_or_default();
        new.inputs.iter().any(|(_, now)| now.covers(then))
            || in_its_place().iter().any(|now| Extent::of(now).covers(then))
    };
    let (place, _) = old.inputs.iter().find(|input| !is_there(input))?;
    Some(format!("it cannot be made again, because {} is gone or has lost data", folder.join(place).display()))
}

/// The CRC-32 of a page without its stamp, and the stamp.
fn split_stamp(text: &str) -> Option<(u32, Stamp)> {
    let (head, stamped) = text.split_once(STAMP_START)?;
    let (stamp, rest) = stamped.split_once(STAMP_END)?;
    Some((crc32fast::hash([head, rest].concat().as_bytes()), serde_json::from_str(stamp).ok()?))
}

/// A relative path holds when both are moved together, and tells the page's readers little about the machine.
fn path_from(folder: &Path, target: &Path) -> String {
    // A profile in an archive has no path of its own, so the archive stands for it.
    let target = target.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_else(|| target.into());
    let common = folder.iter().zip(&target).take_while(|(one, other)| one == other).count();
    let up = folder.iter().skip(common).map(|_| "..".as_ref());
    up.chain(target.iter().skip(common)).collect::<PathBuf>().to_string_lossy().into_owned()
}
