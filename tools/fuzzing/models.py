"""Spoilt model files of every family. Each must be refused with a message, or else score and compile."""

import json
import struct
import warnings
from collections.abc import Callable
from pathlib import Path
from random import Random

import flatbuffers
import numpy as np
from ai_edge_litert.schema_py_generated import ModelT

from fuzzing.mutation import FLOATS, mutate, mutate_tree
from motequant import tflite
from motequant.errors import ModelError
from motewatch.errors import UserError
from motewatch.models import model_from_bytes
from motewatch.models.network import METADATA_NAME
from motewatch.records import Column
from motewatch.training import Options, train_model

FAMILIES = ("mlp", "cnn", "rnn", "rules")
BUILDS = (
    ("armv6m", "thumb"),
    ("armv7emsp", None),
    ("rv32imc", "riscv"),
    ("xtensawin", None),
    ("armv6m", "bytecode"),
)


def prepare(folder: Path) -> Callable[[Random], str]:
    files = _trained_files()
    warnings.simplefilter("error")  # an overflow in NumPy is a fault too

    def case(random: Random) -> str:
        data = random.choice(files)
        data = random.choice((mutate, _mutate_json, _mutate_graph))(random, data)
        try:
            model = model_from_bytes(data)
            with np.errstate(over="ignore"):
                records = np.array([[value] * len(model.columns) for value in FLOATS]).astype(np.float32)
            scores = model.scores(records)
            assert scores.shape == (len(records), len(model.classes)) and scores.dtype == np.int8
            if random.random() < 0.7:  # compiling costs ten times as much
                return "read and scored"
            compile(next(model.board_sources(*random.choice(BUILDS)))[1], "model", "exec")
        except (UserError, ModelError):
            return "refused"
        return "read, scored and compiled"

    return case


def _trained_files() -> list[bytes]:
    records = np.random.default_rng(0).normal(size=(600, 8)).astype(np.float32)
    records[:, 0] = records[:, 0] > 0
    labels = np.array(["normal", "one", "two"])[(records[:, 1:3] > 0.5).sum(axis=1)]
    columns = [Column(f"c{index}", is_text=index == 0) for index in range(8)]
    return [train_model(records, labels, columns, Options(name, effort=0.02)).to_bytes() for name in FAMILIES]


def _mutate_json(random: Random, data: bytes) -> bytes:
    is_rules = data.startswith(b"{")
    fields = json.loads(data if is_rules else tflite.read(data).metadata[METADATA_NAME])
    text = json.dumps(mutate_tree(random, fields)).encode()
    return text if is_rules else tflite.with_metadata(data, METADATA_NAME, text)


def _mutate_graph(random: Random, data: bytes) -> bytes:
    if data.startswith(b"{"):
        return _mutate_json(random, data)
    while True:
        builder = flatbuffers.Builder()
        try:
            builder.Finish(mutate_tree(random, ModelT.InitFromPackedBuf(data, 0)).Pack(builder), b"TFL3")
        except (TypeError, AttributeError, ValueError, LookupError, OverflowError, struct.error):
            continue  # no flatbuffer can hold that value
        return bytes(builder.Output())
