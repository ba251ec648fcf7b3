//! `--view`: the viewer's server, asked as its page asks it.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use npuprof_sim::Job;
use serde_json::{Value, json};

use crate::files::Files;
use crate::meter::{self, Cost};
use crate::report::{figure, megabytes, time};
use crate::run::Bench;

/// What a window of 1920 by 1080 pixels shows.
const PIXELS: f64 = 1700.0;
const FOLDED_RANKS: usize = 20;
const LANES: usize = 60;
const WINDOWS: usize = 600;
/// Only so many ranks are simulated. The others are hard links to these, which saves the disk and none of the work.
const DISTINCT_RANKS: u32 = 4;

struct Viewer {
    process: Child,
    began: Instant,
    address: String,
    token: String,
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

impl Viewer {
    fn start(npuprof: &Path, input: &Path) -> Result<Self> {
        let (began, mut command) = (Instant::now(), Command::new(npuprof));
        command.arg("view").arg(input).args(["--no-open", "--memory-limit=2G"]);
        let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut viewer, mut url) =
            (Self { process, began, address: String::new(), token: String::new() }, String::new());
        BufReader::new(viewer.process.stdout.take().context("no stdout")?).read_line(&mut url)?;
        let [_, _, address, token, _] = url.split('/').collect::<Vec<_>>()[..] else {
            anyhow::bail!("no address: {url}")
        };
        (viewer.address, viewer.token) = (address.into(), token.into());
        Ok(viewer)
    }

    fn ask(&self, question: &str, body: &Value) -> Result<String> {
        let (Self { address, token, .. }, body, mut answer) = (self, body.to_string(), String::new());
        let mut stream = TcpStream::connect(address)?;
        let head =
            format!("POST /{token}/api/{question} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.read_to_string(&mut answer)?;
        ensure!(answer.starts_with("HTTP/1.0 200"), "{question}: {answer}");
        Ok(answer.split_once("\r\n\r\n").context("no body")?.1.into())
    }

    /// The request for all time on the first ranks from `first` on that fill the screen. The first may be unfolded.
    fn screen(&self, first: usize, ranks: usize, is_unfolded: bool) -> Result<Vec<Value>> {
        let (mut screen, mut room) = (Vec::new(), LANES);
        for capture in (first..ranks).take(FOLDED_RANKS) {
            let wanted = json!({ "capture": capture, "detail": is_unfolded && capture == first, "path": false, "align": "clock" });
            let outline: Value = serde_json::from_str(&self.ask("outline", &wanted)?)?;
            let tracks =
                outline["tracks"].as_array().context("no tracks")?.iter().filter(|track| track["kind"] != "counter");
            let lanes = tracks.flat_map(|track| {
                (0..track["lanes"].as_u64().unwrap_or(0).max(1)).map(|lane| json!([track["key"], lane]))
            });
            let lanes: Vec<_> = lanes.take(room).collect();
            room -= lanes.len();
            screen.push(json!({ "capture": capture, "from": outline["extent"]["start"], "to": outline["extent"]["end"], "lanes": lanes }));
            if room == 0 {
                break;
            }
        }
        Ok(screen)
    }

    /// Asks for a share of a screen's time at a place in it. Gives the time and the size of the answer.
    fn window(&self, screen: &[Value], share: f64, place: f64) -> Result<(Duration, u64)> {
        let [start, end] = ["from", "to"].map(|edge| screen[0][edge].as_f64().unwrap_or(0.0));
        let (length, mut ranks) = ((end - start) * share, screen.to_vec());
        let from = start + (end - start - length) * place;
        for rank in &mut ranks {
            (rank["from"], rank["to"]) = (json!((from - 0.15 * length) as i64), json!((from + 1.15 * length) as i64));
        }
        let (request, began) =
            (json!({ "resolution": ((length / PIXELS) as u64).next_power_of_two(), "ranks": ranks }), Instant::now());
        let bytes = self.ask("window", &request)?.len() as u64;
        Ok((began.elapsed(), bytes))
    }

    /// From the start of the process until the blocks of the first screen have arrived.
    fn first_picture(&self, ranks: usize) -> Result<Duration> {
        self.window(&self.screen(0, ranks, ranks == 1)?, 1.0, 0.0)?;
        Ok(self.began.elapsed())
    }

    /// Of the server so far. Unlike the time on the clock, it does not grow on a busy machine.
    fn cpu_time(&self) -> Result<Duration> {
        let (mut clock, mut spent) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the one value that it is given.
        let failed = unsafe {
            libc::clock_getcpuclockid(self.process.id() as libc::pid_t, &raw mut clock) != 0
                || libc::clock_gettime(clock, &raw mut spent) != 0
        };
        ensure!(!failed, "cannot read the server's CPU time");
        Ok(Duration::new(spent.tv_sec as u64, spent.tv_nsec as u32))
    }

    fn peak_memory(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        Ok(kilobytes.context("no peak memory")?.parse::<u64>()? * 1024)
    }
}

/// What the server has spent when the first picture has arrived, or with `has_panels` when those have too.
pub fn cost(npuprof: &Path, input: &Path, ranks: usize, has_panels: bool) -> Result<Cost> {
    let viewer = Viewer::start(npuprof, input)?;
    viewer.first_picture(ranks)?;
    if has_panels {
        viewer.ask("summary", &json!({}))?;
    }
    Ok(Cost { wall: viewer.began.elapsed(), cpu: viewer.cpu_time()?, peak: viewer.peak_memory()?, was_stopped: false })
}

fn simulate(bench: &Bench, kernels: u64, ranks: u32) -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir_in(bench.scratch)?;
    let first = folder.path().join("0");
    Job { kernels, layers: 28, ranks: ranks.min(DISTINCT_RANKS), ..Job::default() }.stream(&first, |_, _| {})?;
    for path in Files::under(&first)?.paths() {
        for copy in 1..ranks / DISTINCT_RANKS {
            let link = folder.path().join(copy.to_string()).join(path.strip_prefix(&first)?);
            fs::create_dir_all(link.parent().context("no folder")?)?;
            fs::hard_link(&path, link)?;
        }
    }
    Ok(folder)
}

