//! The man pages and the shell completions, made from the definition of the command line.

use std::fs::{self, File};
use std::path::Path;

use clap_complete::Shell;
use clap_mangen::Man;

use crate::place::put;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/npuprof"),
    (Shell::Zsh, "share/zsh/site-functions/_npuprof"),
    (Shell::Fish, "share/fish/vendor_completions.d/npuprof.fish"),
];

/// Writes them where shells and `man` look under a prefix.
pub fn install(prefix: &Path) -> anyhow::Result<()> {
    let mut command = crate::with_full_help().disable_help_subcommand(true);
    command.build();
    for (shell, file) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "npuprof", &mut script);
        put(&prefix.join(file), |path| fs::write(path, script))?;
    }
    command.get_subcommands().chain([&command]).try_for_each(|command| {
        let page = Man::new(command.clone());
        put(&prefix.join("share/man/man1").join(page.get_filename()), |path| page.render(&mut File::create(path)?))
    })
}
