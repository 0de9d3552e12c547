#!/usr/bin/env python3
"""Builds hookgate's release for one target: an archive, npm packages, a wheel and a Claude Code plugin."""

from __future__ import annotations

import argparse
import hashlib
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENCES = ("LICENSE-APACHE", "LICENSE-MIT")
# Each under the name that its shell looks for.
COMPLETIONS = {"bash": "hookgate.bash", "zsh": "_hookgate", "fish": "hookgate.fish", "powershell": "_hookgate.ps1"}


@dataclass(frozen=True)
class Platform:
    """A system and a processor, as Node names them."""

    system: str
    cpu: str

    @property
    def npm_name(self) -> str:
        return f"@hookgate/{self.system}-{self.cpu}"

    @property
    def suffix(self) -> str:
        return ".exe" if self.system == "win32" else ""


TARGETS = {
    "x86_64-unknown-linux-gnu": Platform("linux", "x64"),
    "aarch64-unknown-linux-gnu": Platform("linux", "arm64"),
    "x86_64-apple-darwin": Platform("darwin", "x64"),
    "aarch64-apple-darwin": Platform("darwin", "arm64"),
    "x86_64-pc-windows-msvc": Platform("win32", "x64"),
    # Linux can link this one.
    "x86_64-pc-windows-gnu": Platform("win32", "x64"),
}
# Static, so that the binaries need no particular libc or Visual C++ runtime, and no loader slows the hook down.
# Frame pointers shrink the unwinding tables by a third. The standard library needs those when RUST_BACKTRACE is set.
RUSTFLAGS = {
    "linux": "-C target-feature=+crt-static -C relocation-model=static -C force-frame-pointers=yes",
    "win32": "-C target-feature=+crt-static",
}
# The first that runs on arm64. The compilers and the wheel's tag all take it from one variable.
OLDEST_MACOS = "11.0"
# Dependencies name these for functions that hookgate never calls.
UNUSED_APPLE_LIBRARIES = (
    "usr/lib/libiconv",
    "System/Library/Frameworks/CoreFoundation.framework/CoreFoundation",
    "System/Library/Frameworks/SystemConfiguration.framework/SystemConfiguration",
)


