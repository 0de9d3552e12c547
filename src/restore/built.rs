//! What a build, a package manager or the system makes again. It is never kept, and nobody is asked before it goes.

use std::env;
use std::path::{Path, PathBuf};

use hookgate_core::text::wildcard;
use hookgate_host::pathname;

/// Only tools fill a folder or a file with one of these names.
#[rustfmt::skip]
const ALWAYS: &[&str] = &[
    "node_modules", "__pycache__", "site-packages", ".venv", ".tox", ".nox", ".next", ".nuxt", ".output", ".svelte-kit",
    ".turbo", ".angular", ".dart_tool", ".gradle", ".terraform", ".cache", ".*_cache", ".*-cache", "*.egg-info",
    "cmake-build-*", "DerivedData", "htmlcov", ".nyc_output", ".pnpm-store", ".DS_Store", ".coverage", "*.pyc", "*.o",
    "*.class", "*.pid", "*.sock", "*.swp", "*.tsbuildinfo", "nohup.out",
];
/// These names are build output where git does not track them.
const UNTRACKED: &[&str] = &["dist", "target", "coverage", "venv", "*.log"];
/// These names are build output only where git ignores them, since people also give them to folders of their own.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "build", "build-*", "build_*", "_build", "out", "bin", "obj", "vendor", "deps", "Pods", "tmp", "temp", "log", "logs",
    "cache", "site", "_site", "public", "generated", "gen", "lib", "storybook-static", "staticfiles", "bower_components",
    "test-results", "playwright-report", ".build", ".bundle", ".yarn", ".vite", ".expo", ".serverless", ".vercel",
    "cdk.out", "zig-out", "bazel-*", "Debug", "Release",
];
/// A folder that holds one of these files was made by a tool.
const MARKER_FILES: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
#[rustfmt::skip]
const CACHES_AT_HOME: &[&str] = &[
    ".npm", ".cargo/registry", ".cargo/git", ".m2/repository", ".nuget/packages", ".bun/install", ".yarn", "go/pkg",
    ".local/share/pnpm", ".local/share/virtualenvs", ".local/share/Trash", "Library/Caches", "Library/pnpm",
    "AppData/Local/Temp", "AppData/Local/npm-cache", "tmp",
];
#[rustfmt::skip]
const TEMPORARY: &[&str] = &[
    "/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp", "/private/var/folders", "/dev", "/run", "/var/cache",
    "/var/lib/apt/lists", "/var/log",
];

/// How git treats a path. Each later variant lets more names count as build output.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Tracking {
    /// A path also counts as tracked where git has not been asked.
    Tracked,
    Untracked,
    Ignored,
}

/// Whether any name in this relative path is one that build output has.
pub fn is_built(path: &Path, tracking: Tracking) -> bool {
    let lists = [
        (ALWAYS, Tracking::Tracked),
        (UNTRACKED, Tracking::Untracked),
        (IGNORED, Tracking::Ignored),
    ];
    let names = || {
        lists
            .iter()
            .filter(|(_, least)| tracking >= *least)
            .flat_map(|(names, _)| *names)
    };
    (path.iter().filter_map(|name| name.to_str()))
        .any(|name| names().any(|built| wildcard(built, name)))
}

pub fn has_marker_file(folder: &Path) -> bool {
    MARKER_FILES.iter().any(|mark| folder.join(mark).exists())
}

pub fn home() -> Option<PathBuf> {
    env::home_dir().map(|home| pathname::real(&home))
}

/// Whether a real path outside the project is in a temporary folder or a cache. The home folder does not count as
/// temporary, wherever it lies.
pub fn is_temporary(path: &Path) -> bool {
    let temporary = pathname::real(&env::temp_dir());
    match home().filter(|home| path.starts_with(home)) {
        Some(home) => {
            CACHES_AT_HOME
                .iter()
                .any(|cache| path.starts_with(home.join(cache)))
                || (path.starts_with(&temporary) && !home.starts_with(&temporary))
        }
        None => {
            path.starts_with(temporary) || TEMPORARY.iter().any(|folder| path.starts_with(folder))
        }
    }
}
