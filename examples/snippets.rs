//! Makes a doctest of each Rust snippet in the README and the manual.
//!
//! rustdoc takes a block that names no language for Rust, so these pages mark theirs as `text`.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/blocking.md")]
mod blocking {}

#[cfg(doctest)]
#[doc = include_str!("../docs/durability.md")]
mod durability {}

#[cfg(doctest)]
#[doc = include_str!("../docs/monitoring.md")]
mod monitoring {}

#[cfg(doctest)]
#[doc = include_str!("../docs/replication.md")]
mod replication {}

#[cfg(doctest)]
#[doc = include_str!("../docs/server.md")]
mod server {}

#[test]
fn every_page_with_a_rust_snippet_is_listed() -> std::io::Result<()> {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs"))? {
        let entry = entry?;
        let page = format!("../docs/{}", entry.file_name().display());
        if page.ends_with(".md") && std::fs::read_to_string(entry.path())?.contains("```rust") {
            assert!(include_str!("snippets.rs").contains(&page), "{page} is not compiled");
        }
    }
    Ok(())
}
