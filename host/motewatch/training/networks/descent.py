"""Gradient descent: pretraining each layer as an auto-encoder, and training the whole network."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from motewatch.training.networks.layers import Affine
from motewatch.training.networks.network import Network
from motewatch.training.networks.optimisers import OPTIMISERS
from motewatch.training.networks.recipes import Recipe
from motewatch.training.networks.sampling import Rows, Sampler
from motewatch.training.options import Progress

CALIBRATION_ROWS = 4000  # of each class
WARM_UP = 0.03
MAX_SWAPPED = 0.04


class Descent:
    def __init__(self, affines: Sequence[Affine], recipe: Recipe) -> None:
        self.affines, self.recipe = affines, recipe
        self.optimisers = [OPTIMISERS[recipe.optimiser](affine.matrix.shape) for affine in affines]
        self.tensors = [tensor for affine in affines for tensor in (affine.weights, affine.bias)]

    def step(self, loss: Tensor, done: float, rounded: bool = False) -> None:
        rate = self.recipe.rate
        if not self.recipe.epochs:
            rate *= min(0.1 + done / WARM_UP, 1 - done)
        gradients = iter(torch.autograd.grad(loss, self.tensors))
        for affine, optimiser in zip(self.affines, self.optimisers, strict=True):
            gradient = np.concatenate([next(gradients).numpy(), next(gradients).numpy()[None]])
            affine.matrix[:-1] *= 1 - rate * self.recipe.decay
            affine.matrix -= rate * optimiser.direction(gradient)
            affine.publish(rounded)


def pretrain(network: Network, sampler: Sampler, progress: Progress) -> None:
    """Teach each hidden layer in turn to keep enough of its input for a sigmoid decoder to rebuild it."""
    hidden = network.layers[:-1]
    for depth, layer in enumerate(hidden):
        with torch.no_grad():
            inputs = network.features(sampler.rows.inputs, depth)
        originals = inputs / sampler.recipe.input_span if depth == 0 else inputs  # from 0 to 1
        decoder = Affine(layer.outputs, inputs.shape[1], sampler.random)
        descent = Descent([*layer.affines, decoder], sampler.recipe)
        for done, rows, weights in sampler:
            batch = torch.from_numpy(rows)
            rebuilt, wanted = decoder(layer(inputs.index_select(0, batch))), originals.index_select(0, batch)
            if sampler.recipe.loss == "squared":
                losses = (rebuilt.sigmoid() - wanted).square() / 2
            else:
                losses = functional.binary_cross_entropy_with_logits(rebuilt, wanted, reduction="none")
            descent.step(losses.sum(1) @ torch.from_numpy(weights), done)
            progress((depth + done) / len(hidden))


def fit(network: Network, sampler: Sampler, progress: Progress) -> None:
    recipe, examples = sampler.recipe, sampler.rows
    descent = Descent(network.affines, recipe)
    rounded = False
    for done, rows, weights in sampler:
        if not rounded and done >= 1 - recipe.rounded_share:
            rounded = True
            network.calibrate(_calibration_inputs(examples, sampler.random))
        features = _noisy_features(network, examples.inputs[rows], sampler)
        losses = _losses(network.layers[-1](features), torch.from_numpy(examples.targets[rows]), recipe)
        descent.step(losses @ torch.from_numpy(weights), done, rounded)
        progress(done)
    network.calibrate(_calibration_inputs(examples, sampler.random))


def _noisy_features(network: Network, inputs: NDArray[np.int8], sampler: Sampler) -> Tensor:
    recipe, random = sampler.recipe, sampler.random
    if recipe.swap_inputs:
        share = min(10 * network.inputs / len(sampler.rows.targets), MAX_SWAPPED)
        inputs = np.where(random.random(inputs.shape, np.float32) < share, np.roll(inputs, 1, 0), inputs)
    features = network.features(inputs)
    if not recipe.dropout:
        return features
    kept = random.random(features.shape, np.float32) >= recipe.dropout
    return features * torch.from_numpy(kept / np.float32(1 - recipe.dropout))


def _losses(logits: Tensor, targets: Tensor, recipe: Recipe) -> Tensor:
    if recipe.loss == "squared":
        return (logits.softmax(1) - functional.one_hot(targets, logits.shape[1])).square().sum(1) / 2
    return functional.cross_entropy(logits, targets, reduction="none")


def _calibration_inputs(rows: Rows, random: np.random.Generator) -> NDArray[np.int8]:
    order = random.permutation(len(rows.targets))
    classes = [order[rows.targets[order] == target] for target in range(rows.targets.max() + 1)]
    return rows.inputs[np.concatenate([members[:CALIBRATION_ROWS] for members in classes])]
