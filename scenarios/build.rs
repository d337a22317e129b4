//! Lists the scenarios and the files beside them, so that the library can embed them.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let root = env::var("CARGO_MANIFEST_DIR")?;
    println!("cargo::rerun-if-changed={root}");
    let (mut scenarios, mut attachments) = (String::new(), String::new());
    for entry in walkdir::WalkDir::new(&root).min_depth(2).sort_by_file_name() {
        let path = entry?.into_path();
        let relative = path.strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
        if let Some(name) = relative.strip_suffix(".toml") {
            writeln!(scenarios, "({name:?}, include_str!({path:?})),")?;
        } else if path.is_file() && !relative.starts_with("src/") {
            writeln!(attachments, "({relative:?}, include_bytes!({path:?})),")?;
        }
    }
    for (file, list) in [("scenarios.rs", scenarios), ("attachments.rs", attachments)] {
        fs::write(Path::new(&env::var("OUT_DIR")?).join(file), format!("&[\n{list}]"))?;
    }
    Ok(())
}
