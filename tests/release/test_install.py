"""Installs each package for this system, and sees it deny a call."""

import json
import os
import re
import shutil
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest
from packages import (
    BINARIES,
    CRATE,
    DIST,
    READ_SECRET,
    ROOT,
    assert_checksums_and_static,
    assert_denies,
    init,
    run,
    unpack,
)

POLICY = (ROOT / "settings-templates/coding/hookgate.toml").read_text()
NPM_MAIN = DIST / f"x64/hookgate-{CRATE['version']}.tgz"
NPM_NATIVE = DIST / f"x64/hookgate-linux-x64-{CRATE['version']}.tgz"


def npm_install(shop, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": shop.home}
    options = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
    run("npm", "install", *options, *arguments, cwd=shop.root, env=environment)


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
        # The arm64 package is there only after `.ci/release others`.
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


def test_each_file_has_its_checksum_and_each_binary_is_static(shop):
    assert_checksums_and_static(shop, "x64")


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
