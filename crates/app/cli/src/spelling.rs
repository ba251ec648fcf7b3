//! Turns the vendor's two spellings of a command line into ours.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::exit;

#[derive(Debug, PartialEq, Eq)]
pub enum Spelling {
    /// Options of a collection, and perhaps an application with its arguments.
    Collect(Vec<OsString>),
    /// A line that begins with a command, or asks for the help or the version.
    Command(Vec<OsString>),
}

/// `msprof`'s switches, and the command of each.
const SWITCHES: [(&str, &str); 4] =
    [("--export", "export"), ("--analyze", "analyze"), ("--query", "query"), ("--parse", "import")];
/// Options of those jobs that may have their value in the next word.
const VALUED: [&str; 4] = ["--output", "--type", "--rule", "--python-path"];

/// An option's name, and its value if it has one after `=`.
fn split(arg: &OsStr) -> (&str, Option<&OsStr>) {
    let mut parts = arg.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().and_then(OsStr::to_str).unwrap_or_default(), parts.next())
}

fn renamed(arg: &OsStr, names: &[(&str, &str)]) -> OsString {
    let (name, value) = split(arg);
    let Some((_, ours)) = names.iter().find(|(theirs, _)| *theirs == name) else { return arg.into() };
    [OsStr::new(ours)].into_iter().chain(value).collect::<Vec<_>>().join(OsStr::new("="))
}

/// `--clear` may stand alone, so the parser of options would take an `on` or `off` after it for a folder.
fn with_clear_joined(mut line: Vec<OsString>) -> Vec<OsString> {
    line.dedup_by(|value, option| {
        let belongs = option == "--clear" && (value == "on" || value == "off");
        if belongs {
            option.push("=");
            option.push(value);
        }
        belongs
    });
    line
}

/// A query may begin with a line of comment, which the parser of options would take for an option.
fn unlike_an_option(arg: OsString) -> OsString {
    let is_commented = arg.as_bytes().starts_with(b"--") && arg.as_bytes().contains(&b'\n');
    if is_commented { [" ".into(), arg].join(OsStr::new("")) } else { arg }
}

pub fn recognize(args: Vec<OsString>, is_command: impl Fn(&str) -> bool) -> anyhow::Result<Spelling> {
    let first = args.first().map_or(Some("--help"), |word| word.to_str()).unwrap_or_default();
    if matches!(first, "-h" | "--help" | "-V" | "--version") || !first.starts_with('-') && is_command(first) {
        // What follows `--` is a program's own.
        let (own, rest) = args.split_at(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
        let own = own.iter().map(|arg| renamed(arg, &[("-dir", "--collection-dir"), ("-reports", "--reports")]));
        let own = own.map(|arg| if first == "sql" { unlike_an_option(arg) } else { arg });
        return Ok(Spelling::Command([with_clear_joined(own.collect()), rest.into()].concat()));
    }
    let (mut jobs, mut rest, mut words) = (Vec::new(), Vec::new(), args.iter());
    while let Some(arg) = words.next() {
        let (name, inline) = split(arg);
        // What follows is the application's own.
        if jobs.is_empty() && (name == "--" || !name.starts_with('-')) {
            break;
        }
        let job = SWITCHES.iter().find(|(switch, _)| *switch == name).map(|(_, job)| *job);
        let value = inline
            .or_else(|| (job.is_some() || VALUED.contains(&name)).then(|| words.next())?.map(OsString::as_os_str));
        match (job, value.and_then(OsStr::to_str)) {
            (Some(job), Some("on")) => jobs.push(job),
            (Some(_), Some("off")) => {}
            (Some(_), _) => return Err(exit::usage(format!("{name} takes on or off, as in {name}=on"))),
            (None, _) if name == "--python-path" => {}
            (None, _) => {
                rest.push(renamed(arg, &[("--output", "--collection-dir")]));
                rest.extend(value.filter(|_| inline.is_none()).map(OsString::from));
            }
        }
    }
    let rest = with_clear_joined(rest);
    let line = |job: &str| [job.into()].into_iter().chain(rest.iter().cloned()).collect();
    // Every job parses. Parsing alone ends with the query's table, as it does in `msprof`.
    let others: Vec<_> = jobs.iter().filter(|&&job| job != "import").collect();
    Ok(match (&jobs[..], &others[..]) {
        ([], _) => Spelling::Collect(args),
        (_, []) => Spelling::Command([line("import"), vec!["--then-query".into()]].concat()),
        (_, [job]) => Spelling::Command(line(job)),
        _ => return Err(exit::usage("give only one of --export=on, --analyze=on and --query=on")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    fn ours(line: &str) -> Spelling {
        recognize(words(line), |word| word == "export").unwrap()
    }

    #[test]
    fn both_spellings_become_commands() {
        let command = |line| Spelling::Command(words(line));
        assert_eq!(ours("--output=a=b --export=on --type=db"), command("export --collection-dir=a=b --type=db"));
        assert_eq!(ours("--output d --export on --parse=on -o x"), command("export --collection-dir d -o x"));
        assert_eq!(ours("export db -dir d"), command("export db --collection-dir d"));
    }

    #[test]
    fn an_application_keeps_its_own_switches() {
        for line in ["--output=d ./app --export=on", "./export x", "--export=off -- app --query=on"] {
            assert_eq!(ours(line), Spelling::Collect(words(line)));
        }
    }
}
