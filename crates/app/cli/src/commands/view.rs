//! `npuprof view`.

use std::env;
use std::process::{Command, Stdio};

use anyhow::anyhow;
use npuprof_base::Ids;
use npuprof_viewer::{Job, Server};

use super::options::{PathArgs, PreparationArgs};
use super::ranks;
use crate::args::BudgetArgs;
use crate::{exit, terminal};

const EXAMPLES: &str = "\
Examples:
  npuprof view ./profiles
  npuprof view ./profiles --port 8421 --no-open --memory-limit 2G

The first line of stdout is the address to open. In the page, ? lists the keys.";

/// Show the whole timeline in a browser, with no export
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: PathArgs,
    /// The port on 127.0.0.1 to listen on [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not start a browser
    #[arg(long)]
    no_open: bool,
    /// Only these ranks, such as 3 or 0,4-7
    #[arg(long, value_name = "LIST")]
    rank: Option<Ids>,
    #[command(flatten)]
    preparation: PreparationArgs,
    #[command(flatten)]
    budget: BudgetArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (paths, port) = (args.input.paths(), args.port.unwrap_or(0));
    let inputs = ranks::find(paths, args.rank.as_ref(), true)?;
    let job = Job::new(
        args.input.title(),
        paths.into(),
        inputs,
        args.preparation.into(),
        args.budget.budget(),
        terminal::interruptible(),
    );
    let server = Server::bind(port).map_err(|cause| {
        anyhow!("cannot listen on 127.0.0.1:{port}: {cause}\n  help: give another --port, or none for any that is free")
    })?;
    terminal::print(server.url())?;
    match env::var("SSH_CONNECTION").ok().and_then(|connection| tunnel(&connection, server.port())) {
        Some(tunnel) => {
            terminal::warn(format_args!("On your own machine, run this and then open that address:\n  {tunnel}"))
        }
        None if !args.no_open => open_browser(server.url()),
        None => {}
    }
    terminal::warn("Ctrl-C stops the server.");
    server.run(job)?;
    Ok(exit::DONE)
}

/// `connection` has the address and the port of the client, then those of this machine.
fn tunnel(connection: &str, port: u16) -> Option<String> {
    let [_, _, host, ssh_port] = connection.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let option = if ssh_port == "22" { String::new() } else { format!(" -p {ssh_port}") };
    let user = env::var("USER").map(|user| user + "@").unwrap_or_default();
    Some(format!("ssh -N -L {port}:127.0.0.1:{port}{option} {user}{host}"))
}

/// Without a display, the opener would start a text browser in this terminal.
fn open_browser(url: String) {
    if ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(|name| env::var_os(name).is_some()) {
        let mut opener = Command::new("xdg-open");
        opener.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        std::thread::spawn(move || opener.status());
    }
}