/// The first picture of one rank against its export, and against `json.load` of the exported timeline.
fn one_rank(bench: &Bench, kernels: u64, loads_json: bool) -> Result<String> {
    let (input, mut pictures) = (simulate(bench, kernels, 1)?, Vec::new());
    for _ in 0..bench.runs.get() {
        let viewer = Viewer::start(&bench.ours, input.path())?;
        pictures.push((viewer.first_picture(1)?, viewer.peak_memory()?));
    }
    pictures.sort();
    let (picture, peak) = pictures[pictures.len() / 2];
    let mut line = format!("- {kernels} kernels: the first picture after {}, in {}.", time(picture), megabytes(peak));
    let mut compare = |what, command: &[OsString]| {
        let cost = meter::measure(command)?;
        let ratio = figure(cost.wall.div_duration_f64(picture));
        anyhow::Ok(write!(
            line,
            " {what} takes {}, {ratio} times as long, in {}.",
            time(cost.wall),
            megabytes(cost.peak)
        )?)
    };
    compare("The export", &[bench.ours.clone().into(), "export".into(), input.path().into()])?;
    if loads_json {
        let timeline =
            Files::under(input.path())?.only(["msprof_", ".json"]).context("the export wrote no timeline")?;
        let python = [
            bench.peers.pythons[0].clone().into(),
            "-c".into(),
            "import json, sys; json.load(open(sys.argv[1]))".into(),
        ];
        compare(
            "`json.load` of its timeline",
            &python.into_iter().chain(timeline.paths().map(Into::into)).collect::<Vec<_>>(),
        )?;
    }
    Ok(line)
}

/// Windows at all zooms and places, on screens of folded ranks and on screens that begin with an unfolded one.
fn many_ranks(bench: &Bench, kernels: u64, ranks: usize) -> Result<String> {
    let input = simulate(bench, kernels.div_ceil(ranks as u64), ranks as u32)?;
    let viewer = Viewer::start(&bench.ours, input.path())?;
    let picture = viewer.first_picture(ranks)?;
    viewer.ask("summary", &json!({}))?;
    let (panels, mut screen, mut times, mut sizes) = (viewer.began.elapsed(), Vec::new(), Vec::new(), Vec::new());
    let mut cpu_times = Vec::new();
    for turn in 0..WINDOWS {
        // The multiples of irrational numbers spread evenly, and are the same in every run.
        let [scroll, zoom, place] = [2f64, 3.0, 5.0].map(|number| (turn as f64 * number.sqrt()).fract());
        if turn % 30 == 0 {
            screen = viewer.screen((scroll * (ranks - FOLDED_RANKS) as f64) as usize, ranks, turn % 60 == 0)?;
        }
        let before = viewer.cpu_time()?;
        let (time, size) = viewer.window(&screen, 1e-5f64.powf(zoom), place)?;
        cpu_times.push(viewer.cpu_time()? - before);
        times.push(time);
        sizes.push(size);
    }
    times.sort();
    cpu_times.sort();
    sizes.sort();
    let [p95, most] = [WINDOWS * 95 / 100, WINDOWS - 1].map(|place| {
        format!("{} ({} of CPU time) and {} KB", time(times[place]), time(cpu_times[place]), sizes[place] / 1000)
    });
    Ok(format!(
        "- {kernels} kernels on {ranks} ranks: the first picture after {}, and the panels after {}. Of {WINDOWS} windows, \
         95% take at most {p95}, and all at most {most}. The peak memory is {}.",
        time(picture),
        time(panels),
        megabytes(viewer.peak_memory()?),
    ))
}

pub fn run(bench: &Bench) -> Result<()> {
    println!("{}", one_rank(bench, bench.kernels, true)?);
    println!("{}", one_rank(bench, 10 * bench.kernels, false)?);
    println!("{}", many_ranks(bench, 100 * bench.kernels, 64)?);
    println!("{}", many_ranks(bench, 10 * bench.kernels, 1024)?);
    Ok(())
}
