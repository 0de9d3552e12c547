"""Nothing here can run a macOS executable, so these read what macOS would."""

import hashlib
import json
import os
import struct
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from macholib import mach_o
from macholib.MachO import MachO

DIST = Path(os.environ["HOOKGATE_TEST_DIST"])
BINARIES = ("hookgate", "hookgate-inbox", "hookgate-postgres")
# Each processor as the wheel's tag, npm and Mach-O name it.
CPUS = {"aarch64": ("arm64", "arm64", 0x0100000C), "x86_64": ("x86_64", "x64", 0x01000007)}
# From Apple's cs_blobs.h.
SIGNATURE, CODE_DIRECTORY, AD_HOC, SHA256 = 0xFADE0CC0, 0xFADE0C02, 0x2, 2

each_cpu = pytest.mark.parametrize("cpu", CPUS)
each_binary = pytest.mark.parametrize("name", BINARIES)


def package(cpu, pattern):
    (file,) = (DIST / f"{cpu}-apple-darwin").glob(pattern)
    return file


def executable(file, name):
    """The bytes of an executable in a package, which must say that anyone may run it."""
    if file.suffix == ".whl":
        with zipfile.ZipFile(file) as wheel:
            (member,) = (member for member in wheel.infolist() if member.filename.endswith(f".data/scripts/{name}"))
            mode, content = member.external_attr >> 16, wheel.read(member)
    else:
        with tarfile.open(file) as archive:
            (member,) = (member for member in archive if member.name.endswith(f"/bin/{name}"))
            mode, content = member.mode, archive.extractfile(member).read()
    assert mode & 0o777 == 0o755, file
    return content


@pytest.fixture
def content(cpu, name):
    return executable(package(cpu, "*.whl"), name)


@pytest.fixture
def image(content, tmp_path):
    (tmp_path / "image").write_bytes(content)
    (image,) = MachO(tmp_path / "image").headers
    return image


def command(image, kind):
    (found,) = (fields for load, fields, _ in image.commands if load.cmd == kind)
    return found


@each_cpu
@each_binary
def test_it_is_an_executable_for_the_system_that_the_wheel_promises(cpu, image):
    tag, _, cpu_type = CPUS[cpu]
    assert (image.header.cputype, image.header.filetype) == (cpu_type, mach_o.MH_EXECUTE)
    assert image.header.flags & mach_o.MH_PIE
    assert command(image, mach_o.LC_MAIN).entryoff
    built_for = command(image, mach_o.LC_BUILD_VERSION)
    assert (built_for.platform, built_for.minos) == (mach_o.PLATFORM_MACOS, 11 << 16)
    assert package(cpu, "*.whl").stem.endswith(f"-macosx_11_0_{tag}")


@each_cpu
@each_binary
def test_it_loads_only_libsystem(image):
    loaded = [data.rstrip(b"\0") for _, fields, data in image.commands if isinstance(fields, mach_o.dylib_command)]
    assert loaded == [b"/usr/lib/libSystem.B.dylib"]
    # Every import was found there when it was linked, and none is left for the loader to look for.
    assert image.header.flags & mach_o.MH_NOUNDEFS and image.header.flags & mach_o.MH_TWOLEVEL


@pytest.mark.parametrize("cpu", ["aarch64"])
@each_binary
def test_the_signature_matches_every_page(content, image):
    """On arm64, macOS kills a program that is unsigned, or was changed after it was signed."""
    place = command(image, mach_o.LC_CODE_SIGNATURE)
    code, signature = content[: place.dataoff], content[place.dataoff :]
    magic, _, _, first_slot, start = struct.unpack_from(">5I", signature)
    assert (magic, first_slot, len(signature)) == (SIGNATURE, 0, place.datasize)
    directory = signature[start:]
    magic, flags, hashes, count, limit, kind, page_bits = struct.unpack_from(">I8x2I8x2IxBxB", directory)
    assert (magic, flags & AD_HOC, kind, limit) == (CODE_DIRECTORY, AD_HOC, SHA256, len(code))
    pages = (code[at : at + (1 << page_bits)] for at in range(0, limit, 1 << page_bits))
    assert directory[hashes : hashes + 32 * count] == b"".join(hashlib.sha256(page).digest() for page in pages)


@each_cpu
@each_binary
def test_every_package_carries_the_same_executable(cpu, name, content):
    for pattern in ("hookgate-[0-9]*.tar.gz", "hookgate-darwin-*.tgz", "hookgate-plugin-*.tar.gz"):
        assert executable(package(cpu, pattern), name) == content, pattern


@each_cpu
def test_npm_chooses_the_package_and_yarn_unpacks_it(cpu):
    def manifest(pattern):
        with tarfile.open(package(cpu, pattern)) as archive:
            return json.load(archive.extractfile("package/package.json"))

    native, main = manifest("hookgate-darwin-*.tgz"), manifest("hookgate-[0-9]*.tgz")
    assert (native["os"], native["cpu"], native["preferUnplugged"]) == (["darwin"], [CPUS[cpu][1]], True)
    assert main["optionalDependencies"][native["name"]] == native["version"]
    assert tuple(sorted(main["bin"])) == BINARIES


@each_cpu
def test_each_file_has_its_checksum(cpu):
    folder = DIST / f"{cpu}-apple-darwin"
    sums = [f"{file.name}.sha256" for file in folder.iterdir() if file.suffix != ".sha256"]
    assert len(sums) == 5
    subprocess.run(["sha256sum", "--check", *sums], cwd=folder, check=True)
