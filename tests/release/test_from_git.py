"""Checks what `cargo install --git` has installed."""

import shutil

from packages import DIST, assert_denies, init


def test_cargo_install_from_git(shop):
    shutil.copytree(DIST / "cargo", shop.home / ".cargo")
    init(shop, shop.home / ".cargo/bin")
    assert_denies(shop)
