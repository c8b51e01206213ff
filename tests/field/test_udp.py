"""Head and member under desktop MicroPython, over UDP on loopback."""

import hashlib
import json
import socket
import subprocess
from contextlib import closing

import platformdirs
import pytest
from filelock import FileLock

from motequant.mpy import BYTECODE, cross_compile
from motewatch.emulator.source import micropython_source
from motewatch.flashing import bundle
from motewatch.flashing.probe import Installation
from motewatch.image.firmware import firmware_source
from motewatch.image.model_builds import model_builds
from motewatch.sink.duties import Duties
from motewatch.sink.hub import Sink
from motewatch.sink.links import UdpLink
from motewatch.sink.session import drain, wait_for_heads
from motewatch.site import catalog, fleet, rosters, wanted
from motewatch.tables.known import WSN_DS_FEATURES
from rig import eventually, model, one, plan_cluster, sure_record

WITHOUT = ["PY_SSL", "PY_FFI", "PY_BTREE", "PY_THREAD", "PY_TERMIOS", "VFS_FAT", "VFS_LFS1", "VFS_LFS2"]


@pytest.fixture(scope="module")
def micropython():
    source = micropython_source()
    build = (
        platformdirs.user_cache_path("motewatch") / f"unix-{hashlib.sha256(bytes(source)).hexdigest()[:8]}"
    )
    options = [
        f"BUILD={build}",
        "FROZEN_MANIFEST=",
        "COPT=-O0",
        "CFLAGS_EXTRA=-w",
        *(f"MICROPY_{o}=0" for o in WITHOUT),
    ]
    with FileLock(f"{build}.lock"):
        if not (build / "micropython").exists():
            subprocess.run(
                ["make", "-s", "-j2", "-C", source / "ports/unix", *options], check=True, capture_output=True
            )
    return build / "micropython"


def install(site, node, folder):
    """What `flash` puts on a board, in a folder."""
    board, home = fleet.get(site, node), folder / "mote"
    home.mkdir(parents=True)
    layout = catalog.add_layout(site, wanted.columns_for(site, fleet.get(site, board.head or node)))
    fleet.change(site, node, layout=layout)
    settings = bundle.settings_of(site, board, layout, 1 << 20, 1 << 20)
    settings |= {
        "HOME": "mote",
        "CODE": "mote/a",
        "MODULE": "mote.a",
        "WATCHDOG_CONTROL": 0,
        "STATE": "mote/s",
    }
    (home / "a.mpy").write_bytes(cross_compile(firmware_source(settings, BYTECODE), "mote", BYTECODE))
    (home / "__init__.py").write_bytes(Installation("", node, 1, "a", board.role).pointer())
    if board.role == "head":
        build = next(
            model_builds(
                model(),
                catalog.tag_of(site, catalog.add_model(site, model())),
                catalog.get_layout(site, layout),
                BYTECODE,
            )
        )
        (home / "a0.mpy").write_bytes(build.file)
        (home / "aroster").write_bytes(rosters.roster_file(site, fleet.get(site, node)))


def free_port():
    with closing(socket.socket(socket.AF_INET, socket.SOCK_DGRAM)) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_member_reports_to_a_head_which_reports_to_the_sink(site, tmp_path, micropython):
    link = UdpLink("127.0.0.1", 0)
    radio, uplink = ({"kind": "udp", "host": "127.0.0.1", "port": port} for port in (free_port(), link.port))
    plan_cluster(site, 1, [11], radio=radio, uplink=uplink)
    install(site, 1, tmp_path / "head")
    install(site, 11, tmp_path / "member")
    values = json.dumps(dict(zip(WSN_DS_FEATURES, sure_record("Blackhole"), strict=True)))
    # A new Member each time, as after deep sleep on a board that keeps nothing.
    member = f"""
from mote import Member
for _ in range(3):
    member = Member()
    for name, value in {values}.items():
        member.set(name, value)
    assert member.report()
"""
    command = [micropython, "-c", "from mote import run; run()"]
    with (
        subprocess.Popen(command, cwd=tmp_path / "head", stdin=subprocess.PIPE) as head,
        Sink(site, [link]) as sink,
        Duties(sink),
    ):
        try:
            caller = wait_for_heads(sink, patience=20)[0]
            subprocess.run([micropython, "-c", member], cwd=tmp_path / "member", check=True, timeout=30)
            eventually(lambda: one(site, "SELECT node || kind FROM alerts") == "11Blackhole")
            drain(sink, caller)
        finally:
            head.kill()
    assert one(site, "SELECT sum(verdicts) FROM totals") == 3
    assert sorted(path.name for path in (tmp_path / "member/mote").iterdir()) == ["__init__.py", "a.mpy"]
