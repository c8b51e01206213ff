"""The whole story on an emulated board, in a site of its own that is thrown away afterwards."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import polars as pl

from motewatch import simulator
from motewatch.addresses import Address
from motewatch.commands.common.labelling import list_records
from motewatch.commands.common.status_text import situation_text
from motewatch.commands.common.stopping import until_stopped
from motewatch.emulator import Emulator
from motewatch.errors import UserError
from motewatch.evaluation.metrics import Metrics, measure
from motewatch.evaluation.report import headline
from motewatch.flashing.install import Request, flash
from motewatch.labelling.ground_truth import Stream
from motewatch.models import Model
from motewatch.records.classes import find_normal_class, label_key
from motewatch.retraining import report
from motewatch.retraining.candidate import retrain
from motewatch.retraining.training_set import Sources
from motewatch.sink import replay
from motewatch.sink.hub import Sink
from motewatch.sink.session import drain, serial_sink, wait_for_heads
from motewatch.site import Site, labels, rollouts
from motewatch.site.records import Span
from motewatch.site.situation import situation
from motewatch.tables import Table, read_table
from motewatch.terminal import printable, table_text
from motewatch.training.dataset import Selection
from motewatch.training.families import trainer_of
from motewatch.training.splits import random_split
from motewatch.training.study import train_on_table

TRAINING_ROWS, STREAM_ROWS, TEST_ROWS = 60_000, 12_000, 6000  # the most that it takes of a user's table
FEWEST_ROWS = 20  # of the attack that it withholds
NODES = 40


@dataclass(frozen=True)
class Script:
    """Three parts that share no row."""

    attack: str
    label: str
    training: Table  # has none of the attack, unless there is no other
    stream: Table
    test: Table


def simulated_script(attack: str | None) -> Script:
    attack = _choose(attack or "Flooding", simulator.ATTACKS)
    usual = simulator.Settings(nodes=NODES, rounds=400)
    network = replace(usual, positions=simulator.layout(usual).select("x", "y").rows())
    parts = (
        replace(network, attacks=[name for name in simulator.ATTACKS if name != attack]),
        replace(network, seed=1, rounds=250, attackers=4, attacks=[attack], bursts=False),
        replace(network, seed=2, rounds=60, attackers=4, attacks=[attack], bursts=False),
    )
    training, stream, test = (read_table(simulator.simulate(part)) for part in parts)
    return Script(attack, training.label_column(), training, stream, test)


def table_script(table: Table, label: str | None, attack: str | None) -> Script:
    label, truth = table.label_column(label), table.labels(label)
    counts = Counter(truth.tolist())
    normal = find_normal_class(list(counts))
    attacks = [name for place, name in enumerate(counts) if place != normal and counts[name] >= FEWEST_ROWS]
    if normal is None or not attacks:
        raise UserError(
            f"The demo needs a class called Normal in {table.source}, and an attack with {FEWEST_ROWS} rows. "
            "Use `train` and `replay` on other tables."
        )
    # The rarest that makes up a hundredth of the rows, so that the stream has enough of it.
    rarest = min(attacks, key=lambda name: (counts[name] < len(truth) / 100, counts[name]))
    attack = _choose(attack or rarest, attacks)
    for name in filterfalse(table.is_text, table.frame.columns):
        table.numbers(name)  # once the table is cut up, a bad cell could no longer be named by its row
    rows, parts = np.arange(len(table)), []
    for most, share in ((TEST_ROWS, 0.2), (STREAM_ROWS, 0.5), (TRAINING_ROWS, 1)):
        taken = random_split(np.unique(truth[rows], return_inverse=True)[1], min(most / len(rows), share), 0)
        parts.append(rows[taken])
        rows = rows[~taken]
    test, stream, training = parts
    if len(counts) > 2:
        training = training[truth[training] != attack]
    frame = table.frame.with_columns(pl.Series(label, truth))
    return Script(attack, label, *(read_table(frame[part]) for part in (training, stream, test)))


def _choose(name: str, attacks: Sequence[str]) -> str:
    for attack in attacks:
        if label_key(attack) == label_key(name):
            return attack
    raise UserError(f"The demo cannot withhold {name!r}. Choose from {printable(', '.join(attacks))}.")


class Demo:
    site: Site
    sink: Sink
    stream: Stream  # the first, whose records get labelled

    def __init__(self, script: Script, board: str, show: Callable[[str], None]) -> None:
        self.script, self.board, self.show = script, board, show
        self.attack = printable(script.attack)
        self._steps, self._began = 0, time.monotonic()

    def run(self, console: Address | None = None) -> None:
        trainer_of("mlp")  # without torch, say so before building an emulator
        with ExitStack() as stack:
            board = stack.enter_context(Emulator(self.board))
            self.site = Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), create=True)
            stack.callback(self.site.close)
            self._flash(self._train(), board.port)
            self.sink = stack.enter_context(serial_sink(self.site, [board.port]))
            before = self._first_contact()
            self._label()
            if version := self._retrain():
                self._update(version)
            self._second_contact(before)
            if console:
                self._serve(console)

    def _step(self, title: str, command: str) -> None:
        self._steps += 1
        self.show(f"\n== {self._steps}. {title} (motewatch {command})\n")

    def _train(self) -> Model:
        is_withheld = self.script.attack not in self.script.training.labels(self.script.label)
        self._step("Train a first model" + f", which never sees {self.attack}" * is_withheld, "train")
        study = train_on_table(self.script.training, selection=Selection(self.script.label))
        self.show(printable(f"Classes: {', '.join(study.model.classes)}."))
        if study.metrics:
            self.show(f"In int8, on held-out rows: {headline(study.metrics)}")
        return study.model

    def _flash(self, model: Model, port: str) -> None:
        self._step(f"Flash it to an emulated board, {self.board}", "flash")
        flashed = flash(self.site, port, Request(model))
        self.show(
            f"Head {flashed.node} runs model 1: {flashed.build}, with {flashed.free_heap:,} B of heap free."
        )

    def _play(self, table: Table) -> tuple[Stream, Metrics]:
        """The figures come from the scores that the board sends back."""
        head = wait_for_heads(self.sink)[0]
        model = replay.running_model(self.site, head)
        assert model is not None
        stream = Stream.of(table, model.columns, self.script.label)
        scores = replay.stream(head, stream.records, stream.nodes, len(model.classes))
        drain(self.sink, head)
        found = measure(model, scores, stream.truth)
        verdicts = found.confusion[found.classes.index(self.script.attack)]
        called = ", ".join(
            f"{verdicts[k]:,} {found.classes[k]}" for k in np.argsort(-verdicts) if verdicts[k]
        )
        self.show(
            f"The head judged {len(stream):,} records. Of these, {verdicts.sum():,} were {self.attack}."
        )
        self.show(printable(f"It called them: {called}."))
        return stream, found

    def _first_contact(self) -> Metrics:
        self._step(f"Stream records to it, with {self.attack} among them", "replay")
        self.stream, found = self._play(self.script.stream)
        return found

    def _label(self) -> None:
        self._step("Label the records that the head sent up", "label")
        self.show(list_records(self.site, 5, Span(), False).text.partition("\n\n")[0])
        count = self.stream.label(self.site)["labelled"]
        given = ", ".join(f"{n:,} {name}" for name, n in labels.summary(self.site)["by_class"].items())
        self.show(f"\nIt sent up {count:,} records, {count / len(self.stream):.1%} of the stream.")
        self.show(printable(f"In place of an operator, the demo gives each the data's own label: {given}."))

    def _retrain(self) -> int | None:
        self._step("Retrain, and compare with the deployed model", "retrain")
        version = retrain(self.site, Sources(self.script.training, label=self.script.label))
        self.show(report.version_text(version))
        return version["version"] if version["promoted"] else None

    def _update(self, version: int) -> None:
        self._step("Update the head over its running link", "update")
        rollouts.follow(self.site, rollouts.order(self.site, version, soak=0), self.show)

    def _second_contact(self, before: Metrics) -> None:
        self._step("Stream records that no model has seen", "replay")
        after = self._play(self.script.test)[1]
        self._step("The situation at the sink", "status")
        self.show(situation_text(situation(self.site)))
        rows = [["Before", *self._figures(before)], ["After", *self._figures(after)]]
        self.show("\n" + table_text(["", f"{self.attack} flagged", "Named rightly", "False alarms"], rows, 1))
        self.show(f"\nThe demo took {time.monotonic() - self._began:.0f} s.")

    def _figures(self, found: Metrics) -> list[str]:
        place = found.classes.index(self.script.attack)
        missed = found.confusion[place, found.normal_class] / found.confusion[place].sum()
        return [f"{1 - missed:.0%}", f"{found.recall[place]:.0%}", f"{found.false_alarm_rate or 0:.2%}"]

    def _serve(self, address: Address) -> None:
        from motewatch.service import running_console

        with until_stopped() as wait, running_console(self.sink, address) as url:
            self.show(f"\nThe console runs until Ctrl-C, at\n{url}")
            wait()
