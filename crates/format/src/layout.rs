//! The directory layout of a capture, and the search for captures under a folder.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::stream::{Slice, Stream};
use npuprof_base::Error;

/// How far below the given folder captures are looked for.
const MAX_SEARCH_DEPTH: usize = 16;

/// A `PROF_*` directory, whatever it is called now.
#[derive(Debug)]
pub struct Capture {
    pub path: PathBuf,
    pub host: Option<Folder>,
    /// In order of device id.
    pub devices: Vec<Folder>,
}

/// `host/` or `device_N/`: metadata files, and the streams in `data/`.
#[derive(Debug)]
pub struct Folder {
    pub path: PathBuf,
    /// `host` or `device_N`.
    pub name: String,
    pub device: Option<u16>,
    /// In order of source, with the unaging stream before the aging one.
    pub streams: Vec<Stream>,
    /// Files in `data/` that are no slice of a stream.
    pub strays: Vec<PathBuf>,
    /// Why `data/` could not be listed, if it is there.
    pub unreadable: Option<io::Error>,
}

impl Capture {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (mut host, mut devices) = (None, Vec::new());
        for (name, path) in subfolders(path).map_err(|cause| Error::Read { path: path.into(), cause })? {
            match device_id(&name) {
                Some(id) => devices.push(Folder::open(path, name, Some(id))),
                None if name == "host" => host = Some(Folder::open(path, name, None)),
                None => {}
            }
        }
        // A renamed folder's files still bear the id by which the host knows the device.
        for index in 0..devices.len() {
            let own = devices[index].id_in_file_names();
            if own.is_some() && devices.iter().all(|folder| folder.device != own) {
                devices[index].device = own;
            }
        }
        devices.sort_by_key(|folder| folder.device);
        Ok(Self { path: path.into(), host, devices })
    }

    /// The host's folder, then the devices'.
    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        self.host.iter().chain(&self.devices)
    }

    /// The folders of the capture at `path` that hold what the collector wrote: the host's, then the devices'.
    pub fn folder_paths(path: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut folders = subfolders(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        folders.retain(|(name, _)| name == "host" || device_id(name).is_some());
        folders.sort_by_key(|(name, _)| device_id(name));
        Ok(folders.into_iter().map(|(_, path)| path).collect())
    }

    /// The size of all raw data.
    pub fn bytes(&self) -> u64 {
        self.folders().flat_map(|folder| &folder.streams).map(Stream::bytes).sum()
    }
}

impl Folder {
    fn open(path: PathBuf, name: String, device: Option<u16>) -> Self {
        let mut folder = Self { path, name, device, streams: Vec::new(), strays: Vec::new(), unreadable: None };
        match folder.list_data() {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => folder.unreadable = Some(cause),
            _ => {}
        }
        folder
    }

    fn list_data(&mut self) -> io::Result<()> {
        // By stream, then by number. A slice is known from its own file or from its `.done` file alone.
        let mut found: BTreeMap<String, BTreeMap<u64, Slice>> = BTreeMap::new();
        for entry in fs::read_dir(self.path.join("data"))? {
            let path = entry?.path();
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if file.starts_with('.') || file.ends_with(".complete") {
                continue;
            }
            let name = file.strip_suffix(".done").unwrap_or(&file);
            let numbered = name.rsplit_once(".slice_").and_then(|(stem, number)| Some((stem, number.parse().ok()?)));
            let regular = fs::metadata(&path).ok().filter(fs::Metadata::is_file);
            let (Some((stem, number)), Some(status)) = (numbered, regular) else {
                self.strays.extend((name == file).then_some(path));
                continue;
            };
            let slice = found.entry(stem.into()).or_default().entry(number).or_insert_with(|| Slice {
                path: path.with_file_name(name),
                number,
                bytes: 0,
                modified: None,
                declared_bytes: None,
                contents: None,
            });
            if name == file {
                (slice.bytes, slice.modified) = (status.len(), status.modified().ok());
            } else {
                slice.declared_bytes = crate::metadata::declared_size(&path);
            }
        }
        let on_device = self.device.is_some();
        self.streams.extend(found.into_iter().map(|(stem, all)| Stream::new(stem, on_device, all.into_values())));
        self.streams.sort_by(|a, b| (&a.source, !a.unaging).cmp(&(&b.source, !b.unaging)));
        self.strays.sort();
        Ok(())
    }

    fn id_in_file_names(&self) -> Option<u16> {
        let mut ids = self.streams.iter().filter_map(|stream| stream.stem.rsplit_once(".data.")?.1.parse().ok());
        let first = ids.next()?;
        (ids.all(|id| id == first) && self.path.join(format!("info.json.{first}")).exists()).then_some(first)
    }

    /// The streams of a source such as `task_track` or `stars_soc`.
    pub fn source<'a>(&'a self, source: &str) -> impl Iterator<Item = &'a Stream> {
        self.streams.iter().filter(move |stream| stream.source == source)
    }

    pub fn has(&self, source: &str) -> bool {
        self.source(source).any(|stream| stream.bytes() > 0)
    }
}

fn device_id(folder: &str) -> Option<u16> {
    folder.strip_prefix("device_")?.parse().ok()
}

/// The folders in a folder, by name, without those that archivers and editors leave behind.
fn subfolders(path: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && entry.path().is_dir());
        if is_folder && name != "__MACOSX" && !name.starts_with('.') {
            folders.push((name, entry.path()));
        }
    }
    folders.sort();
    Ok(folders)
}

/// Whether a folder holds a `host` or `device_N` folder that a collector wrote.
pub fn is_capture(path: &Path) -> bool {
    let collected = |folder: &Path| folder.join("data").is_dir() || folder.join("sample.json").is_file();
    subfolders(path).is_ok_and(|all| {
        all.iter().any(|(name, path)| (name == "host" || device_id(name).is_some()) && collected(path))
    })
}

/// The captures at or under `root`, in order of path.
pub fn find_captures(root: &Path) -> Result<Vec<PathBuf>, Error> {
    find_folders(root, &is_capture)
}

/// The outermost folders at or under `root` that are `wanted`, each once however many links lead to it.
pub fn find_folders(root: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    fs::read_dir(root).map_err(|cause| Error::Read { path: root.into(), cause })?;
    let (mut found, mut seen, mut level) = (Vec::new(), HashSet::new(), vec![root.to_path_buf()]);
    for _ in 0..=MAX_SEARCH_DEPTH {
        for path in std::mem::take(&mut level) {
            if !path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                continue;
            }
            if wanted(&path) {
                found.push(path);
            } else {
                level.extend(subfolders(&path).unwrap_or_default().into_iter().map(|(_, path)| path));
            }
        }
    }
    found.sort();
    Ok(found)
}
