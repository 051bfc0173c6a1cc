//! The pages' files, which are part of the binary.

use serde_json::Value;

macro_rules! assets {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../assets/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "index.html" "icon.svg" "theme.css" "style.css" "dag.css" "app.js" "parts.js" "format.js" "dag.js" "charts.js"
    "scrolling.js" "pages/work.js" "pages/stage.js" "pages/resources.js" "pages/sql.js"
    "vendor/dagre.js" "vendor/htm.js" "vendor/preact.js" "vendor/uplot.js" "vendor/uplot.css"
];

/// Its type and its text.
pub(super) fn find(path: &[&str]) -> Option<(&'static str, &'static str)> {
    let name = if path.is_empty() { "index.html".to_owned() } else { path.join("/") };
    let kind = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ASSETS.iter().find(|(known, _)| *known == name).map(|(_, text)| (kind, *text))
}

pub(crate) fn standalone_dag(dag: &Value) -> String {
    let [theme, style, layout, drawing] = ["theme.css", "dag.css", "vendor/dagre.js", "dag.js"]
        .map(|name| find(&[name]).expect("it is listed").1);
    // Within a script, nothing else could end it or start a comment.
    let dag = dag.to_string().replace('<', "\\u003c");
    format!(
        "<!doctype html><meta charset=utf-8><title>Lineage</title><style>{theme}{style}</style><body>\
         <script>{layout}</script><script>{drawing}</script><script>document.body.append(drawDag({dag}))</script>"
    )
}
