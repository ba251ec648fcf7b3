//! The man pages and the shell completions, made from the definition of the command line.

use std::path::Path;
use std::{fs, io};

use clap_complete::Shell;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/npuprof"),
    (Shell::Zsh, "share/zsh/site-functions/_npuprof"),
    (Shell::Fish, "share/fish/vendor_completions.d/npuprof.fish"),
];

/// Writes them where shells and `man` look under a prefix.
pub fn install(prefix: &Path) -> io::Result<()> {
    for (shell, file) in COMPLETIONS {
        let (mut script, path) = (Vec::new(), prefix.join(file));
        clap_complete::generate(shell, &mut crate::with_full_help(), "npuprof", &mut script);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, script)?;
    }
    let pages = prefix.join("share/man/man1");
    fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(crate::with_full_help(), pages)
}
