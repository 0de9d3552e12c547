//! Links release builds statically on Linux with glibc. A hook is a new process on every tool call, and
//! the dynamic loader would take longer than the decision does.
//!
//! The usual `-C target-feature=+crt-static` cannot be set from a manifest, so `cargo install --git` would
//! miss it. Instead the shared libraries that rustc asks for are shadowed by scripts that name the archives.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET")?;
    let native_glibc = target.ends_with("-linux-gnu") && target == env::var("HOST")?;
    let already_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if env::var("PROFILE")? != "release" || !native_glibc || already_static || !has_static_libc() {
        return Ok(());
    }
    let scripts = PathBuf::from(env::var("OUT_DIR")?);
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
