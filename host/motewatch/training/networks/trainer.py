"""From examples to an int8 network: encode, select inputs, pretrain, train and write."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from motequant.encoding import encode
from motewatch.models.network import NetworkModel
from motewatch.training.inputs import best_inputs, fit_encoding
from motewatch.training.networks.descent import fit, pretrain
from motewatch.training.networks.distillation import with_distilled_rows
from motewatch.training.networks.network import Network
from motewatch.training.networks.recipes import Recipe, recipe_for
from motewatch.training.networks.sampling import Rows, Sampler, merge_repeats
from motewatch.training.options import Examples, Options, Progress


def train(examples: Examples, options: Options, progress: Progress) -> NetworkModel:
    return train_by_recipe(examples, recipe_for(options), options, progress)


def train_by_recipe(examples: Examples, recipe: Recipe, options: Options, progress: Progress) -> NetworkModel:
    random = np.random.default_rng(options.seed)
    models = [
        _attempt(examples, recipe, options, random, partial(_share_of, progress, number, recipe.attempts))
        for number in range(recipe.attempts)
    ]
    if len(models) == 1:
        return models[0]
    # These networks are far too small to memorise, so their training rows can judge them.
    verdicts = [model.scores(examples.records).argmax(axis=1) for model in models]
    return models[int(np.argmin([examples.weights[found != examples.targets].sum() for found in verdicts]))]


def _share_of(progress: Progress, number: int, attempts: int, done: float) -> None:
    progress((number + done) / attempts)


def _attempt(
    examples: Examples, recipe: Recipe, options: Options, random: np.random.Generator, progress: Progress
) -> NetworkModel:
    encoding = best_inputs(fit_encoding(examples, recipe.linear_inputs), examples, recipe.max_inputs)
    class_sizes = np.bincount(examples.targets)
    weights = examples.weights
    if recipe.rare_rows:
        weights = weights / -np.expm1(-class_sizes / recipe.rare_rows)[examples.targets]
    rows = Rows(encode(encoding, examples.records), examples.targets, weights)
    if not recipe.epochs:
        rows = merge_repeats(rows)
    real_rows = len(rows.targets)
    if recipe.distillation:
        rows = with_distilled_rows(rows, random)
    network = _fitting_network(rows.inputs.shape[1], len(class_sizes), recipe, random)
    sampler = Sampler(rows, recipe, options.effort, random, judge=network.probabilities)
    if recipe.aos:
        sampler.use_aos(class_sizes, options.epsilon, recipe.rehearsal)
    with _one_thread():
        _descend(network, sampler, progress)
    used = {examples.columns[part.column] for part in encoding}
    training = {
        "unused_columns": [column.name for column in examples.columns if column not in used],
        "shape": [network.inputs, *(layer.outputs for layer in network.layers)],
        "weight_bytes": network.weight_bytes,
        "aos_share": sampler.selected_share(real_rows) if recipe.aos else None,
    }
    return NetworkModel(
        network.to_tflite(), examples.columns, examples.classes, examples.normal_class, encoding, training
    )


def _descend(network: Network, sampler: Sampler, progress: Progress) -> None:
    recipe = sampler.recipe
    first_part = 1 - 1 / (1 + recipe.pretraining * len(recipe.layers))
    if recipe.pretraining:
        unlabelled = Sampler(sampler.rows, recipe, sampler.effort * recipe.pretraining, sampler.random)
        pretrain(network, unlabelled, lambda done: progress(first_part * done))
    fit(network, sampler, lambda done: progress(first_part + (1 - first_part) * done))


def _fitting_network(inputs: int, classes: int, recipe: Recipe, random: np.random.Generator) -> Network:
    """The recipe's network, narrowed until its weights fit the recipe's limit."""
    hidden = list(recipe.layers)
    while True:
        network = Network(inputs, replace(recipe, layers=tuple(hidden)), classes, random)
        if recipe.max_weight_bytes is None or network.weight_bytes <= recipe.max_weight_bytes:
            return network
        widest = max(range(len(hidden)), key=lambda layer: hidden[layer][1])
        hidden[widest] = (hidden[widest][0], hidden[widest][1] - 4)


@contextmanager
def _one_thread() -> Iterator[None]:
    """At these sizes threads only cost time, and their number would change the sums' last bits."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # Confident rows have gradients so small that the processor would take its slow path for them.
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
