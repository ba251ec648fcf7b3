//! The page of the report and of the viewer, each as one HTML document that loads nothing else.
//!
//! The scripts are plain ES modules, so building needs no Node.js. They import each other as `page/FOLDER/FILE.js`,
//! and the document's import map gives each such name its text as a `data:` address.

#![forbid(unsafe_code)]

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, json};

/// Each file's path and text.
macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!($path))),*] };
}

type Files = &'static [(&'static str, &'static str)];

const SHARED: Files = files![
    "page.css",
    "timeline/timeline.css",
    "common/chart.js",
    "common/dom.js",
    "common/pen.js",
    "common/table.js",
    "common/tip.js",
    "common/units.js",
    "panels/findings.js",
    "panels/idle.js",
    "panels/kernels.js",
    "panels/memory.js",
    "panels/modules.js",
    "panels/ranks.js",
    "panels/roofline.js",
    "panels/time.js",
    "timeline/cursor.js",
    "timeline/keys.js",
    "timeline/labels.js",
    "timeline/light.js",
    "timeline/overlays.js",
    "timeline/packed.js",
    "timeline/paint.js",
    "timeline/pointer.js",
    "timeline/probe.js",
    "timeline/ranks.js",
    "timeline/rows.js",
    "timeline/search.js",
    "timeline/show.js",
    "timeline/timeline.js",
    "timeline/toolbar.js",
    "timeline/viewport.js",
    "timeline/windows.js",
];
const REPORT: Files = files!["report/report.css", "report/main.js", "report/stored.js",];
const VIEWER: Files = files![
    "viewer/viewer.css",
    "viewer/address.js",
    "viewer/details.js",
    "viewer/drawer.js",
    "viewer/main.js",
    "viewer/server.js",
    "viewer/sql.js",
];

/// The page that draws from `json` alone.
pub fn report(json: &str) -> String {
    document(REPORT, "report/main.js", "'none'", json)
}

/// The page that asks its server for all that is not in `json`.
pub fn viewer(json: &str) -> String {
    document(VIEWER, "viewer/main.js", "'self'", json)
}

fn document(own: Files, main: &str, connect: &str, json: &str) -> String {
    let ending_in = |suffix: &'static str| SHARED.iter().chain(own).filter(move |(path, _)| path.ends_with(suffix));
    let style: String = ending_in(".css").map(|(_, text)| *text).collect();
    let module = |(path, text): &(&str, &str)| {
        let named = format!("{text}//# sourceURL=page/{path}");
        (format!("page/{path}"), json!(format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(named))))
    };
    let imports = json!({ "imports": ending_in(".js").map(module).collect::<Map<_, _>>() }).to_string();
    // With no `<` in it, no text of a profile can end the element that holds the data. It goes in last, so that
    // nothing in it is taken for a blank to fill.
    let data = json.replace('<', "\\u003c");
    let blanks =
        [("{connect}", connect), ("{main}", main), ("{style}", &style), ("{imports}", &imports), ("{data}", &data)];
    blanks
        .into_iter()
        .fold(include_str!("page.html").into(), |page: String, (blank, text)| page.replacen(blank, text, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_holds_every_module_that_it_imports() {
        for own in [REPORT, VIEWER] {
            let files = || SHARED.iter().chain(own);
            let imported = files()
                .flat_map(|(_, text)| text.split(" from \"page/").skip(1))
                .flat_map(|rest| rest.split('"').next());
            let missing: Vec<_> = imported.filter(|name| files().all(|(path, _)| path != name)).collect();
            assert!(missing.is_empty(), "{missing:?}");
        }
    }

    #[test]
    fn data_cannot_end_its_element_or_fill_a_blank() {
        let page = report(r#""</script><!--{main}""#);
        assert!(page.contains(r#"id="data">"\u003c/script>\u003c!--{main}"</script>"#));
    }
}
