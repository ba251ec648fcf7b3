//! One input, read when the first format needs it and then shared by all.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use npuprof_base::health::Status;
use npuprof_base::intervals::Interval;
use npuprof_base::{Error, Progress};
use npuprof_input::Input;
use npuprof_insight::Preparation;
use npuprof_model::{Needs, Source, Trace};
use npuprof_raw::Raw;
use npuprof_torch::{Detail, TorchProfile, is_profile};

use crate::Cut;

pub struct Parsed<'a> {
    input: Input,
    /// Where its raw data is, if it has any.
    raw_folder: Option<PathBuf>,
    needs: Needs,
    progress: &'a Progress,
    raw: OnceCell<Raw>,
    trace: OnceCell<Trace>,
}

impl<'a> Parsed<'a> {
    pub fn of_input(input: &Input, needs: Needs, progress: &'a Progress) -> Self {
        let raw_folder = input.raw_folder().map(Into::into);
        Self { input: input.clone(), raw_folder, needs, progress, raw: OnceCell::new(), trace: OnceCell::new() }
    }

    /// For a folder of raw data.
    pub fn of_folder(path: &Path, progress: &'a Progress) -> Self {
        let (input, raw_folder) = (Input { path: path.into(), ..Input::default() }, Some(path.into()));
        Self { input, raw_folder, needs: Needs::default(), progress, raw: OnceCell::new(), trace: OnceCell::new() }
    }

    /// Reads a folder as a PyTorch profile, also if a killed job left nothing in it that says so.
    pub fn of_profile(path: &Path, progress: &'a Progress) -> Result<Self, Error> {
        let raw = Raw::Torch(TorchProfile::load(path, Detail::All, progress)?.into());
        Ok(Self { raw: raw.into(), ..Self::of_folder(path, progress) })
    }

    /// The PyTorch profile that a capture lies in.
    pub fn profile_around(capture: &Path) -> Option<PathBuf> {
        Some(capture.canonicalize().ok()?.parent()?.into()).filter(|parent: &PathBuf| is_profile(parent))
    }

    /// `None` if the input has no raw data.
    pub fn raw(&self) -> Result<Option<&Raw>, Error> {
        let load = |folder: &PathBuf| get_or_load(&self.raw, || Raw::load(folder, Detail::All, self.progress));
        self.raw_folder.as_ref().map(load).transpose()
    }

    /// The same, but also `None` if the raw data is damaged and exports beside it have more.
    pub fn best_raw(&self) -> Result<Option<&Raw>, Error> {
        let Some(raw) = self.raw()? else { return Ok(None) };
        let is_best =
            raw.profile().health.report().status == Status::Complete || self.trace()?.id.source == Source::Raw;
        Ok(is_best.then_some(raw))
    }

    /// With its steps and layers found, as the answers have it.
    pub fn trace(&self) -> Result<&Trace, Error> {
        get_or_load(&self.trace, || {
            let mut trace = self.input.load_with(self.raw()?, self.needs, self.progress)?;
            Preparation::default().apply(&mut trace).map(|()| trace)
        })
    }

    /// The part of the timeline to write, if not all.
    pub fn window(&self, cut: &Cut) -> Result<Option<Interval>, Error> {
        (!cut.keeps_all()).then(|| cut.window(self.trace()?)).transpose()
    }
}

fn get_or_load<T>(cell: &OnceCell<T>, load: impl FnOnce() -> Result<T, Error>) -> Result<&T, Error> {
    match cell.get() {
        Some(loaded) => Ok(loaded),
        None => load().map(|loaded| cell.get_or_init(|| loaded)),
    }
}
