//! Makes release builds start quickly on Linux with glibc. A hook is a new process on every tool call, and
//! loading it would otherwise take longer than the decision does.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET")?;
    if env::var("PROFILE")? != "release" || !target.ends_with("-linux-gnu") {
        return Ok(());
    }
    let scripts = PathBuf::from(env::var("OUT_DIR")?);
    let already_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if target == env::var("HOST")? && !already_static && has_static_libc() {
        link_statically(&scripts)?;
    }
    // Only the default linker of this target is known to read the script. gold and mold do not.
    let has_own_linker = env::var("RUSTC_LINKER").is_ok() || env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if target.starts_with("x86_64") && !has_own_linker {
        gather_hot_functions(&scripts)?;
    }
    Ok(())
}

/// Puts the code of the usual events side by side, so that a hook maps a few stretches of the file and not most of it.
/// `benches/list-hot-functions.sh` writes the list. One that is out of date costs only speed.
fn gather_hot_functions(scripts: &Path) -> Result<(), Box<dyn Error>> {
    let names = include_str!("benches/hot-functions.txt").lines();
    let sections: String = names.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    let script = scripts.join("hot.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;"))?;
    println!("cargo::rustc-link-arg-bin=hookgate=-T{}", script.display());
    Ok(())
}

/// The usual `-C target-feature=+crt-static` cannot be set from a manifest, so `cargo install --git` would
/// miss it. Instead the shared libraries that rustc asks for are shadowed by scripts that name the archives.
fn link_statically(scripts: &Path) -> Result<(), Box<dyn Error>> {
    for library in ["c", "m", "dl", "pthread", "rt", "util"] {
        fs::write(scripts.join(format!("lib{library}.so")), format!("GROUP(-l:lib{library}.a -l:libgcc.a)"))?;
    }
    fs::write(scripts.join("libgcc_s.so"), "GROUP(-l:libgcc_eh.a -l:libgcc.a -l:libc.a)")?;
    for argument in [&format!("-L{}", scripts.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Some distributions ship the archive in a package of its own. Without it the build stays dynamic.
fn has_static_libc() -> bool {
    let found = Command::new("cc").arg("-print-file-name=libc.a").output();
    found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_absolute())
}
