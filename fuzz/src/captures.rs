//! Decodes a damaged capture from memory. Its folders are listed and its metadata is read once for all inputs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use npuprof_base::{Health, Progress, Strings};
use npuprof_capture::graph::Selection;
use npuprof_capture::{LoadOptions, Names, Profile, Reader, Session};
use npuprof_format::layout::{Capture, find_captures};
use npuprof_format::stream::Slice;
use npuprof_model::{Needs, TraceId};
use npuprof_system::SystemSamples;
use npuprof_torch::{Detail, TorchProfile};

use crate::{Damage, Seed, check};

thread_local! {
    /// By the address of their seed.
    static OPEN: RefCell<BTreeMap<*const Seed, Open>> = const { RefCell::new(BTreeMap::new()) };
}

struct Open {
    session: Arc<Session>,
    /// For each slice of the session, its place among the seed's files. One with only a `.done` file has none.
    files: Vec<Option<usize>>,
}

impl Open {
    fn of(seed: &Seed) -> Self {
        let capture = match find_captures(&seed.folder).unwrap().first() {
            Some(path) => Capture::open(path).unwrap(),
            None => Capture { path: seed.folder.clone(), host: None, devices: Vec::new() },
        };
        let mut session = Reader::open(capture, &seed.folder, &Progress::default()).session;
        let files = slices(&mut session).map(|slice| seed.files.iter().position(|file| file.path == slice.path));
        Self { files: files.collect(), session }
    }
}

fn slices(session: &mut Arc<Session>) -> impl Iterator<Item = &mut Slice> {
    let Session { host, devices, .. } = Arc::get_mut(session).expect("the last input's profile is gone");
    host.iter_mut().chain(devices).flat_map(|site| &mut site.folder.streams).flat_map(|stream| &mut stream.slices)
}

/// The seed's session, whose slices hold what `contents` gives for their files.
fn session_with<'a>(seed: &Seed, contents: impl Fn(usize) -> &'a [u8]) -> Arc<Session> {
    OPEN.with_borrow_mut(|all| {
        let Open { session, files } = all.entry(seed).or_insert_with(|| Open::of(seed));
        for (slice, file) in slices(session).zip(files) {
            slice.set_contents(file.map_or(&[][..], &contents).into());
        }
        session.clone()
    })
}

fn reader(folder: &Path, session: Arc<Session>) -> Reader {
    let (strings, names, progress) = (Strings::default(), Names::default(), Progress::default());
    Reader { path: folder.into(), session, strings, names, health: Health::new(folder), progress }
}

fn damaged_reader(damage: &Damage) -> Reader {
    reader(&damage.seed.folder, session_with(damage.seed, |file| damage.bytes(file)))
}

/// Decodes and links the records, and makes a trace of them.
pub fn records(damage: &Damage) {
    decode(damaged_reader(damage), &LoadOptions::default());
}

/// The same, and in some variants for one iteration alone.
pub fn iterations(damage: &Damage) {
    let iterations = (damage.variant < 64).then_some(Selection { model: None, first: None, count: 1 });
    decode(damaged_reader(damage), &LoadOptions { iterations, ..LoadOptions::default() });
}

fn decode(reader: Reader, options: &LoadOptions) {
    if let Ok((profile, ())) = Profile::decode(reader, options, |_| ()) {
        check(&npuprof_raw::trace_of(&profile, None, TraceId::default(), Needs::ALL));
    }
}

/// Decodes the samples of the system, and in some variants makes a trace of them. The sources do not depend on each
/// other, so those that are sound are left empty.
pub fn samples(damage: &Damage) {
    let session = session_with(damage.seed, |file| if damage.is_edited(file) { damage.bytes(file) } else { &[] });
    let (profile, ()) = Profile::decode(reader(&damage.seed.folder, session), &LoadOptions::default(), |_| ()).unwrap();
    SystemSamples::of(&profile).decode_all();
    if damage.variant < 64 {
        check(&npuprof_raw::trace_of(&profile, None, TraceId::default(), Needs::ALL));
    }
}

/// Reads the metadata from its files. Some variants go on to decode the sound records with those clocks and settings.
pub fn metadata(damage: &Damage) {
    let (seed, progress) = (damage.seed, Progress::default());
    if damage.variant < 48 {
        let reader = damage.in_files(|folder| Reader::open(Capture::open(folder).unwrap(), folder, &progress));
        return decode(reader, &LoadOptions::default());
    }
    // Listing the folders again would take as long as all the rest.
    OPEN.with_borrow_mut(|all| {
        let Open { session, files } = all.remove(&(seed as _)).unwrap_or_else(|| Open::of(seed));
        let Session { host, devices, .. } = Arc::into_inner(session).unwrap();
        let (host, devices) = (host.map(|site| site.folder), devices.into_iter().map(|site| site.folder).collect());
        let capture = Capture { path: seed.folder.clone(), host, devices };
        let session = damage.in_files(|folder| Reader::open(capture, folder, &progress)).session;
        all.insert(seed, Open { session, files });
    });
}

/// Reads `FRAMEWORK/` from its files, links it to the capture, and makes a trace of both.
pub fn torch(damage: &Damage) {
    let reader = damaged_reader(damage);
    let torch = damage.in_files(|folder| TorchProfile::decode(reader, folder, Detail::All)).unwrap();
    check(&npuprof_raw::trace_of(&torch.profile, Some(&torch.framework), TraceId::default(), Needs::ALL));
}
