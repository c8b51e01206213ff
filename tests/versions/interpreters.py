"""The oldest MicroPython that we accept and the newest that is published, each dressed as a board."""

import json
import secrets
import subprocess
import threading
from pathlib import Path

from motewatch.emulator.downloads import NpmPackage
from motewatch.emulator.tools import cached, run_tool
from motewatch.emulator.wires import Port

HERE = Path(__file__).parent
OLDEST, NEWEST = "1.23.0", "1.29.0"
# The MicroPython project's own package. Nobody packages a desktop build of this version.
WEBASSEMBLY = NpmPackage(
    f"micropython-webassembly-{OLDEST}.tgz",
    "7cff778a928496d936cf2c5b49b1dd3e18713a4a1894cd9ef851ee001b4a39b5",
    f"@micropython/micropython-webassembly-pyscript@{OLDEST}",
)
DESKTOP_BUILD = "h8d769aa_0"
DESKTOP_SHA256 = "c2900bc1611935c6a8351cefb234541c8ff196040e0d8e266a00fd0dc8df0185"
RESTARTS = (11, 12, 13)  # as board.py numbers them


def oldest():
    folder = cached(f"micropython-webassembly-{OLDEST}", lambda work: WEBASSEMBLY.unpack(work / "package"))
    return ["node", HERE / "webassembly.mjs", folder / "micropython.mjs"]


def newest():
    def install(work):
        command = ["micromamba", "create", "--yes", "--prefix", work / "prefix", "--channel", "conda-forge"]
        run_tool([*command, f"micropython={NEWEST}={DESKTOP_BUILD}"], work, "Could not install MicroPython.")
        # micromamba has checked the download against this record.
        record = json.loads(next(work.glob("prefix/conda-meta/micropython-*.json")).read_text())
        assert record["sha256"] == DESKTOP_SHA256
        return work / "prefix"

    return [cached(f"micropython-desktop-{NEWEST}", install) / "bin/micropython"]


class DressedBoard:
    """Like an `Emulator` with one UART. Its files are in `folder`."""

    def __init__(self, interpreter, folder):
        folder.mkdir()
        self._ports = [Port(), Port()]
        self.port, *self.uart_ports = (port.name for port in self._ports)
        self._command = [*interpreter, HERE / "board.py", folder, secrets.token_hex(8)]
        self._lock, self._is_closed = threading.Lock(), False
        self._start(0)
        self._thread = threading.Thread(target=self._keep_running, daemon=True)
        self._thread.start()

    def _start(self, cause):
        descriptors = [port.near for port in self._ports]
        command = [str(word) for word in (*self._command, cause, *descriptors)]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)

    def _keep_running(self):
        while (cause := self._process.wait()) in RESTARTS:
            with self._lock:
                if self._is_closed:
                    return
                self._start(cause)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self._lock:
            self._is_closed = True
            self._process.kill()
        self._thread.join()
        for port in self._ports:
            port.close()
