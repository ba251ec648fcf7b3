//! The library that is loaded into users' processes, and its headers, carried inside the program.
//!
//! However npuprof was installed, it can put them where a loader or a compiler finds them.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, iter};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;

const LIBRARY: &[u8] = include_bytes!(env!("NPUPROF_LIBRARY"));
/// The name to put in `MSTX_INJECTION_PATH`.
pub const LIBRARY_NAME: &str = "libnpuprof.so";
/// Links to the library, so that the loader maps it once under all its names.
const VENDOR_NAMES: [&str; 2] = ["libmsprofiler.so", "libprofapi.so"];
/// Not `lib` itself, where the two would shadow CANN's for every program.
const LIBRARY_FOLDER: &str = "lib/npuprof";

macro_rules! header {
    ($name:literal) => {
        (concat!("include/", $name), include_str!(concat!(env!("NPUPROF_INCLUDE"), "/", $name)))
    };
}

const TEXTS: [(&str, &str); 6] = [
    header!("npuprof/mstx.h"),
    header!("acl/acl_prof.h"),
    header!("ge/ge_prof.h"),
    ("lib/pkgconfig/npuprof.pc", include_str!("../package/npuprof.pc")),
    ("lib/cmake/npuprof/npuprof-config.cmake", include_str!("../package/npuprof-config.cmake")),
    ("lib/cmake/npuprof/npuprof-config-version.cmake", include_str!("../package/npuprof-config-version.cmake")),
];

/// Puts the library in the user's cache, or failing that in a private temporary folder, unless it is there already.
/// Returns the folder, which holds it under its three names.
pub fn libraries() -> io::Result<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or(absolute("HOME").map(|home| home.join(".cache")));
    let temporary = env::temp_dir().join(format!("npuprof-{}", geteuid().as_raw()));
    let mut failures = Vec::new();
    for base in cache.map(|cache| cache.join("npuprof")).into_iter().chain(iter::once(temporary)) {
        let folder = base.join(concat!(env!("CARGO_PKG_VERSION"), "-", env!("NPUPROF_LIBRARY_HASH")));
        match claim(&base).and_then(|()| write_library(folder)) {
            Ok(libraries) => return Ok(libraries),
            Err(error) => failures.push(error.to_string()),
        }
    }
    let remedy = "set XDG_CACHE_HOME to a folder of yours from which programs can run";
    Err(io::Error::other(format!("cannot unpack npuprof's library: {}; {remedy}", failures.join("; "))))
}

/// Makes sure that code can be loaded from the folder, and that nobody else can put any there.
fn claim(folder: &Path) -> io::Result<()> {
    let check = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (link, status, user) = (fs::symlink_metadata(folder)?, fs::metadata(folder)?, geteuid().as_raw());
        if link.uid() != user || status.uid() != user || status.mode() & 0o022 != 0 {
            return Err(io::Error::other("another user owns it or may write to it"));
        }
        match statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
            true => Err(io::Error::other("its file system is mounted noexec")),
            false => Ok(()),
        }
    };
    check().map_err(|error| about(folder, error))
}

/// Installs the headers, the library, a pkg-config file and a CMake package. They work wherever the prefix is moved.
///
/// Returns the library's folder. It refuses to replace the vendor's files, which have the same names.
pub fn install(prefix: &Path) -> io::Result<PathBuf> {
    let is_foreign = |path: &PathBuf| {
        fs::read(path).is_ok_and(|old| !old.to_ascii_lowercase().windows(7).any(|word| word == b"npuprof"))
    };
    if let Some(path) = TEXTS.iter().map(|(name, _)| prefix.join(name)).find(is_foreign) {
        return Err(about(&path, io::Error::other("it exists and is not npuprof's")));
    }
    let libraries = write_library(prefix.join(LIBRARY_FOLDER))?;
    for (name, text) in TEXTS {
        write_file(&prefix.join(name), text.replace("@VERSION@", env!("CARGO_PKG_VERSION")).as_bytes(), 0o644)?;
    }
    Ok(libraries)
}

fn write_library(folder: PathBuf) -> io::Result<PathBuf> {
    write_file(&folder.join(LIBRARY_NAME), LIBRARY, 0o755)?;
    for link in VENDOR_NAMES.map(|name| folder.join(name)) {
        // It may be there from an earlier run, or from another launcher at this very moment.
        let is_right = || fs::read_link(&link).is_ok_and(|target| target == Path::new(LIBRARY_NAME));
        symlink(LIBRARY_NAME, &link).or_else(|error| is_right().then_some(()).ok_or(about(&link, error)))?;
    }
    Ok(folder)
}

/// Replaces the file in one step, so that a program which has the old one mapped is not disturbed.
fn write_file(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    if fs::read(path).is_ok_and(|old| old == contents) { Ok(()) } else { write().map_err(|error| about(path, error)) }
}

fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
