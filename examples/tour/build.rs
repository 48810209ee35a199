//! Makes the README and each page of the manual the documentation of an item, so that rustdoc
//! runs their Rust.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for watched in ["README.md", "docs"] {
        println!("cargo::rerun-if-changed={}", root.join(watched).display());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("manual.rs");
    // A packaged copy has no manual beside it. It must build, but its tests must not pass.
    let Ok(docs) = fs::read_dir(root.join("docs")) else {
        return fs::write(out, r#"compile_error!("the manual is missing");"#);
    };
    let mut pages = vec![root.join("README.md")];
    for entry in docs {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.is_file() && page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    let module = |page: &PathBuf| {
        let stem = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        format!("#[doc = include_str!({page:?})]\nmod page_{} {{}}\n", stem.replace(['-', '.'], "_"))
    };
    fs::write(out, pages.iter().map(module).collect::<String>())
}
