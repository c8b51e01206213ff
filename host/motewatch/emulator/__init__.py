"""Real MicroPython on emulated Cortex-M, RISC-V and Xtensa boards. See docs/emulator.md."""

import os

from motewatch.errors import UserError

if os.name != "posix":
    raise UserError("The emulator needs pseudo-terminals. On Windows, run it under WSL.")

from motewatch.emulator.counting import count_instructions
from motewatch.emulator.machine import Emulator

__all__ = ["Emulator", "count_instructions"]
