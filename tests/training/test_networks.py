"""Each network, from records in memory to a file that the real interpreters run."""

from functools import cache

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tflite_micro.python.tflite_micro import runtime

from mote import aos
from motequant import lower, run_numpy, tflite
from motequant.encoding import encode
from motequant.mpy import cross_compile
from motewatch.emulator import Emulator
from motewatch.errors import UserError
from motewatch.evaluation.metrics import measure
from motewatch.models import model_from_bytes
from motewatch.records import Column
from motewatch.repl import Repl
from motewatch.training import Options, train_model
from motewatch.training.networks.network import Network
from motewatch.training.networks.recipes import BEST, PAPER, Recipe
from motewatch.training.networks.sampling import Rows, Sampler

EFFORTS = {"cnn": 0.4, "cnn-rnn": 0.4, "sae": 1}


def columns(count):
    return [Column(f"c{number}") for number in range(count)]


def counters(rows, seed, width=7):
    """Heavy-tailed counters, in which the first and the last decide the class."""
    records = np.random.default_rng(seed).lognormal(0, 3, (rows, width)).astype(np.float32)
    return records, np.where(records[:, 0] > 10, "flood", np.where(records[:, -1] < 0.2, "hole", "normal"))


@cache
def trained(family):
    return train_model(*counters(600, 0), columns(7), Options(family, effort=EFFORTS.get(family, 0.15)))


def accuracy(model):
    records, labels = counters(1000, 1)
    return measure(model, model.scores(records), labels).accuracy


@pytest.mark.parametrize("family", BEST)
def test_learns_heavy_tailed_counters(family):
    assert accuracy(trained(family)) > 0.9


@pytest.mark.parametrize("family", BEST)
def test_tflite_micro_gives_the_same_bytes_and_litert_the_same_class(family):
    model, (records, _) = trained(family), counters(200, 2)
    micro = runtime.Interpreter.from_bytes(model.to_bytes())
    desktop = Interpreter(model_content=model.to_bytes())
    desktop.allocate_tensors()
    for row, scores in zip(encode(model.encoding, records), model.scores(records), strict=True):
        micro.set_input(row[None], 0)
        micro.invoke()
        assert micro.get_output(0)[0].tolist() == scores.tolist()
        desktop.set_tensor(desktop.get_input_details()[0]["index"], row[None])
        desktop.invoke()
        assert (
            scores[desktop.get_tensor(desktop.get_output_details()[0]["index"]).argmax()] > scores.max() - 32
        )


@pytest.mark.parametrize("family", BEST)
def test_every_tensor_has_one_scale(family):
    operators = tflite.read(trained(family).to_bytes()).operators
    assert max(len(tensor.scales) for operator in operators for tensor in operator.inputs) == 1


def test_recurrent_steps_share_their_weights():
    operators = tflite.read(trained("rnn").to_bytes()).operators
    weights = [operator.inputs[1] for operator in operators if operator.name == "FULLY_CONNECTED"]
    assert (len(weights), len(set(weights))) == (2 * 7 + 1, 3)


@pytest.mark.parametrize("family", BEST)
@pytest.mark.parametrize("width", [1, 2, 4, 5, 6, 15, 16])
def test_the_file_computes_what_torch_does_and_every_input_counts(family, width):
    random = np.random.default_rng(width)
    network = Network(width, BEST[family], 3, random)
    for affine in network.affines:
        affine.publish(rounded=True)
    rows = random.integers(-128, 128, (300, width), np.int8)
    network.calibrate(rows)
    program = lower(tflite.read(network.to_tflite()))
    scores = run_numpy(program, rows)
    assert np.abs((scores + 128.0) / 256 - network.probabilities(rows).T).mean() < 0.01
    for place in range(width):
        changed = rows.copy()
        changed[:, place] = ~changed[:, place]
        assert (run_numpy(program, changed) != scores).any()


def test_the_seed_decides_the_file():
    def file(seed):
        return train_model(*counters(600, 0), columns(7), Options(seed=seed, effort=0.15)).to_bytes()

    assert file(0) == trained("mlp").to_bytes() != file(1)


def test_the_default_stays_within_4_kb_on_a_wide_table():
    records, labels = counters(400, 0, width=300)
    model = train_model(records, labels, columns(300), Options(effort=0.05))
    operators = [op for op in tflite.read(model.to_bytes()).operators if op.name == "FULLY_CONNECTED"]
    stored = sum(tensor.data.nbytes for operator in operators for tensor in operator.inputs[1:])
    assert stored == model.training["weight_bytes"] <= 4096
    assert {0, 299} <= {part.column for part in model.encoding}
    assert len(model.training["unused_columns"]) == 300 - 128


@pytest.mark.parametrize("family", PAPER)
def test_the_papers_recipes_learn_evenly_spread_values(family):
    records = np.random.default_rng(0).uniform(-5, 5, (1500, 5)).astype(np.float32)
    labels = np.where(records[:, 2] > 0, "attack", "normal")
    model = train_model(records[:1200], labels[:1200], columns(5), Options(family, "paper", effort=0.3))
    assert measure(model, model.scores(records[1200:]), labels[1200:]).accuracy > 0.9
    assert ((model.training["aos_share"] or 1) < 1) == (family == "sae")


