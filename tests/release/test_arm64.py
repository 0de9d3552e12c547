"""Checks the packages for Linux on arm64, which run here under qemu."""

from packages import ROOT, assert_checksums_and_static, assert_denies, run, unpack


def test_each_file_has_its_checksum_and_each_binary_is_static(shop):
    assert_checksums_and_static(shop, "arm64")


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
