//! `npuprof torch -- COMMAND`, around a package that has torch_npu's names. `scripts/torch-rig` tries the real one.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use npuprof_sim::Job;
use tempfile::TempDir;

use super::{Analysed, simulate};
use crate::support::{command, finish, read_json};

const PARSER: &str = "\
class NpuProfiler:
    @classmethod
    def analyse(cls, input_path, analysis_type='tensorboard_trace_handler', output_path=None, **kwargs):
        print('theirs', analysis_type)
";
const IMPORT: &str = "import torch_npu; from torch_npu.profiler import NpuProfiler; analyse = NpuProfiler.analyse";

struct Project {
    root: TempDir,
    profile: PathBuf,
}

impl Project {
    fn with_release(version: &str) -> Self {
        let root = TempDir::new().unwrap();
        let files = [
            ("sitecustomize.py", "mine = 'ran'"),
            ("torch_npu/__init__.py", &format!("from . import profiler\n__version__ = '{version}'")),
            ("torch_npu/version.py", &format!("__version__ = '{version}'")),
            ("torch_npu/profiler/__init__.py", "from .analysis._npu_profiler import NpuProfiler"),
            ("torch_npu/profiler/analysis/_npu_profiler.py", PARSER),
        ];
        fs::create_dir_all(root.path().join("site/torch_npu/profiler/analysis")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(root.path().join("site").join(name), text).unwrap());
        let profile =
            simulate(&Job { kernels: 17, layers: 1, ..Job::default() }, &root.path().join("it's here")).0.remove(0);
        Self { root, profile }
    }

    /// Runs Python in a child of the command.
    fn python(&self, options: &[&str], code: &str) -> Command {
        let mut wrapped = command();
        wrapped.current_dir(&self.root).env("PYTHONPATH", "site").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        wrapped.arg("torch").args(options).args(["--", "sh", "-c", "python3 -c \"$0\" -dir; exit $?", code]);
        wrapped
    }
}

#[test]
fn parsing_is_npuprof_s_online_offline_and_in_the_background() {
    let project = Project::with_release("2.7.1.post4");
    let (out, path) = (Analysed::of(&project.profile), &project.profile);
    let run = |options, call: &str| finish(&mut project.python(options, &format!("{IMPORT}; {call}"))).exits(0).stdout;
    assert_eq!(run(&[], "analyse(\"it's here\", max_process_number=2, export_type=['db'])"), "");
    assert!(out.has("analyse.done") && !out.has("kernel_details.csv"));
    assert_eq!(run(&["--gzip"], &format!("analyse({path:?}, async_mode=True)")), "");
    assert!(out.csv("kernel_details").len() == 17 && out.has("trace_view.json.gz"));
    assert_eq!(run(&[], &format!("analyse({path:?}, 'export_chrome_trace', 'mine.json')")), "");
    assert!(read_json(&project.root.path().join("mine.json")).is_array());
    assert_eq!(run(&[], &format!("analyse({path:?}, 'export_stack', 'stacks')")), "theirs export_stack\n");
}

#[test]
fn a_failure_leaves_the_job_running_and_the_data_alone() {
    let project = Project::with_release("2.1.0.post8");
    fs::write(Analysed::of(&project.profile).0, "in the way").unwrap();
    let ran = finish(&mut project.python(&[], &format!("{IMPORT}; analyse({:?}); print('on')", project.profile)));
    assert!(ran.code == 0 && ran.stdout == "on\n" && ran.stderr.contains("was not parsed"), "{}", ran.stderr);
    assert!(project.profile.join("FRAMEWORK/torch.op_range").exists());
}

#[test]
fn an_unknown_release_does_its_own_parsing() {
    let ran = finish(&mut Project::with_release("3.0.0").python(&[], &format!("{IMPORT}; analyse('.')"))).exits(0);
    assert!(ran.stdout.starts_with("theirs") && ran.stderr.contains("does not know torch_npu 3.0.0"), "{}", ran.stderr);
}

#[test]
fn the_program_keeps_its_sitecustomize_arguments_status_and_signal() {
    let project = Project::with_release("2.7.1");
    let code =
        "import sys, sitecustomize; print(sitecustomize.mine, sys.argv[1:], 'torch_npu' in sys.modules); exit(7)";
    assert_eq!(finish(&mut project.python(&[], code)).exits(7).stdout, "ran ['-dir'] False\n");
    let mut killed = command();
    killed.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).args(["torch", "--", "sh", "-c", "kill -TERM $$"]);
    assert_eq!(killed.status().unwrap().signal(), Some(libc::SIGTERM));
    finish(command().args(["torch", "--"]).arg(&project.profile)).exits(0);
    assert!(Analysed::of(&project.profile).has("analyse.done"));
}
