//! `npuprof query`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<u8> {
    anyhow::bail!("query is not built yet")
}

/// Prints the plain query's table for a folder. `--parse=on` ends with it.
pub fn list(_root: &std::path::Path) -> anyhow::Result<u8> {
    anyhow::bail!("query is not built yet")
}
