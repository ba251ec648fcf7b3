//! `npuprof [options] app`.

use std::ffi::OsString;

pub fn run(_args: Vec<OsString>) -> anyhow::Result<u8> {
    Ok(super::export::captures(&[], false, false))
}
