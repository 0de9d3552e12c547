"""Helpers that unpack the packages and check an installed hookgate."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = Path(os.environ["HOOKGATE_TEST_DIST"])
READ_SECRET = ("Read", {"file_path": "{project}/.env"})


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


WORKSPACE = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=ROOT))
(CRATE,) = (crate for crate in WORKSPACE["packages"] if crate["name"] == "hookgate")
BINARIES = {target["name"] for target in CRATE["targets"] if target["kind"] == ["bin"]}


def unpack(shop, name, build="x64"):
    (archive,) = (DIST / build).glob(f"{name}-{CRATE['version']}-*.tar.gz")
    run("tar", "-xzf", archive, "-C", shop.base)
    return shop.base / archive.name.removesuffix(".tar.gz")


def init(shop, folder):
    assert BINARIES <= {file.name for file in folder.iterdir()}
    shop.isolated("env", f"PATH={shop.tools}/bin:{shop.path}", folder / "hookgate", "init")


def assert_denies(shop, options=()):
    """In the real client, with a `node` that only fails, so that a hook which starts Node gives no verdict."""
    trap = shop.base / "trap"
    trap.mkdir()
    (trap / "node").symlink_to("/bin/false")
    shop.path = f"{trap}:{shop.path}"
    played = shop.play(READ_SECRET, ("Write", {"file_path": "{project}/a.txt", "content": "a"}), options=options)
    assert "This file holds secrets." in played["calls"][0]["result"]
    assert "swordfish" not in json.dumps(played)
    assert (shop.root / "a.txt").exists()


def assert_checksums_and_static(shop, build):
    sums = [f"{file.name}.sha256" for file in (DIST / build).iterdir() if file.suffix != ".sha256"]
    assert len(sums) == 5
    run("sha256sum", "--check", *sums, cwd=DIST / build)
    folder = unpack(shop, "hookgate", build)
    for binary in BINARIES:
        assert "INTERP" not in run("readelf", "--program-headers", folder / "bin" / binary)
