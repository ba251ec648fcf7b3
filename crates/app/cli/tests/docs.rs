//! The manual names what the code has.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    entries(&root().join(folder)).into_iter().filter(is_page).collect()
}

fn texts_under(path: &Path) -> Vec<String> {
    let inside = entries(path).into_iter().flat_map(|entry| texts_under(&entry));
    inside.chain(fs::read_to_string(path)).collect()
}

#[test]
fn the_health_page_has_exactly_the_codes_that_exist() {
    let groups = entries(&root().join("crates"));
    let crates = groups.iter().flat_map(|group| entries(group)).chain(groups.iter().cloned());
    let sources: String = crates.flat_map(|path| texts_under(&path.join("src"))).collect();
    let page = fs::read_to_string(root().join("docs/health.md")).unwrap();
    for (declaration, heading) in [("Code::loss(", "## Losses"), ("Code::note(", "## Notes")] {
        let declared: BTreeSet<_> =
            sources.split(declaration).skip(1).filter_map(|rest| rest.split('"').nth(1)).collect();
        let section = page.split(heading).nth(1).unwrap().split("\n## ").next().unwrap();
        let first_cells = section.lines().filter_map(|line| line.split('|').nth(1));
        let listed: BTreeSet<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert_eq!(Vec::from_iter(declared.symmetric_difference(&listed).copied()), [""; 0], "under {heading}");
    }
}

#[test]
fn each_intended_difference_has_a_bound_and_a_test_of_the_right_value() {
    let tests = texts_under(&root().join("crates/app/cli/tests")).concat();
    let list = fs::read_to_string(root().join("tests/intended-differences.json")).unwrap();
    for entry in serde_json::from_str::<Vec<serde_json::Value>>(&list).unwrap() {
        assert!(entry["within"].is_number() || entry["rows"].is_number(), "{entry} excuses any value");
        let is_tested = entry["test"].as_str().is_some_and(|name| tests.contains(&format!("fn {name}()")));
        assert!(is_tested, "{entry} names no test that exists");
    }
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    for page in [pages_in(""), pages_in("docs")].concat() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let slug = |heading: &str| {
                heading
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_anchor = |text: String| {
                text.lines().any(|line| line.starts_with('#') && slug(line.trim_start_matches('#')) == anchor)
            };
            let is_there = target.exists() && (anchor.is_empty() || fs::read_to_string(&target).is_ok_and(has_anchor));
            assert!(is_there, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn both_readmes_link_to_every_page() {
    for (readme, other_guide) in [("README.md", "guide.zh-CN.md"), ("README.zh-CN.md", "guide.md")] {
        let text = fs::read_to_string(root().join(readme)).unwrap();
        for page in pages_in("docs") {
            let name = page.file_name().unwrap().to_str().unwrap();
            assert!(name == other_guide || text.contains(&format!("(docs/{name})")), "{readme} lacks {name}");
        }
    }
}

/// The `console` blocks of a page, joined.
fn sessions(page: &str) -> String {
    let text = fs::read_to_string(root().join(page)).unwrap();
    text.split("```console\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect()
}

#[test]
fn the_readme_and_the_guide_show_what_their_commands_print() {
    let (shown, folder) = (sessions("README.md") + &sessions("docs/guide.md"), tempfile::tempdir().unwrap());
    assert_eq!(shown, sessions("README.zh-CN.md") + &sessions("docs/guide.zh-CN.md"));
    let programs = Path::new(env!("CARGO_BIN_EXE_npuprof")).parent().unwrap();
    let commands: Vec<_> = shown.split("$ npuprof ").skip(1).collect();
    assert!(commands.len() > 10);
    for (line, expected) in commands.into_iter().map(|command| command.split_once('\n').unwrap()) {
        let mut shell = std::process::Command::new("/bin/sh");
        let ran = shell
            .args(["-c", &format!("npuprof {line} 2>&1")])
            .env("PATH", programs)
            .current_dir(&folder)
            .output()
            .unwrap();
        let printed = String::from_utf8(ran.stdout).unwrap();
        assert_eq!(ran.status.success(), !expected.contains("failed:"), "{line}: {printed}");
        let missing = expected.lines().find(|shown| !printed.lines().any(|line| line == *shown));
        assert_eq!(missing, None, "{line}: {printed}");
    }
}
