"""The storage file: the board's flash, and the memory that it shares with the host."""

import ctypes
import fcntl
import mmap
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char, c_uint8, c_uint32, c_uint64
from pathlib import Path
from typing import BinaryIO

from motewatch.errors import UserError

CHANNELS = 5
RING_BYTES = 16384
FILE_BYTES = 16 << 20  # the size of the MPS2's external RAM; the file is sparse
FLASH_OFFSET = 1 << 20
# A Pico's flash is laid out differently, so its file is of another kind.
QEMU_MAGIC, PICO_MAGIC = b"motewatch board", b"motewatch pico"
_VERSION = 1
_BLOCK_KB = 4


class Ring(ctypes.Structure):
    _fields_ = (("written", c_uint32), ("read", c_uint32), ("bytes", c_uint8 * RING_BYTES))

    @property
    def waiting(self) -> int:
        return (self.written - self.read) % 2**32

    @property
    def room(self) -> int:
        """How much `put` can take, which stops at the ring's end."""
        return min(RING_BYTES - self.waiting, RING_BYTES - self.written % RING_BYTES)

    def peek(self) -> bytes:
        start = self.read % RING_BYTES
        return bytes(memoryview(self.bytes)[start : start + self.waiting])

    def put(self, data: bytes) -> None:
        ctypes.memmove(ctypes.byref(self.bytes, self.written % RING_BYTES), data, len(data))
        self.written += len(data)


class Shared(ctypes.Structure):
    """`shared_t` of boards/qemu/board.h."""

    _fields_ = (
        ("magic", c_char * 16),
        ("version", c_uint32),
        ("flash_blocks", c_uint32),
        ("unique_id_bytes", c_uint32),
        ("unique_id", c_uint8 * 20),
        ("random_state", c_uint64),
        ("instructions", c_uint64),
        ("rtc_ns", c_uint64),
        ("heap_bytes", c_uint32),
        ("first_tick_ms", c_uint32),
        ("flash_erases", c_uint32),
        ("flash_programmed", c_uint32),
        ("cut_countdown", c_uint32),
        ("power_failed", c_uint32),
        ("last_bell", c_uint32),
        ("reset_cause", c_uint32),
        ("rtc_memory_bytes", c_uint32),
        ("rtc_memory", c_uint8 * 2048),
        ("to_board", Ring * CHANNELS),
        ("to_host", Ring * CHANNELS),
    )

    def lose_power(self) -> None:
        """Forget all that a board forgets without power."""
        start = vars(Shared)["random_state"].offset
        ctypes.memset(ctypes.byref(self, start), 0, ctypes.sizeof(self) - start)
        self.random_state = secrets.randbits(64)

    def set_unique_id(self, unique_id: bytes) -> None:
        self.unique_id[: len(unique_id)] = unique_id
        self.unique_id_bytes = len(unique_id)


@contextmanager
def open_storage(path: Path | None) -> Iterator[BinaryIO]:
    """The file, locked against other emulators. Without a path it is a nameless, temporary one."""
    # It holds the board's keys, so only its owner may read it.
    with (
        open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
        if path
        else tempfile.TemporaryFile() as file
    ):
        _lock(file, path)
        try:
            yield file
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # closing would not do it while the file is still mapped


def _lock(file: BinaryIO, path: Path | None) -> None:
    for _ in range(20):  # a killed emulator's QEMU may hold it for a moment
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise UserError(f"Another emulator is using {path}. Stop it, or give this one its own storage file.")


def map_storage(file: BinaryIO, path: Path | None, magic: bytes, flash_kb: int) -> Shared:
    """Map the file, making a new board of it if it is empty."""
    if not os.fstat(file.fileno()).st_size:
        fresh = Shared(magic, _VERSION, flash_kb // _BLOCK_KB)
        fresh.set_unique_id(secrets.token_bytes(8))
        file.write(fresh)
        file.truncate(FILE_BYTES)
    header = Shared.from_buffer_copy(os.pread(file.fileno(), 64, 0).ljust(ctypes.sizeof(Shared), b"\0"))
    if {header.magic, magic} == {QEMU_MAGIC, PICO_MAGIC}:
        owner = "rp2040" if header.magic == PICO_MAGIC else "the QEMU boards"
        raise UserError(f"{path} is a storage file for {owner}. Choose that --board, or name a new file.")
    if header.magic == magic and header.version > _VERSION:
        raise UserError(
            f"{path} has storage format {header.version}, from a newer Motewatch. Upgrade to use it."
        )
    if header.magic != magic or os.fstat(file.fileno()).st_size != FILE_BYTES:
        raise UserError(
            f"{path} is not an emulator's whole storage file, and was left alone. Name a new file."
        )
    return Shared.from_buffer(mmap.mmap(file.fileno(), ctypes.sizeof(Shared)))
