"""Random .tflite files of every supported operator, and TFLite Micro's answers for them."""

import math
import os
from dataclasses import dataclass
from functools import cache

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime

# A longer hunt: MOTEWATCH_GRAPHS=20 pytest tests/compiler
EFFORT = int(os.environ.get("MOTEWATCH_GRAPHS", 1))
TYPES = {
    "int8": schema.TensorType.INT8,
    "int32": schema.TensorType.INT32,
    "float32": schema.TensorType.FLOAT32,
}


@dataclass
class Value:
    index: int
    shape: tuple
    scale: float
    zero: int


class Writer:
    def __init__(self):
        self.buffers, self.tensors, self.operators, self.codes = [schema.BufferT()], [], [], []

    def tensor(self, shape, scale=1.0, zero=0, data=None, kind="int8"):
        scales = np.atleast_1d(np.float32(scale))
        quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.full(len(scales), zero, np.int64)
        )
        tensor = schema.TensorT(shape=np.array(shape, np.int32), type=TYPES[kind], quantization=quantization)
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT(data=np.asarray(data, kind).ravel().view(np.uint8)))
        self.tensors.append(tensor)
        return Value(len(self.tensors) - 1, tuple(map(int, shape)), float(scales[0]), int(zero))

    def numbers(self, values):
        return self.tensor(np.shape(values), data=values, kind="int32")

    def like(self, value, shape):
        return self.tensor(shape, value.scale, value.zero)

    def add(self, name, inputs, outputs, options=None, **fields):
        code = getattr(schema.BuiltinOperator, name)
        self.codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        operator = schema.OperatorT(opcodeIndex=len(self.codes) - 1)
        operator.inputs = [value.index if value else -1 for value in inputs]
        operator.outputs = [value.index for value in (outputs if isinstance(outputs, list) else [outputs])]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.operators.append(operator)
        return outputs

    def reshape(self, value, shape):
        return self.add("RESHAPE", [value, self.numbers(shape)], self.like(value, shape))

    def finish(self, source, result, version=3):
        graph = schema.SubGraphT(self.tensors, [source.index], [result.index], self.operators)
        model = schema.ModelT(
            version=version, operatorCodes=self.codes, subgraphs=[graph], buffers=self.buffers
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


class RandomNetwork(Writer):
    """Each layer takes and gives (1, steps, channels). Scales mostly keep values alive, and sometimes are extreme."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def zero(self):
        return self.pick(-128, -128, 0, 127, self.between(-128, 127), self.between(-40, 40))

    def scale(self):
        return self.pick(2.0 ** self.between(-8, -2), *2.0 ** self.random.uniform(-8, -2, 3))

    def weighted(self, value, shape, output_shape, per_channel):
        """The inputs and the output of a dense layer or a convolution."""
        channels, width = shape[0], math.prod(shape[1:])
        style = self.pick(*["usual"] * 6, "full", "tiny", "huge bias", "dyadic")
        most = {"tiny": 1, "dyadic": 4}.get(style, 127)
        weights = self.random.integers(-most, most + 1, shape) * (
            self.random.random(shape) < self.pick(1, 1, 0.4)
        )
        if style == "full":
            weights = self.random.choice([-128, -127, 127], shape)
        output = self.tensor(output_shape, self.scale(), self.zero())
        factors = 2 ** self.random.uniform(-2, 1, channels if per_channel else 1) / (most * width**0.5)
        bias = self.random.integers(-60 * most, 60 * most, channels)
        if style == "tiny":
            factors *= self.pick(1, 4, 30)
        elif style == "dyadic":  # makes ties common
            factors = 2.0 ** np.round(np.log2(factors))
        elif style == "huge bias":
            factors[0], bias[0] = (
                2.0 ** self.between(-36, -20),
                self.pick(-1, 1) * self.between(2**20, 2**30 - 2**25),
            )
        scales = factors * output.scale / value.scale
        inputs = [value, self.tensor(shape, scales, data=weights)]
        return [*inputs, self.tensor([channels], scales * value.scale, data=bias, kind="int32")], output

    def activation(self):
        return self.pick(0, 0, 0, 1, 1, 1, 2, 3)

    def dense(self, value):
        if self.pick(True, True, False):
            value = self.reshape(value, (1, 1, math.prod(value.shape)))
        units = self.pick(self.between(1, 9), self.between(1, 24))
        inputs, output = self.weighted(
            value, (units, value.shape[2]), (1, value.shape[1], units), self.pick(0, 1)
        )
        inputs[2] = self.pick(inputs[2], inputs[2], None)
        fields = {"fusedActivationFunction": self.activation(), "keepNumDims": True}
        return self.add("FULLY_CONNECTED", inputs, output, "FullyConnected", **fields)

    def window(self, length, size, dilation=1):
        stride, span = self.pick(1, 1, 2, 3, size), (size - 1) * dilation + 1
        padding = self.pick(0, 1) if span <= length else 0
        count = (length - span) // stride + 1 if padding else -(-length // stride)
        return count, {"padding": padding, "strideW": stride, "strideH": 1}

    def convolution(self, value):
        _, length, depth = value.shape
        size, filters, dilation = self.between(1, 6), self.between(1, 11), self.pick(1, 1, 1, 2)
        count, fields = self.window(length, size, dilation)
        image = self.reshape(value, (1, 1, length, depth))
        inputs, output = self.weighted(
            image, (filters, 1, size, depth), (1, 1, count, filters), self.pick(0, 1, 1)
        )
        fields |= {"dilationWFactor": dilation, "fusedActivationFunction": self.activation()}
        result = self.reshape(self.add("CONV_2D", inputs, output, "Conv2D", **fields), (1, count, filters))
        return self.pool(result, "MAX_POOL_2D") if self.pick(0, 1) else result

    def pool(self, value, name=None):
        _, length, depth = value.shape
        size = self.pick(2, 2, 3, 4, 7)
        count, fields = self.window(length, size)
        fields |= {
            "filterWidth": size,
            "filterHeight": 1,
            "fusedActivationFunction": self.pick(0, 0, 0, 1, 3),
        }
        image, output = self.reshape(value, (1, 1, length, depth)), self.like(value, (1, 1, count, depth))
        self.add(name or self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [image], output, "Pool2D", **fields)
        return self.reshape(output, (1, count, depth))

    def curve(self, value):
        name = self.pick("LOGISTIC", "TANH", "RELU", "RELU6", "QUANTIZE")
        grid = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0), "RELU6": (value.scale, value.zero)}
        if name == "RELU6" and 6 / value.scale + value.zero > 127:
            name = "RELU"  # some builds of TFLite Micro refuse a six that is off the scale
        return self.add(name, [value], self.tensor(value.shape, *grid.get(name, (self.scale(), self.zero()))))

    def sum(self, value):
        shape = self.pick(value.shape, value.shape[2:], (1,))
        constant = self.tensor(shape, self.scale(), self.zero(), self.random.integers(-128, 128, shape))
        other = self.pick(constant, value, self.curve(value), self.curve(self.reverse(value)))
        output = self.tensor(
            value.shape, (value.scale + other.scale) * self.pick(0.5, 1, 0.71, 0.02), self.zero()
        )
        return self.add("ADD", [value, other], output, "Add", fusedActivationFunction=self.activation())

    def softmax(self, value):
        if value.shape[-1] > 511:  # TFLite Micro aborts, and we refuse it
            return value
        output = self.tensor(value.shape, 1 / 256, -128)
        return self.add("SOFTMAX", [value], output, "Softmax", beta=self.pick(1.0, 1.0, 0.1, 7.0, 300.0))

    def reverse(self, value):
        return self.add("REVERSE_V2", [value, self.numbers([self.pick(1, 2)])], self.like(value, value.shape))

    def rearrange(self, value):
        _, length, depth = value.shape
        match self.pick("join", "slice", "stride", "transpose", "pad", "repack"):
            case "join":
                parts, axis = [value, self.reverse(value)], self.pick(1, 2, -1)
                output = self.like(value, np.concatenate([np.zeros(value.shape)] * 2, axis).shape)
                return self.add("CONCATENATION", parts, output, "Concatenation", axis=axis)
            case "slice":
                start = self.between(0, length - 1)
                bounds = [self.numbers([0, start, 0]), self.numbers([1, -1, depth])]
                return self.add("SLICE", [value, *bounds], self.like(value, (1, length - start, depth)))
            case "stride":
                step = self.pick(-2, -1, 2)
                bounds = [self.numbers(row) for row in ([0, 0, 0], [1, 0, depth], [1, step, 1])]
                output = self.like(value, (1, len(range(length)[::step]), depth))
                return self.add(
                    "STRIDED_SLICE", [value, *bounds], output, "StridedSlice", beginMask=2, endMask=2
                )
            case "transpose":
                return self.add(
                    "TRANSPOSE", [value, self.numbers([0, 2, 1])], self.like(value, (1, depth, length))
                )
            case "pad":
                margins = self.numbers([[0, 0], [2, 1], [0, 0]])
                return self.add("PAD", [value, margins], self.like(value, (1, length + 3, depth)))
        steps = self.unpack(value)[::-1]
        return self.add("PACK", steps, self.like(value, value.shape), "Pack", valuesCount=length, axis=1)

    def unpack(self, value):
        steps = [self.like(value, (1, value.shape[2])) for _ in range(value.shape[1])]
        return self.add("UNPACK", [value], steps, "Unpack", num=len(steps), axis=1)

    def recurrent(self, value):
        """Every step shares its weights and scales."""
        units, steps = (
            self.between(1, 10),
            self.unpack(self.add("TANH", [value], self.tensor(value.shape, 1 / 128))),
        )
        state, width = self.tensor((1, units), 1 / 128, data=np.zeros(units)), value.shape[2] + units
        (_, *constants), sums = self.weighted(state, (units, width), (1, units), False)
        for step in steps[:6]:
            both = self.add(
                "CONCATENATION", [step, state], self.like(state, (1, width)), "Concatenation", axis=1
            )
            total = self.add(
                "FULLY_CONNECTED", [both, *constants], self.like(sums, sums.shape), "FullyConnected"
            )
            state = self.add("TANH", [total], self.like(state, state.shape))
        return self.reshape(state, (1, 1, units))

    def write(self, is_wide=False):
        shape = self.pick((1, 1, self.between(1, 40)), (1, self.between(2, 16), self.between(1, 4)))
        if is_wide:
            shape = self.pick((1, 1, self.between(130, 600)), (1, self.between(35, 70), self.between(4, 8)))
        value = source = self.tensor(shape, self.scale(), self.zero())
        layers = [self.dense] * 4 + [self.convolution] * 3
        layers += [self.pool, self.curve, self.curve, self.sum, self.softmax, self.rearrange, self.recurrent]
        for _ in range(self.between(1, 4)):
            if math.prod(value.shape) <= (1200 if is_wide else 200):
                value = self.pick(*layers)(value)
        return self.finish(source, self.softmax(value) if self.pick(0, 0, 0, 1) else value), math.prod(shape)


def tflite_micro(data, rows):
    interpreter = runtime.Interpreter.from_bytes(data, arena_size=1 << 20)
    shape, outputs = interpreter.get_input_details(0)["shape"], []
    for row in rows:
        interpreter.set_input(row.reshape(shape), 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0).ravel().copy())
    return np.array(outputs)


def inputs(size, count, seed=0):
    """All lowest, all highest, only extremes, half at the lowest, and uniform."""
    random = np.random.default_rng(seed)
    rows = random.integers(-128, 128, (count, size), np.int8)
    rows[::3] = np.where(random.random(rows[::3].shape) < 0.5, -128, rows[::3])
    rows[0], rows[1], rows[2:5] = -128, 127, random.choice([-128, 127], (3, size))
    return rows


@cache
def case(seed, is_wide=False):
    """A file, its input rows, and TFLite Micro's outputs. A graph that saturates proves little, so is redrawn."""
    for attempt in range(3):
        data, size = RandomNetwork([seed, attempt]).write(is_wide)
        rows = inputs(size, 24, seed)
        outputs = tflite_micro(data, rows)
        if is_lively(outputs):
            break
    return data, rows, outputs


def is_lively(outputs):
    return len(np.unique(outputs, axis=0)) > 10
