"""The two model slots, and going back to the old model when a new one fails.

The file `slots` holds the running slot, the stage of its model and the last update's serial number.
"""

import gc
import sys
from typing import Any

from mote import disk, guard, settings
from mote.protocol import ON_PROBATION, TRUSTED, TRYING, UNTRIED

_PATH = settings.CODE + "slots"


def read() -> list[int]:
    return disk.load(_PATH, [0, TRUSTED, 0])


def write(slot: int, stage: int, serial: int) -> None:
    disk.save(_PATH, (slot, stage, serial))


def model_path(slot: int) -> str:
    return settings.CODE + str(slot) + ".mpy"


def is_on_trial() -> bool:
    return read()[1] == TRYING


def promote(stage: int) -> None:
    slot, old_stage, serial = read()
    if stage != old_stage:
        write(slot, stage, serial)


def load(crashed: bool) -> tuple[Any, str]:
    """The model to run, and why it is not the newest, if it is not."""
    slot, stage, serial = read()
    fault = ""
    if settings.UPDATE_LIMIT and (stage == TRYING or (stage == ON_PROBATION and crashed)):
        fault = "it hung, crashed or lost power"
    else:
        if settings.UPDATE_LIMIT and stage == UNTRIED:
            write(slot, TRYING, serial)
            guard.arm()
        try:
            return import_model(slot), ""
        except Exception as error:
            fault = repr(error)
    fault = "update " + str(serial) + " undone: " + fault
    if not disk.size(model_path(1 - slot)):
        raise ValueError(fault)
    write(1 - slot, TRUSTED, serial)
    if settings.UPDATE_LIMIT and stage != TRUSTED:
        disk.remove(model_path(slot))
    return import_model(1 - slot), fault


def import_model(slot: int) -> Any:
    sys.modules.pop(settings.MODULE + str(1 - slot), None)
    gc.collect()
    model: Any = __import__(settings.MODULE + str(slot), None, None, ("run",))
    # Native code has been miscompiled on some ports, so a model must first give known answers.
    # They lie after the code in its file, where they cost no heap.
    rows, width = model.KNOWN
    scores = bytearray(len(model.CLASSES))
    with open(model_path(slot), "rb") as file:
        file.seek(-rows * (width + len(scores)), 2)
        for _ in range(rows):
            guard.feed()
            model.run(file.read(width), scores)
            if scores != file.read(len(scores)):
                raise ValueError("wrong known answer")
    return model
