//! Texts that users write: options of a collection, sizes, the collector's configuration and the `--reports` file.

#![no_main]

use npuprof_collect::config::{Config, parse_events};
use npuprof_export::LaneSwitches;
use npuprof_launch::Request;
use npuprof_memory as memory;

libfuzzer_sys::fuzz_target!(|input: (u8, &str)| {
    let (option, text) = input;
    // The request is only parsed. Nothing is run.
    Request::parse(vec![format!("{}={text}", OPTIONS[usize::from(option) % OPTIONS.len()]).into()]).ok();
    Request::parse(text.split(' ').map(Into::into).collect()).ok();
    memory::parse_size(text).ok();
    parse_events(text).ok();
    Config::from_json(text).map(|config| (config.level(), config.storage_limit(), config.to_json())).ok();
    npuprof_fuzz::with_file("reports.json", text.as_bytes(), |path| drop(LaneSwitches::read(path)));
});

static OPTIONS: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| {
    let help = Request::help();
    let words = help.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with("--")).map(Into::into).collect()
});
