//! One `*_ascend_pt` folder, read and linked.

use std::fs;
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_base::{Nanos, Progress};
use npuprof_capture::{Code, LoadOptions, Profile, Reader};
use npuprof_format::layout::Capture;
use npuprof_format::torch;
use npuprof_model::Step;

use crate::framework::{Framework, FrameworkFiles};
use crate::{LinkedWork, Settings, completeness, folder, links, steps};

const OTHER_CAPTURE: Code = Code::note("second-capture", "a profile has one capture; `npuprof export` reads this one");

/// How much of `FRAMEWORK/` to load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// As `Unlinked`, without the allocators' records.
    WithoutMemory,
    /// Every record, but no links and no steps: a trace derives its own.
    Unlinked,
    All,
}

pub struct TorchProfile {
    pub path: PathBuf,
    /// The capture, which has no sites if only the CPU was profiled. Its strings and health serve the whole folder.
    pub profile: Profile,
    pub settings: Settings,
    pub framework: Framework,
    pub links: Vec<LinkedWork>,
    /// In order of start.
    pub steps: Vec<Step>,
}

impl TorchProfile {
    pub fn load(path: &Path, detail: Detail, progress: &Progress) -> Result<Self, Error> {
        fs::read_dir(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        let mut captures =
            folder::captures(path).iter().map(|path| Capture::open(path)).collect::<Result<Vec<_>, _>>()?;
        captures.sort_by_key(Capture::bytes);
        let capture = captures.pop().unwrap_or_else(|| Capture { path: path.into(), host: None, devices: Vec::new() });
        let reader = Reader::open(capture, path, progress);
        for other in captures {
            reader.health.find(&OTHER_CAPTURE, &other.path, "it was not used, because another capture here is larger");
        }
        Self::decode(reader, path, detail)
    }

    /// Reads the folder `path`. `reader` has the metadata of its capture.
    pub fn decode(reader: Reader, path: &Path, detail: Detail) -> Result<Self, Error> {
        let progress = reader.progress.clone();
        let options = LoadOptions { progress: progress.clone(), ..LoadOptions::default() };
        let (profile, (settings, framework)) = Profile::decode(reader, &options, |reader| {
            let settings = Settings::read(path, reader);
            let files = FrameworkFiles { folder: path.join(torch::FOLDER), reader, clock: settings.clock };
            (settings, Framework::read(&files, detail))
        })?;
        let (mut links, mut steps) = Default::default();
        if detail == Detail::All {
            links = links::find(&profile, &framework);
            steps = steps::find(&profile, &framework.ops, &links);
        }
        progress.check().map_err(|_| Error::Interrupted)?;
        let loaded = Self { path: path.into(), profile, settings, framework, links, steps };
        completeness::check(&loaded);
        Ok(loaded)
    }

    pub fn has_capture(&self) -> bool {
        self.profile.session.sites().next().is_some()
    }

    /// Whether CANN 8 or an earlier release took it.
    pub fn is_from_cann_8(&self) -> bool {
        self.settings.cann_release.map_or_else(|| self.profile.session.is_from_cann_8(), |release| release <= 8)
    }

    /// The place in [`Self::steps`] of the step that owns what starts on a device at this time.
    pub fn step_at(&self, time: Nanos) -> Option<usize> {
        let place = self.steps.partition_point(|step| step.device.end <= time);
        self.steps.get(place).filter(|step| step.device.start <= time).map(|_| place)
    }
}