def run(program: str | Path, *arguments: str | Path, env: dict[str, str] | None = None) -> bytes:
    # Windows finds npm.cmd only by its full name.
    found = shutil.which(str(program))
    if not found:
        sys.exit(f"{program} is not installed. docs/install.md lists what the build needs.")
    env = {**os.environ, **(env or {})}
    done = subprocess.run([found, *arguments], cwd=ROOT, env=env, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{program} failed with status {done.returncode}.")
    return done.stdout


def write(file: Path, content: bytes, mode: int = 0o644) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    file.chmod(mode)


def write_json(file: Path, value: object) -> None:
    write(file, json.dumps(value, indent=2).encode() + b"\n")


def macos_environment(target: str, sdk: Path) -> dict[str, str]:
    """Away from a Mac, zig supplies the C compiler and the list of libSystem's functions, and `sdk` is made of that."""
    oldest = {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    if sys.platform == "darwin":
        return {**oldest, "RUSTFLAGS": "-C link-arg=-Wl,-dead_strip_dylibs"}
    ziglang = importlib.util.find_spec("ziglang")
    if not ziglang or not ziglang.origin:
        sys.exit("ziglang is not installed. Run: pip install -r packaging/requirements.txt")
    zig = Path(ziglang.origin).parent
    # Rust's linker refuses the whole list for one processor that it has not heard of.
    system = (zig / "lib/libc/darwin/libSystem.tbd").read_bytes().replace(b"arm64e.x1-", b"arm64e-")
    for name in ("System", "c", "m"):
        write(sdk / f"usr/lib/lib{name}.tbd", system)
    # These export nothing, so the link fails if the executables come to need one.
    for library in UNUSED_APPLE_LIBRARIES:
        stub = f"--- !tapi-tbd\ntbd-version: 4\ntargets: [x86_64-macos, arm64-macos]\ninstall-name: /{library}\n...\n"
        write(sdk / f"{library}.tbd", stub.encode())
    return {
        **oldest,
        "SDKROOT": str(sdk),
        "RUSTFLAGS": "-C linker=rust-lld -C link-arg=-dead_strip_dylibs",
        "TARGET_CC": f"{zig / 'zig'} cc",
        "TARGET_AR": f"{zig / 'zig'} ar",
        # Unless it optimises, zig adds checks that need a library of its own.
        "TARGET_CFLAGS": f"-target {target.partition('-')[0]}-macos.{OLDEST_MACOS} -fno-sanitize=undefined",
    }


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Unpacked by root, the files would otherwise belong to whoever has the builder's user id."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


class Release:
    """Stages each form in a scratch folder, and gathers the finished files in `self.finished`."""

    def __init__(self, target: str, scratch: Path) -> None:
        self.target, self.platform, self.scratch = target, TARGETS[target], scratch
        self.finished, self.bin = scratch / "finished", scratch / "bin"
        metadata = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1"))
        # Not in the scratch folder: a new path would start the build again.
        self.sdk = Path(metadata["target_directory"]) / target / "sdk"
        crate = next(package for package in metadata["packages"] if package["name"] == "hookgate")
        # Cargo.toml is the one place for these. It names no repository until there is one.
        keys = ("version", "description", "license", "repository")
        self.about: dict[str, str] = {key: crate[key] for key in keys if crate[key]}
        self.label = f"{crate['version']}-{target}"

    def wheel(self, profile: str) -> None:
        """The only compilation. The other forms take their binaries from the wheel, so all ship the same ones."""
        if self.platform.system == "darwin":
            env = macos_environment(self.target, self.sdk)
        else:
            env = {"RUSTFLAGS": RUSTFLAGS[self.platform.system]}
        env["RUSTFLAGS"] = f"{os.environ.get('RUSTFLAGS', '')} {env['RUSTFLAGS']}".strip()
        options = ["--locked", "--target", self.target, "--profile", profile]
        if self.platform.system == "linux":
            # maturin optimises one executable after another, each on one core. Cargo does them side by side, and
            # maturin then finds them built. On other systems it may set variables that would start the build again.
            run("cargo", "build", "--bins", *options, env=env)
            # A static binary uses none of the system's libraries, so there is nothing to audit.
            options += ["--auditwheel", "skip", "--compatibility", "manylinux2014"]
        run("maturin", "build", *options, "--out", self.finished, env=env)
        if self.platform.system == "linux":
            # A static binary runs on musl too.
            tag = f"+musllinux_1_1_{self.target.partition('-')[0]}"
            run("wheel", "tags", "--remove", "--platform-tag", tag, next(self.finished.glob("*.whl")))
        with zipfile.ZipFile(next(self.finished.glob("*.whl"))) as wheel:
            for member in wheel.namelist():
                if name := member.partition(".data/scripts/")[2]:
                    write(self.bin / name, wheel.read(member), 0o755)

    def archive(self, runner: list[str], stand_in: Path | None) -> None:
        folder = self.stage(f"hookgate-{self.label}")
        hookgate = [*runner, str(stand_in or self.bin / f"hookgate{self.platform.suffix}")]
        for shell, name in COMPLETIONS.items():
            write(folder / "completions" / name, run(hookgate[0], *hookgate[1:], "completions", shell))
        write(folder / "man/man1/hookgate.1", run(hookgate[0], *hookgate[1:], "man"))
        self.compress(folder)

    def npm(self) -> None:
        native = self.stage("npm-native")
        # No `libc` field: a static binary runs on musl too.
        limits = {"os": [self.platform.system], "cpu": [self.platform.cpu], "preferUnplugged": True}
        self.pack(native, {"name": self.platform.npm_name, **limits})

        main = self.stage("npm-main", binaries=False)
        commands = {binary.stem: f"bin/{binary.stem}.js" for binary in sorted(self.bin.iterdir())}
        for shim in commands.values():
            write(main / shim, (ROOT / "packaging/shim.js").read_bytes(), 0o755)
        natives = {platform.npm_name: self.about["version"] for platform in TARGETS.values()}
        self.pack(main, {"name": "hookgate", "bin": commands, "optionalDependencies": natives})

    def plugin(self) -> None:
        folder = self.stage(f"hookgate-plugin-{self.label}")
        shutil.copytree(ROOT / "skills", folder / "skills")
        manifest = json.loads((ROOT / ".claude-plugin/plugin.json").read_bytes())
        write_json(folder / ".claude-plugin/plugin.json", {**manifest, **self.about})
        # This copy carries its binary, so it needs no launcher, and hence no sh on Windows.
        hooks = (ROOT / "hooks/hooks.json").read_bytes()
        direct = f"/bin/hookgate{self.platform.suffix}".encode()
        write(folder / "hooks/hooks.json", hooks.replace(b"/hooks/hookgate", direct))
        self.compress(folder)

    def stage(self, name: str, binaries: bool = True) -> Path:
        folder = self.scratch / name
        for file in ("README.md", *LICENCES):
            write(folder / file, (ROOT / file).read_bytes())
        if binaries:
            shutil.copytree(self.bin, folder / "bin")
        return folder

    def pack(self, folder: Path, manifest: dict[str, Any]) -> None:
        write_json(folder / "package.json", {**manifest, **self.about})
        run("npm", "pack", "--loglevel=error", "--pack-destination", self.finished, folder)

    def compress(self, folder: Path) -> None:
        if self.platform.system == "win32":
            shutil.make_archive(str(self.finished / folder.name), "zip", folder.parent, folder.name)
        else:
            with tarfile.open(self.finished / f"{folder.name}.tar.gz", "w:gz", compresslevel=6) as archive:
                archive.add(folder, folder.name, filter=without_owner)

    def deliver(self, out: Path) -> None:
        for file in sorted(self.finished.iterdir()):
            content = file.read_bytes()
            write(out / file.name, content)
            write(out / f"{file.name}.sha256", f"{hashlib.sha256(content).hexdigest()}  {file.name}\n".encode())
            print(out / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGETS, help="default: this machine")
    parser.add_argument("--profile", default="release", help="the Cargo profile (default: release)")
    parser.add_argument("--out", type=Path, default=ROOT / "target/dist", help="default: target/dist")
    parser.add_argument(
        "--runner",
        type=shlex.split,
        default=[],
        help="an emulator such as qemu-aarch64: the new binary is run to print its completions and man page",
    )
    parser.add_argument(
        "--manual-from",
        type=lambda path: Path(path).absolute(),
        metavar="HOOKGATE",
        help="a build of the same source that runs here, to print them where there is no emulator",
    )
    args = parser.parse_args()
    target = args.target or run("rustc", "--print", "host-tuple").decode().strip()
    if target not in TARGETS:
        parser.error(f"there is no release for {target}; choose a --target")
    if TARGETS[target].system == "darwin" and sys.platform != "darwin" and not args.manual_from:
        parser.error("a macOS binary cannot print its man page here; add --manual-from with a hookgate that can")
    with tempfile.TemporaryDirectory() as scratch:
        release = Release(target, Path(scratch))
        release.wheel(args.profile)
        release.archive(args.runner, args.manual_from)
        release.npm()
        release.plugin()
        release.deliver(args.out)


if __name__ == "__main__":
    main()
