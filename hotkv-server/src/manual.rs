//! Keeps the generated parts of the manual true to the tables of commands and settings.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;

use crate::Config;
use crate::config::{SETTINGS, Scope};
use crate::dispatch::{Flag, TABLE};

const REWRITE: &str = "HOTKV_REWRITE_DOCS";
const END: &str = "<!-- end of generated text -->";

/// Checks the text between the markers in a page, or rewrites it if [`REWRITE`] is set.
fn check(page: &str, generated: &str) {
    let start = format!("<!-- generated: {REWRITE}=1 cargo test -p hotkv-server --lib manual -->");
    let path = format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let before = text.split_once(&start).unwrap().0;
    let after = text.split_once(END).unwrap().1;
    let expected = format!("{before}{start}\n\n{generated}{END}{after}");
    if std::env::var_os(REWRITE).is_some() {
        fs::write(path, expected).unwrap();
    } else {
        assert!(text == expected, "docs/{page} is out of date; run this test with {REWRITE}=1");
    }
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

#[test]
fn lists_every_command() {
    let mut seen = HashSet::new();
    let families = TABLE.commands().iter().map(|row| row.family).filter(|name| seen.insert(*name));
    let mut text = String::new();
    for family in families {
        let title = family[..1].to_uppercase() + &family[1..].replace('-', " ");
        writeln!(text, "### {title}\n\n| Command | What it does |\n|---|---|").unwrap();
        let mut rows: Vec<_> = TABLE.flattened().filter(|row| row.family == family).collect();
        rows.retain(|row| row.own_name() != "help");
        rows.sort_by_key(|row| row.name);
        for row in rows {
            let name = row.name.to_uppercase().replace('|', " ");
            let mark = if row.has(Flag::Own) { " (hotkv only)" } else { "" };
            writeln!(text, "| `{name}`{mark} | {} |", cell(row.summary)).unwrap();
        }
        text.push('\n');
    }
    check("commands.md", &text);
}

#[test]
fn lists_every_setting() {
    let mut text =
        String::from("| Setting | Default | `CONFIG SET` | Meaning |\n|---|---|---|---|\n");
    let (inert, real): (Vec<_>, Vec<_>) =
        SETTINGS.iter().partition(|row| row.scope == Scope::Inert);
    for row in real {
        let default = match (row.name(), (row.get)(&Config::default())) {
            ("dir", _) => "the current folder".into(),
            (_, default) if default.is_empty() => "none".into(),
            (_, default) => format!("`{default}`"),
        };
        let is_live = if row.scope == Scope::Live { "yes" } else { "no" };
        let usage = cell(&format!("{} <{}>", row.name(), row.placeholder));
        writeln!(text, "| `{usage}` | {default} | {is_live} | {} |", cell(row.help)).unwrap();
    }
    let inert: Vec<_> =
        inert.iter().flat_map(|row| row.names).map(|name| format!("`{name}`")).collect();
    writeln!(
        text,
        "\nThese are accepted and reported back, and have no effect: {}.\n",
        inert.join(", ")
    )
    .unwrap();
    check("server.md", &text);
}

#[test]
fn every_command_can_be_found_under_its_own_name() {
    for row in TABLE.flattened() {
        let found = TABLE.named(row.name.to_uppercase().as_bytes());
        assert_eq!(found.map(|found| found.id), Some(row.id), "{}", row.name);
        assert_eq!(row.name, row.name.to_lowercase());
    }
}
