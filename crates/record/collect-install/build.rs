//! Builds the shared library that this crate embeds.
//!
//! Stable Cargo cannot depend on a `cdylib`, and neither `cargo install` nor a wheel would carry one. So a second
//! Cargo builds it in a workspace of its own, offline: the outer build has fetched every crate that it needs.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SOURCES: [&str; 3] = ["format", "record/collect", "record/collect-library"];

const PROFILES: &str = r#"
[profile.dev]
debug = false
incremental = false
panic = "unwind"
strip = "debuginfo"

[profile.release]
codegen-units = 1
lto = true
panic = "unwind"
strip = true
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../..").canonicalize()?;
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join("crates").join(source).display());
    }
    write_workspace(&root, &out)?;
    // `cargo install` ignores the lock file, so the versions in it may not have been fetched.
    let is_locked = fs::copy(root.join("Cargo.lock"), out.join("Cargo.lock")).is_ok();
    let library = build(&root, &out).or_else(|error| match is_locked {
        true => fs::remove_file(out.join("Cargo.lock")).map_err(Into::into).and_then(|()| build(&root, &out)),
        false => Err(error),
    })?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(&library)?);
    println!("cargo::rustc-env=NPUPROF_LIBRARY={}", library.display());
    println!("cargo::rustc-env=NPUPROF_LIBRARY_HASH={:016x}", hasher.finish());
    println!("cargo::rustc-env=NPUPROF_INCLUDE={}", root.join("include").display());
    Ok(())
}

fn write_workspace(root: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    let library =
        root.join("crates/record/collect-library").display().to_string().replace('\\', r"\\").replace('"', "\\\"");
    let manifest = format!(
        "[workspace]\n[package]\nname = \"npuprof\"\nedition = \"2024\"\nrust-version = \"{}\"\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"cdylib\"]\n\
         [dependencies]\nnpuprof-collect-library = {{ path = \"{library}\" }}\n{PROFILES}",
        env::var("CARGO_PKG_RUST_VERSION")?
    );
    fs::write(out.join("Cargo.toml"), manifest)?;
    Ok(fs::write(out.join("lib.rs"), "pub use npuprof_collect_library;\n")?)
}

fn build(root: &Path, out: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);
    let mut cargo = Command::new(env::var("CARGO")?);
    // From the root, to get the same Cargo configuration. Clippy's wrapper and the outer build's folder must not apply.
    cargo.current_dir(root).env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", out.join("target"));
    cargo.args(["rustc", "--offline", "--quiet", "--target", &target]);
    cargo.arg("--manifest-path").arg(out.join("Cargo.toml")).arg("--target-dir").arg(out.join("target"));
    cargo.args((profile == "release").then_some("--release"));
    // Its threads and handlers outlive a `dlclose`.
    cargo.args(["--", "-Clink-arg=-Wl,-z,nodelete"]);
    cargo.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if !cargo.status()?.success() {
        return Err("building libnpuprof.so failed; Cargo's messages are above".into());
    }
    Ok(out.join("target").join(target).join(profile).join("libnpuprof.so"))
}
