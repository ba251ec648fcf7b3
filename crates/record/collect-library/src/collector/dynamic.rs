//! The server behind `--dynamic`: a launcher connects, sends a configuration, and starts and stops collections.

use std::ffi::{CStr, OsStr};
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, mem, ptr};

use super::refusal::OrRefused;
use super::window::Window;
use super::{Collector, Plan};
use crate::guest::{field, log, until_nul};

const CONFIG_MESSAGE: usize = 4 + 4096;
const CONFIG_TIMEOUT: Duration = Duration::from_secs(5);

/// The types of message. A reply's is one more than its request's.
const CONFIG_REPLY: i32 = 0;
const START: i32 = 1;
const STOP: i32 = 3;
const QUIT: i32 = 5;

#[derive(Clone, Copy)]
enum Status {
    Done,
    Failed,
    AlreadyStarted,
    NoDeviceYet,
    NotStarted,
}

pub fn serve(window: Window) {
    let listener = match window.with(|_| Ok(listen())) {
        Ok(Some(Ok(listener))) => listener,
        Ok(Some(Err(error))) => return log(format_args!("dynamic profiling is off: {error}")),
        _ => return,
    };
    // One client at a time. When it goes, for whatever reason, its collection stops.
    for mut client in listener.incoming().map_while(Result::ok).filter(is_trusted) {
        let _ = converse(window, &mut client);
        let _ = window.with(Collector::stop_window).inspect_err(|refusal| log(refusal));
    }
}

fn listen() -> io::Result<UnixListener> {
    let path = socket_path().ok_or_else(|| io::Error::other("this user has no home folder for its socket"))?;
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path);
    (listener.and_then(|listener| fs::set_permissions(&path, Permissions::from_mode(0o600)).map(|()| listener)))
        .map_err(|error| io::Error::other(format!("cannot listen at {}: {error}", path.display())))
}

pub fn remove_socket() {
    let _ = socket_path().filter(|_| super::is_mode("dynamic")).map(fs::remove_file);
}

/// The home folder is the one in the user database, not `$HOME`.
fn socket_path() -> Option<PathBuf> {
    let key = env::var("DYNAMIC_PROFILING_KEY_PID").ok().and_then(|key| key.parse().ok());
    let mut buffer = vec![0; 1 << 14];
    // SAFETY: a zeroed `passwd` is valid, and its strings point into `buffer`, which outlives their use.
    let home = unsafe {
        let (mut user, mut found) = (mem::zeroed(), ptr::null_mut());
        libc::getpwuid_r(libc::getuid(), &mut user, buffer.as_mut_ptr(), buffer.len(), &mut found);
        Path::new(OsStr::from_bytes(CStr::from_ptr(found.as_ref()?.pw_dir).to_bytes()))
    };
    Some(home.join(format!("dynamic_profiling_socket_{}", key.unwrap_or(std::process::id()))))
}

/// The socket's mode is set only after it is bound, so ask who the client is.
fn is_trusted(client: &UnixStream) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `peer` is a valid place of that size.
    unsafe {
        libc::getsockopt(client.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size);
        peer.uid == 0 || peer.uid == libc::geteuid()
    }
}

fn converse(window: Window, client: &mut UnixStream) -> io::Result<()> {
    let mut message = [0; CONFIG_MESSAGE];
    client.set_read_timeout(Some(CONFIG_TIMEOUT))?;
    client.read_exact(&mut message)?;
    client.set_read_timeout(None)?;
    let plan = Plan::from_sample_config(&String::from_utf8_lossy(until_nul(&message[4..])));
    let Ok(plan) = plan.inspect_err(|refusal| log(refusal)) else { return reply(client, CONFIG_REPLY, Status::Failed) };
    reply(client, CONFIG_REPLY, Status::Done)?;
    loop {
        client.read_exact(&mut message[..8])?;
        let request = i32::from_ne_bytes(field(&message, 0));
        let status = window.with(|collector| obey(collector, request, &plan)).inspect_err(|refusal| log(refusal));
        reply(client, request.wrapping_add(1), status.ok().flatten().unwrap_or(Status::Failed))?;
        if request == QUIT {
            return Ok(());
        }
    }
}

fn obey(collector: &mut Collector, request: i32, plan: &Plan) -> OrRefused<Status> {
    match (request, collector.run.is_some()) {
        (START, true) => Ok(Status::AlreadyStarted),
        (START, _) if collector.set_devices.is_empty() => Ok(Status::NoDeviceYet),
        (START, _) => collector.start_window(plan.clone()).map(|()| Status::Done),
        (STOP, false) => Ok(Status::NotStarted),
        (STOP | QUIT, _) => collector.stop_window().map(|()| Status::Done),
        _ => Ok(Status::Failed),
    }
}

fn reply(client: &mut UnixStream, kind: i32, status: Status) -> io::Result<()> {
    client.write_all([kind, status as i32].map(i32::to_ne_bytes).as_flattened())
}
