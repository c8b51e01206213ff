"""How fast `train` and `predict` run, file to file, and whether other interpreters agree.

See docs/networks.md. tflite-runtime 2.14 is installed in an environment of its own, and needs Python 3.11.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
import polars as pl

from measuring import MOTEWATCH, WSN_DS, cost_of, print_head, print_row, run_sections
from motequant.encoding import encode
from motewatch.models.network import NetworkModel
from motewatch.tables import read_table
from motewatch.training import Options
from motewatch.training.networks.recipes import BEST
from motewatch.training.study import train_on_table

# Arguments: the interpreter's module, the model, the file of inputs, the file for the outputs.
RUN_INTERPRETER = """
import importlib, sys, numpy as np
interpreter = importlib.import_module(sys.argv[1]).Interpreter(model_path=sys.argv[2])
interpreter.allocate_tensors()
(source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
outputs = []
for row in np.load(sys.argv[3]):
    interpreter.set_tensor(source["index"], row[None])
    interpreter.invoke()
    outputs.append(interpreter.get_tensor(result["index"])[0])
np.save(sys.argv[4], outputs)
"""


def speed(shared: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        model, plain, large, verdicts = (
            Path(name, file) for file in ("m.tflite", "1.csv", "10.csv", "v.csv")
        )
        frame = read_table(shared / WSN_DS).frame
        frame.write_csv(plain)
        pl.concat([frame] * 10, rechunk=False).write_csv(large)
        print_head("WSN-DS, file to file", "Command", "CPU s", "Wall s", "Peak MB")
        for family in ("dnn", "cnn", "mlp"):
            print_row(
                f"train --model {family}", *_cost("train", shared / WSN_DS, "--model", family, "-o", model)
            )
        for title, data in (
            ("from .xz", shared / WSN_DS),
            ("from CSV", plain),
            ("ten times the rows", large),
        ):
            print_row(f"predict, {title}", *_cost("predict", model, data, "-o", verdicts))


def interpreters(shared: Path) -> None:
    table = read_table(shared / WSN_DS)
    with tempfile.TemporaryDirectory() as name:
        venv.create(name, with_pip=True)
        old_python = Path(name, "bin", "python")
        subprocess.run(
            [old_python, "-m", "pip", "-q", "install", "tflite-runtime==2.14.0", "numpy<2"], check=True
        )
        model, inputs, outputs = (Path(name, file) for file in ("m.tflite", "in.npy", "out.npy"))
        print_head("Held-out WSN-DS rows given our class, %", "Model", "LiteRT", "tflite-runtime 2.14")
        for family in BEST:
            study = train_on_table(table, Options(family))
            assert isinstance(study.model, NetworkModel)
            model.write_bytes(study.model.to_bytes())
            np.save(inputs, encode(study.model.encoding, study.dataset.test_records))
            ours, shares = study.model.scores(study.dataset.test_records).argmax(axis=1), []
            for python, package in ((sys.executable, "ai_edge_litert"), (old_python, "tflite_runtime")):
                command = [python, "-c", RUN_INTERPRETER, f"{package}.interpreter", model, inputs, outputs]
                subprocess.run(list(map(str, command)), check=True, stderr=subprocess.DEVNULL)
                shares.append(f"{100 * (np.load(outputs).argmax(axis=1) == ours).mean():.3f}")
            print_row(family, *shares)


def _cost(*arguments: object) -> tuple[str, str, int]:
    cost = cost_of([*MOTEWATCH, *arguments])
    return f"{cost.cpu:.1f}", f"{cost.wall:.1f}", cost.megabytes


if __name__ == "__main__":
    run_sections(__doc__, speed, interpreters)
