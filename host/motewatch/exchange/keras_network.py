"""A user's Keras network, through TensorFlow's own converter."""

import contextlib
import io
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.exchange.adopt import Units

CALIBRATION_ROWS = 1000
SCALING_LAYERS = ("Normalization", "Rescaling", "BatchNormalization")


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """TensorFlow chatters on both streams, partly from C++, where no setting reaches."""
    sys.stderr.flush()
    stderr = os.dup(2)
    with (
        tempfile.TemporaryFile() as sink,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)


def _first_line(error: Exception) -> str:
    return ascii((str(error).strip() or type(error).__name__).splitlines()[0][:300])


class KerasNetwork:
    def __init__(self, path: Path) -> None:
        with _quietly():
            try:
                import keras
                import tensorflow
            except ImportError as error:
                raise UserError("Converting needs TensorFlow: pip install 'motewatch[keras]'") from error
            try:
                self.model = keras.saving.load_model(path, compile=False, safe_mode=True)
                inputs, outputs = self.model.inputs, self.model.outputs
            except Exception as error:  # Keras raises many kinds
                raise UserError(
                    f"Keras cannot load {path}: {_first_line(error)}. Save it with model.save('name.keras')."
                ) from error
        self.keras, self.tensorflow = keras, tensorflow
        if len(inputs) != 1 or len(outputs) != 1 or None in inputs[0].shape[1:]:
            raise UserError("The network must have one input, of a fixed shape, and one output.")
        self.shape = tuple(inputs[0].shape[1:])
        self.input_size = math.prod(self.shape)
        self.output_size = max(math.prod(outputs[0].shape[1:]), 2)
        # A lone sigmoid's logit becomes a softmax of two, whose scale is the one that scores must have.
        last = self.model.layers[-1]
        is_sigmoid = getattr(last, "activation", None) is keras.activations.sigmoid
        self.gives_logit = is_sigmoid and math.prod(outputs[0].shape[1:]) == 1
        if self.gives_logit:
            last.activation = keras.activations.linear

    def predict(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        with _quietly():
            return np.asarray(self.model(inputs.reshape(-1, *self.shape))).reshape(len(inputs), -1)

    def verdicts(self, inputs: NDArray[np.float32]) -> NDArray[np.intp]:
        outputs = self.predict(inputs)
        if outputs.shape[1] > 1:
            return outputs.argmax(axis=1)
        return (outputs[:, 0] > self._boundary(outputs)).astype(np.intp)

    def _boundary(self, outputs: NDArray[np.float32]) -> float:
        """Between the two classes of a network with one output."""
        return 0.5 if _are_shares(outputs) and not self.gives_logit else 0

    def quantise(self, inputs: NDArray[np.float32]) -> tuple[bytes, Units]:
        """The int8 file, and the scaling that has moved out of the network and must now precede it."""
        outputs = self.predict(inputs)
        with _quietly():
            body, units = self._without_scaling(inputs)
            for layer in body._flatten_layers():
                if hasattr(layer, "unroll"):
                    layer.unroll = True
            source = self.keras.Input(self.shape, batch_size=1)
            whole = self.keras.Model(source, self._as_probabilities(body(source), outputs))
            converter = self.tensorflow.lite.TFLiteConverter.from_keras_model(whole)
            samples = units.apply(_calibration_rows(inputs)).reshape(-1, 1, *self.shape)
            converter.representative_dataset = lambda: ([sample] for sample in samples)
            converter.optimizations = [self.tensorflow.lite.Optimize.DEFAULT]
            converter.target_spec.supported_ops = [self.tensorflow.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = self.tensorflow.int8
            # Builds of TFLite Micro from before October 2024 get per-channel dense layers silently wrong.
            converter._experimental_disable_per_channel_quantization_for_dense_layers = True
            try:
                return converter.convert(), units
            except Exception as error:
                raise UserError(
                    f"TensorFlow cannot convert this network to int8: {_first_line(error)}"
                ) from error

    def _without_scaling(self, inputs: NDArray[np.float32]) -> tuple[Any, Units]:
        """All inputs share one int8 scale, so each column must reach the network in a like range."""
        body, units = self.model, Units.raw(self.input_size)
        while type(first := self._first_layer(body)).__name__ in SCALING_LAYERS:
            probe = np.abs(units.apply(inputs)).max(axis=0) + 1
            at_zero, at_probe = np.asarray(
                first(np.stack([0 * probe, probe]).reshape(2, *self.shape))
            ).reshape(2, -1)
            slope = (np.float64(at_probe) - at_zero) / probe
            if slope.min() <= 0:
                break
            body, units = (
                self.keras.Model(first.output, body.outputs[0]),
                units.then(Units(-at_zero / slope, 1 / slope)),
            )
        if type(first).__name__ == "Dense" and first.use_bias and len(self.shape) == 1:
            # A dense layer can absorb any scaling, so every column gets all 256 levels.
            spread = min_max(units.apply(inputs))
            weights, bias = first.get_weights()
            body = self._with_weights(
                body, first.name, [weights * spread.span[:, None], bias + spread.offset @ weights]
            )
            units = units.then(spread)
        return body, units

    def _with_weights(self, body: Any, name: str, weights: list[np.ndarray]) -> Any:
        copy = self.keras.models.clone_model(body)
        copy.set_weights(body.get_weights())
        copy.get_layer(name).set_weights(weights)
        return copy

    def _first_layer(self, body: Any) -> Any:
        """The one layer that reads the input, or None."""
        layers = [layer for layer in body.layers if type(layer).__name__ != "InputLayer"]
        shared = self.keras.tree.flatten(layers[0].input)[0]
        readers = [
            layer for layer in layers if any(t is shared for t in self.keras.tree.flatten(layer.input))
        ]
        return layers[0] if len(readers) == 1 else None

    def _as_probabilities(self, result: Any, seen: NDArray[np.float32]) -> Any:
        """One probability a class, whether the network gives those, logits, or a single one of either."""
        layers = self.keras.layers
        result = layers.Flatten()(result)
        if seen.shape[1] > 1:
            is_softmax = _are_shares(seen) and np.allclose(seen.sum(axis=1), 1, atol=1e-3)
            return result if is_softmax else layers.Softmax()(result)
        both, boundary = layers.Dense(2), self._boundary(seen)
        gain = 4 if boundary else 1  # a sigmoid's slope in the middle is a quarter
        result = both(result)
        both.set_weights([np.array([[0.0, gain]]), np.array([0.0, -gain * boundary])])
        return layers.Softmax()(result)


def _are_shares(outputs: NDArray[np.float32]) -> bool:
    return bool(outputs.min() >= 0 and outputs.max() <= 1)


def min_max(values: np.ndarray) -> Units:
    low, span = values.min(axis=0).astype(np.float64), np.ptp(values, axis=0).astype(np.float64)
    return Units(low, np.where(span > 0, span, 1))


def _calibration_rows(inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """An even sample, with the rows that hold each column's extremes."""
    extremes = inputs[[*inputs.argmin(axis=0), *inputs.argmax(axis=0)]]
    return np.vstack([inputs[:: -(-len(inputs) // CALIBRATION_ROWS)], extremes])
