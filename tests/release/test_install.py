import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIST = Path(os.environ["HOOKGATE_TEST_DIST"])
POLICY = (ROOT / "settings-templates/coding/hookgate.toml").read_text()
READ_SECRET = ("Read", {"file_path": "{project}/.env"})


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


CRATE = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=ROOT))["packages"][0]
BINARIES = {target["name"] for target in CRATE["targets"] if target["kind"] == ["bin"]}
NPM_MAIN = DIST / f"x64/hookgate-{CRATE['version']}.tgz"
NPM_NATIVE = DIST / f"x64/hookgate-linux-x64-{CRATE['version']}.tgz"


def unpack(shop, name, build="x64"):
    (archive,) = (DIST / build).glob(f"{name}-{CRATE['version']}-*.tar.gz")
    run("tar", "-xzf", archive, "-C", shop.base)
    return shop.base / archive.name.removesuffix(".tar.gz")


def npm_install(shop, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": shop.home}
    options = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
    run("npm", "install", *options, *arguments, cwd=shop.root, env=environment)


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


@pytest.fixture
def registry():
    """Serves the npm packages on loopback, so that npm itself chooses the platform's package and lays it out."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(unquote(self.path))
            self.send_response(200 if page else 404)
            self.end_headers()
            self.wfile.write(page or b"{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        for file in (NPM_MAIN, NPM_NATIVE, *DIST.glob("arm64/hookgate-linux-*.tgz")):
            with tarfile.open(file) as package:
                manifest = json.load(package.extractfile("package/package.json"))
            versions = {manifest["version"]: {**manifest, "dist": {"tarball": f"{address}/{file.name}"}}}
            listing = {"name": manifest["name"], "dist-tags": {"latest": manifest["version"]}, "versions": versions}
            pages[f"/{manifest['name']}"] = json.dumps(listing).encode()
            pages[f"/{file.name}"] = file.read_bytes()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address
        server.shutdown()


@pytest.mark.parametrize("build", ["x64", "arm64"])
def test_each_file_has_its_checksum_and_each_binary_is_static(shop, build):
    sums = [f"{file.name}.sha256" for file in (DIST / build).iterdir() if file.suffix != ".sha256"]
    assert len(sums) == 5
    run("sha256sum", "--check", *sums, cwd=DIST / build)
    folder = unpack(shop, "hookgate", build)
    for binary in BINARIES:
        assert "INTERP" not in run("readelf", "--program-headers", folder / "bin" / binary)


def test_archive(shop):
    folder = unpack(shop, "hookgate")
    assert {"LICENSE-APACHE", "LICENSE-MIT"} <= {file.name for file in folder.iterdir()}
    assert ".TH hookgate 1" in (folder / "man/man1/hookgate.1").read_text()
    assert "hookgate" in run("bash", "-c", ". completions/hookgate.bash && complete -p hookgate", cwd=folder)
    init(shop, folder / "bin")
    shop.path += f":{folder}/bin"
    assert_denies(shop)


def test_npm_in_a_project(shop, registry):
    shop.write("package.json", "{}")
    npm_install(shop, "--registry", registry, "--save-dev", "hookgate")
    assert [folder.name for folder in shop.root.glob("node_modules/@hookgate/*")] == ["linux-x64"]
    init(shop, shop.root / "node_modules/.bin")
    assert_denies(shop)


def test_npm_in_a_project_from_files(shop):
    shop.write("package.json", "{}")
    npm_install(shop, "--offline", "--save-dev", NPM_MAIN, NPM_NATIVE)
    init(shop, shop.root / "node_modules/.bin")
    assert_denies(shop)


@pytest.mark.parametrize("source", ["registry", "files"])
def test_npm_global(shop, registry, source):
    prefix = shop.base / "npm prefix"
    packages = ["--registry", registry, "hookgate"] if source == "registry" else ["--offline", NPM_MAIN, NPM_NATIVE]
    npm_install(shop, "--global", "--prefix", prefix, *packages)
    init(shop, prefix / "bin")
    shop.path += f":{prefix}/bin"
    assert_denies(shop)


def test_npm_without_the_native_package_blocks_calls_alone(shop):
    prefix = shop.base / "npm"
    npm_install(shop, "--global", "--prefix", prefix, "--offline", NPM_MAIN)
    shop.hookgate("init")
    shop.path += f":{prefix}/bin"
    done = shop.isolated("env", f"PATH={shop.tools}/bin", prefix / "bin/hookgate", "check", check=False)
    assert done.returncode == 2 and "@hookgate/linux-x64 is missing" in done.stderr
    played = shop.play(READ_SECRET)
    assert "hookgate is not installed" in played["calls"][0]["result"]
    assert played["stop_feedback"] == []


def test_wheel(shop):
    venv = shop.root / ".venv"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--no-index", "--find-links", DIST / "x64", "hookgate")
    assert (venv / "bin/hookgate").read_bytes().startswith(b"\x7fELF")
    init(shop, venv / "bin")
    assert_denies(shop)


def test_cargo_install_from_git(shop):
    shutil.copytree(DIST / "cargo", shop.home / ".cargo")
    init(shop, shop.home / ".cargo/bin")
    assert_denies(shop)


def test_a_clone_builds_static_executables():
    messages = map(json.loads, run("cargo", "build", "--locked", "--message-format=json", cwd=ROOT).splitlines())
    built = [Path(message["executable"]) for message in messages if message.get("executable")]
    assert {file.name for file in built} == BINARIES
    for file in built:
        assert "INTERP" not in run("readelf", "--program-headers", file)


def test_plugin(shop):
    plugin = unpack(shop, "hookgate-plugin")
    assert {file.name for file in (plugin / "bin").iterdir()} == BINARIES
    shop.isolated(shop.tools / "claude", "plugin", "validate", plugin)
    # It is on in every project, so one without a policy must be left alone.
    assert "swordfish" in shop.play(READ_SECRET, options=["--plugin-dir", plugin])["calls"][0]["result"]
    shop.write(".claude/hookgate.toml", POLICY)
    assert_denies(shop, ["--plugin-dir", plugin])


def test_a_clone_is_a_plugin_for_the_binary_on_path(shop):
    plugin = shop.base / "clone"
    for folder in (".claude-plugin", "hooks", "skills"):
        shutil.copytree(ROOT / folder, plugin / folder)
    shop.path += f":{unpack(shop, 'hookgate')}/bin"
    shop.write(".claude/hookgate.toml", POLICY)
    assert_denies(shop, ["--plugin-dir", plugin])


def test_the_plugin_has_the_hooks_of_the_template():
    template = json.loads((ROOT / "settings-templates/coding/settings.json").read_text())["hooks"]
    for hook in (hook for groups in template.values() for group in groups for hook in group["hooks"]):
        hook["args"] = ["hook", "--if-policy"]
        hook["command"] = "${CLAUDE_PLUGIN_ROOT}/hooks/hookgate"
    assert json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"] == template


def test_the_policy_in_the_skill_is_valid(shop):
    skill = (ROOT / "skills/write-policy/SKILL.md").read_text()
    shop.write(".claude/hookgate.toml", re.search(r"```toml\n(.*?)```", skill, re.DOTALL)[1])
    shop.hookgate("check")


def test_arm64_under_qemu(shop):
    binary = unpack(shop, "hookgate", "arm64") / "bin/hookgate"
    policy = ROOT / "settings-templates/refunds/hookgate.toml"
    replay = ["replay", ROOT / "examples/refund.jsonl", "--policy", policy]
    verdicts = run("qemu-aarch64", binary, *replay, cwd=shop.root, env={"HOME": shop.home, "PATH": shop.path})
    assert "Verify the customer with get_customer first." in verdicts

    wrapper = shop.home / ".local/bin/hookgate"
    wrapper.parent.mkdir(parents=True)
    wrapper.write_text(f'#!/bin/sh\nexec qemu-aarch64 "{binary}" "$@"\n')
    wrapper.chmod(0o755)
    shop.isolated(wrapper, "init")
    assert_denies(shop)
