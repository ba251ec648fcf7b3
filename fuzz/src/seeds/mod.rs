//! The sound files that targets start from. They are as small as can be, because every input reads a whole seed.

mod communication;
mod counters;
mod framework;
mod tasks;

use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use npuprof_format::layout::{find_folders, is_capture};
use npuprof_sim::system::{self, Load};
use npuprof_sim::{
    ASCEND_310P, ASCEND_910A, ASCEND_910B, ASCEND_950, Capture, HARDWARE, Hardware, MS, Setup, Span, US,
};

/// Names a folder of further captures, such as some from hardware. They are copied, never changed.
const MORE_CAPTURES: &str = "NPUPROF_FUZZ_CAPTURES";

#[derive(Default)]
pub struct Seed {
    /// Empty if its files are only in memory.
    pub folder: PathBuf,
    pub files: Vec<SeedFile>,
    /// The places of the files that the target damages.
    pub editable: Vec<usize>,
}

pub struct SeedFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub(crate) is_text: bool,
}

impl SeedFile {
    fn new(path: PathBuf, bytes: Vec<u8>) -> Self {
        let is_text = str::from_utf8(&bytes).is_ok_and(|text| !text.trim_end_matches('\0').contains('\0'));
        Self { path, bytes, is_text }
    }
}

impl Seed {
    /// Files in memory, each with its name.
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a str, impl Into<Vec<u8>>)>) -> Self {
        let files: Vec<_> = files.into_iter().map(|(name, bytes)| SeedFile::new(name.into(), bytes.into())).collect();
        Self { folder: PathBuf::new(), editable: (0..files.len()).collect(), files }
    }

    /// A file is editable if its path has one of the `words`. A `.done` file needs that very word.
    fn in_folder(folder: PathBuf, words: &str) -> Self {
        let read = |path: PathBuf| SeedFile::new(path.clone(), fs::read(path).unwrap());
        let files: Vec<_> = files_under(&folder).into_iter().map(read).collect();
        let is_editable = |&place: &usize| {
            let name = files[place].path.strip_prefix(&folder).unwrap().to_string_lossy();
            words.split(' ').any(|word| name.contains(word) && name.ends_with(".done") == word.ends_with(".done"))
        };
        let editable = (0..files.len().min(256)).filter(is_editable).collect();
        Self { folder, files, editable }
    }
}

/// What a simulated capture is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Tasks,
    Counters,
    Graphs,
    Communication,
    DeviceSamples,
    HostSamples,
    Framework,
}

type Script = fn(&mut Capture);

const SCRIPTS: [(Topic, &[Hardware], Script); 22] = [
    (Topic::Tasks, &HARDWARE, tasks::eager),
    (Topic::Tasks, &[ASCEND_910A, ASCEND_910B], tasks::wrapping_ids),
    (Topic::Tasks, &[ASCEND_910B, ASCEND_950], tasks::captured_graph),
    (Topic::Graphs, &[ASCEND_310P, ASCEND_910B, ASCEND_950], tasks::graph),
    (Topic::Graphs, &[ASCEND_910A, ASCEND_910B], tasks::data_preparation),
    (Topic::Graphs, &[ASCEND_910B, ASCEND_950], tasks::markers),
    (Topic::Counters, &HARDWARE, counters::by_task),
    (Topic::Counters, &[ASCEND_310P, ASCEND_910B, ASCEND_950], counters::sampled),
    (Topic::Counters, &[ASCEND_310P, ASCEND_910B, ASCEND_950], counters::memory),
    (Topic::Counters, &[ASCEND_910B, ASCEND_950], counters::instructions),
    (Topic::Communication, &[ASCEND_910A, ASCEND_910B, ASCEND_950], communication::on_one_server),
    (Topic::Communication, &[ASCEND_910A, ASCEND_910B], communication::over_rdma),
    (Topic::Communication, &[ASCEND_910B, ASCEND_950], communication::on_ai_cpu),
    (Topic::Communication, &[ASCEND_910B], communication::fused),
    (Topic::Communication, &[ASCEND_950], communication::on_dpu),
    (Topic::Communication, &[ASCEND_950], communication::on_ccu),
    (Topic::DeviceSamples, &HARDWARE, device_samples),
    (Topic::DeviceSamples, &[ASCEND_910A, ASCEND_910B], newer_device_samples),
    (Topic::HostSamples, &[ASCEND_910B], |capture| system::sample_host(capture, Load::default(), 3)),
    (Topic::Framework, &[ASCEND_910B], framework::operators),
    (Topic::Framework, &[ASCEND_910B], framework::python_and_memory),
    (Topic::Framework, &[ASCEND_910B], framework::mindspore),
];

/// The captures on some topics, of which the files that have one of the `words` in their path are editable.
///
/// The other captures are empty seeds. So an input means the same to every target, and `outputs` can take any corpus.
pub fn captures(topics: &[Topic], words: &str) -> Vec<Seed> {
    let mut seeds = Vec::new();
    for (topic, chips, script) in SCRIPTS {
        for &hardware in chips {
            let folder = scratch().join(seeds.len().to_string());
            let path = if topic == Topic::Framework { folder.join("PROF_1") } else { folder.clone() };
            seeds.push(Seed::default());
            if topics.contains(&topic) {
                let mut capture = Capture::new(path, Setup::on(hardware));
                script(&mut capture);
                capture.finish().unwrap();
                *seeds.last_mut().unwrap() = Seed::in_folder(folder, words);
            }
        }
    }
    let is_seed = |path: &Path| is_capture(path) || npuprof_torch::is_profile(path);
    for given in env::var_os(MORE_CAPTURES).iter().flat_map(|root| find_folders(root.as_ref(), &is_seed).unwrap()) {
        let folder = scratch().join(seeds.len().to_string());
        copy(&given, &folder).unwrap();
        seeds.push(Seed::in_folder(folder, words));
    }
    assert!(seeds.len() <= 256, "{MORE_CAPTURES} has too many captures");
    seeds
}

/// A folder of this process. libFuzzer gives no chance to remove it, so `fuzz/run` does.
pub fn scratch() -> PathBuf {
    let folder = env::temp_dir().join(format!("npuprof-fuzz-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// The bytes of the SQLite database that a script makes.
pub fn database(script: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(&file).unwrap().execute_batch(script).unwrap();
    fs::read(file).unwrap()
}

/// A tar archive of plain files.
pub fn tar(files: &[(&str, &str)]) -> tar::Builder<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive
}

/// Makes the checksums of a tar archive's headers right again, so that damaged names, sizes and types are read.
pub fn with_tar_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for block in archive.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    archive
}

/// In order of path, so that a saved input means the same in every run.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    files_under(from).iter().try_for_each(|path| {
        let target = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap())?;
        fs::write(target, fs::read(path)?)
    })
}

/// 100 µs from a millisecond on.
fn at(millis: i64) -> Span {
    Span::new(millis * MS, 100 * US)
}

fn device_samples(capture: &mut Capture) {
    system::sample_device(capture, Load::default(), 3);
    system::operator_memory(capture, 2 * MS, "MatMul", 4096, 512, [512, 1024]);
    system::operator_memory(capture, 3 * MS, "MatMul", 4096, -512, [0, 1024]);
}

fn newer_device_samples(capture: &mut Capture) {
    capture.info.insert("version".into(), "2.0".into());
    device_samples(capture);
}
