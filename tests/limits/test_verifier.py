"""Packs, packages and timestamps that are made to exhaust `tenzro-verify`."""

import json
import subprocess

import pytest

from sizes import KIB, MIB, compact, nested, padded, repeated, spliced
from verifier import verify

soak = pytest.mark.soak
SHAPES = {
    "deep": lambda size: nested(size // 2),
    "zeros": lambda size: repeated(b"0", size),
    "objects": lambda size: repeated(b'{"":0}', size),
    "members": lambda size: b"{" + b",".join(b'"%x":0' % number for number in range(size // 11)) + b"}",
    "text": lambda size: b'"' + b"x" * size + b'"',
}


@pytest.fixture(scope="module")
def pack(node, judge):
    judge.caller.succeed()
    node.json(*node.export_arguments(node.directory / "good.json"))
    return json.loads((node.directory / "good.json").read_text())


@pytest.fixture(scope="module")
def package(node, pack):
    id = node.forensics("forensics/export", {"purpose": "limits"})[1]["package_id"]
    return node.forensics(f"forensics/packages/{id}/download")[1]


@pytest.fixture(scope="module")
def authority(node):
    root = node.directory / "root.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", root.with_suffix(".key")]
    subprocess.run(
        ["openssl", "req", "-x509", *key, "-subj", "/CN=root", "-out", root], check=True, capture_output=True
    )
    return root


@pytest.fixture
def file(node):
    return node.directory / "file"


@pytest.fixture
def as_pack(node, file):
    def check(text, *options):
        file.write_bytes(text)
        anchor = [f"--{name.replace('_', '-')}={value}" for name, value in node.banner()["anchor"].items()]
        return verify(file, *anchor, *options)

    return check


@pytest.fixture
def as_package(stranger, file):
    def check(text):
        file.write_bytes(text)
        file.with_name("key").write_bytes(stranger.ask("/pubkey").body)
        return verify(file, "--pubkey", file.with_name("key"))

    return check


def zstd(text, *options):
    return subprocess.run(["zstd", "-q", *options], input=text, capture_output=True, check=True).stdout


def bomb(start, filler):
    """A few megabytes of frames, which unpack to 64 GiB."""
    return zstd(start) + zstd(filler * (16 * MIB // len(filler))) * 4096


def with_record_of(pack, size):
    first, *rest = pack["log"]
    return spliced(pack | {"log": ["@", *rest]}, padded(compact(first), size))


def test_a_record_of_256_kib_is_read_and_a_much_longer_one_is_not(as_pack, pack):
    assert as_pack(with_record_of(pack, 256 * KIB - 1)).is_verified
    assert as_pack(with_record_of(pack, 320 * KIB + 1)).refuses("256 KiB")


@soak
def test_a_pack_has_at_most_64_mib_outside_its_log(as_pack, pack):
    assert as_pack(padded(compact(pack), 64 * MIB - KIB)).is_verified
    assert as_pack(padded(compact(pack), 65 * MIB)).refuses("64 MiB")


def test_a_pack_has_at_most_64_members(as_pack, pack):
    def with_members(count):
        return compact(pack | {f"m{number}": 0 for number in range(count - len(pack))})

    assert as_pack(with_members(64)).refuses("unknown")
    assert as_pack(with_members(65)).refuses("64 members")


def test_a_zstd_window_has_at_most_128_mib(as_pack, pack):
    assert as_pack(zstd(compact(pack), "--long=27")).is_verified
    assert as_pack(zstd(compact(pack), "--long=28")).refuses("memory")


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b'{"log":["', b"x"),
        (b'{"log":[', b"["),
        (b'{"log":[', b" "),
        pytest.param(b"", b" ", marks=soak),
        pytest.param(b'{"', b"x", marks=soak),
        pytest.param(b'{"state":', b"[", marks=soak),
        pytest.param(b'{"state":[', b"0,", marks=soak),
        pytest.param(b'{"log":[]}', b" ", marks=soak),
    ],
)
def test_a_zstd_bomb_is_given_up_at_the_limit(as_pack, start, filler):
    assert as_pack(bomb(start, filler)).refuses("passes the limit")


@soak
def test_a_zstd_bomb_of_endless_tiny_records_is_given_up(as_pack, pack):
    head = compact({name: value for name, value in pack.items() if name != "log"})
    assert as_pack(bomb(head[:-1] + b',"log":[', b"0,")).refuses()


def test_a_package_is_not_unpacked(as_package):
    assert as_package(bomb(b'{"records":[', b"0,")).refuses()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_record_of_any_shape_is_refused(as_pack, pack, shape):
    assert as_pack(spliced(pack | {"log": [{"entry": "@"}]}, SHAPES[shape](250 * KIB))).refuses()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("member", ["state", pytest.param("chain", marks=soak)])
def test_a_packs_head_of_any_shape_is_refused_in_bounded_memory(as_pack, pack, member, shape, share):
    assert as_pack(spliced(pack | {member: "@"}, SHAPES[shape](share(200 * KIB, 63 * MIB)))).refuses()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_package_of_any_shape_is_refused_in_bounded_memory(as_package, package, shape, share):
    assert as_package(spliced(package | {"records": "@"}, SHAPES[shape](share(200 * KIB, 63 * MIB)))).refuses()


@soak
@pytest.mark.parametrize("shape", ["zeros", "objects"])
def test_a_profile_of_any_shape_is_refused_in_bounded_memory(as_pack, pack, file, shape):
    profile = file.with_name("profile")
    profile.write_bytes(spliced({"format": "tenzro-ai-act-profile", "version": 1, "x": "@"}, SHAPES[shape](63 * MIB)))
    assert as_pack(compact(pack), "--profile", profile).refuses()


@soak
def test_a_package_of_64_mib_is_read(as_package, package):
    assert as_package(padded(compact(package), 64 * MIB)).is_verified


def test_a_package_over_64_mib_is_not_read(as_package, package):
    assert as_package(compact(package)).is_verified
    assert as_package(padded(compact(package), 64 * MIB + 1)).refuses("64 MiB")


@pytest.mark.parametrize("option", ["--timestamp", "--tsa-root", "--profile", "--checkpoint"])
def test_a_file_without_end_is_given_up(as_pack, pack, authority, option):
    root = ["--tsa-root", authority] if option == "--timestamp" else []
    assert as_pack(compact(pack), *root, option, "/dev/zero").refuses("/dev/zero")


@pytest.mark.parametrize(
    ("token", "words"),
    [
        pytest.param(bytes(64 * KIB), "malformed", id="at the limit"),
        pytest.param(bytes(64 * KIB + 1), "the limit is 65536", id="past the limit"),
        pytest.param(b"\x30\x84\x7f\xff\xff\xff", "malformed", id="claims 2 GiB"),
        pytest.param(b"\x30\x80" * 32 * KIB, "malformed", id="open sequences"),
        pytest.param(
            b"".join(b"\x30\x82" + (4 * n).to_bytes(2, "big") for n in range(16_000, 63, -1)), "malformed", id="deep"
        ),
    ],
)
def test_a_timestamp_has_at_most_64_kib_and_any_shape_is_refused(as_pack, pack, authority, file, token, words):
    file.with_name("token").write_bytes(token)
    assert as_pack(compact(pack), "--tsa-root", authority, "--timestamp", file.with_name("token")).refuses(words)


def test_the_log_is_intact(assert_intact):
    assert_intact()