def test_a_class_of_five_rows_is_learnt_among_thousands():
    records, labels = counters(3000, 0, width=4)
    records[:, 1] = np.minimum(records[:, 1], 100)
    records[:25, 1] = np.linspace(5000, 9000, 25)
    labels[:25] = "new"
    kept = np.arange(3000) >= 25
    kept[:25:5] = True
    options = Options(effort=0.3, aos=True)
    model = train_model(records[kept], labels[kept], columns(4), options, classes=("normal", "gone", "hole"))
    assert model.classes == ("normal", "hole", "flood", "new")
    assert model.training["class_rows"]["new"] == 5
    assert 0 < model.training["aos_share"] < 0.7
    assert measure(model, model.scores(records[~kept]), labels[~kept]).accuracy >= 0.8


def test_row_weights_settle_a_disagreement():
    records, labels = np.float32([[0], [1], [1], [1]] * 200), ["normal", "normal", "normal", "attack"] * 200
    for weights, verdict in ((None, "normal"), ([1, 1, 1, 9] * 200, "attack")):
        model = train_model(records, labels, columns(1), Options(effort=0.2), weights=weights)
        assert model.classes[model.scores(np.float32([[1]])).argmax()] == verdict


def test_aos_selects_as_the_paper_defines_it():
    random = np.random.default_rng(0)
    targets = random.choice(3, 2000, p=[0.6, 0.38, 0.02])
    chances = random.dirichlet([0.2] * 3, 2000).astype(np.float32)
    rows = Rows(np.zeros((2000, 1), np.int8), targets, np.ones(2000))
    sampler = Sampler(rows, Recipe((), epochs=1), 1, random, judge=lambda _: chances.T.copy())
    sizes = np.bincount(targets)
    sampler.use_aos(sizes, 0.7)
    expected = []
    for row, target in enumerate(targets):
        margin = chances[row, target] - np.delete(chances[row], target).max()
        if margin <= 0 or -np.log(margin * np.sqrt(sizes[target] / sizes.max())) > 0.7:
            expected.append(row)
    assert sorted(np.concatenate([batch.rows for batch in sampler])) == expected
    assert len(expected) < 1900
    assert aos.thresholds([0, 0], 0) == [1, 1]


def test_drawing_hard_rows_leaves_the_mean_gradient_true():
    random = np.random.default_rng(0)
    right = np.linspace(0, 1, 50, dtype=np.float32) ** 0.2
    rows = Rows(np.zeros((50, 1), np.int8), np.zeros(50, np.intp), random.uniform(1, 3, 50))
    batches = list(Sampler(rows, Recipe(()), 1, random, judge=lambda _: np.stack([right, 1 - right])))
    _, drawn, weights = zip(*batches, strict=True)
    counts = np.bincount(np.concatenate(drawn))
    assert counts[:5].sum() > 3 * counts[-5:].sum()
    mean_weights = np.bincount(np.concatenate(drawn), np.concatenate(weights)) / len(batches)
    assert mean_weights == pytest.approx(rows.weights / rows.weights.sum(), rel=0.15)


def test_a_loaded_model_is_the_saved_one():
    model, (records, _) = trained("cnn"), counters(50, 3)
    loaded = model_from_bytes(model.to_bytes())
    assert loaded.to_bytes() == model.to_bytes()
    assert (loaded.classes, loaded.normal_class) == (("flood", "hole", "normal"), 2)
    assert (loaded.scores(records) == model.scores(records)).all()


@pytest.mark.parametrize(
    ("records", "labels", "settings", "message"),
    [
        (np.zeros((0, 1)), [], {}, "no rows"),
        ([[1], [2]], ["a", "A "], {}, "one class"),
        ([[1], [2]], ["a", " "], {}, "Row 2 has no label"),
        ([[1], [1]], ["a", "b"], {}, "one value throughout"),
        ([[np.nan], [np.nan]], ["a", "b"], {}, "one value throughout"),
        ([[1], [2], [3]], ["a", "b"], {}, "do not fit"),
        (np.ones((65, 1)), list(range(65)), {}, "at most 64 classes"),
        ([[1], [2]], ["a", "b"], {"model": "lstm"}, "no model 'lstm'"),
        ([[1], [2]], ["a", "b"], {"recipe": "paper"}, "No paper describes mlp"),
        ([[1], [2]], ["a", "b"], {"normal": "c"}, "No row is labelled 'c'"),
        ([[1], [2]], ["a", "b"], {"model": "cnn", "hidden": (8, 8)}, "takes 1 hidden"),
        ([[1], [2]], ["a", "b"], {"effort": float("nan")}, "effort"),
    ],
)
def test_mistakes_are_named(records, labels, settings, message):
    with pytest.raises(UserError, match=message):
        train_model(records, labels, columns(1), Options(**settings))


@pytest.mark.parametrize("family", BEST)
def test_a_cortex_m0_gives_the_hosts_scores(family):
    model, (records, _) = trained(family), counters(40, 4)
    records[:3] = np.float32([[np.nan], [-1e30], [1e30]])
    with Emulator("qemu-m0", heap_kb=64) as board, Repl(board.port) as repl:
        _, source = next(model.board_sources(board.arch))
        repl.write("network.mpy", cross_compile(source, "network", board.arch))
        repl.write("records", records.tobytes())
        printed = repl.exec(
            "import network\nrecords, record, scores = open('records', 'rb'), bytearray(28), bytearray(3)\n"
            "while records.readinto(record):\n network.run(record, scores)\n print(scores.hex())"
        )
    assert bytes.fromhex(printed) == model.scores(records).tobytes()
