"""Softmax, step for step as TFLite Micro does it, but with the exponentials from a table."""

from motequant.board.machine.kernel import Kernel, compiled, words
from motequant.fixedpoint import INT32_MAX, NEWTON_SLOPE, NEWTON_START, Q2_ONE
from motequant.machine.program import Processor
from motequant.program import SUM_HEADROOM, Softmax

_ONE = 31 - SUM_HEADROOM  # the bit that the highest level adds to the total
_NEGLIGIBLE = 21  # an exponential with no more bits than this is under half a level


def softmax(step: Softmax, processor: Processor) -> Kernel:
    width, last = step.inputs.shape[1], len(step.exponentials) - 1
    exponential = f"ptr32(table)[min(highest - ptr8(source)[at], {last})]"
    source = f"""
        def reciprocal(half: int) -> int:
            guess = high_multiply({NEWTON_SLOPE}, half) + {NEWTON_START}
            turns = 3
            while True:
                guess += high_multiply({Q2_ONE} - high_multiply(half, guess), guess) << 2
                turns -= 1
                if not turns:
                    break
            guess += guess
            return {INT32_MAX} if guess < 0 else guess

        def kernel(source: int, target: int, table: int):
            stop = target + {len(step.outputs)}
            while True:
                highest = 0
                at = {width - 1}
                while True:
                    highest = max(highest, ptr8(source)[at])
                    at -= 1
                    if at < 0:
                        break
                total = 0
                at = {width - 1}
                while True:
                    total += ({exponential} >> {SUM_HEADROOM - 1}) + 1 >> 1
                    at -= 1
                    if at < 0:
                        break
                excess = 0
                while total >> excess >> {_ONE + 1}:
                    excess += 1
                share = reciprocal(total << {30 - _ONE} - excess)
                at = {width - 1}
                while True:
                    value = {exponential}
                    level = value >> {_NEGLIGIBLE}
                    if level:
                        level = (high_multiply(value, share) >> excess >> 22) + 1 >> 1
                        level -= level >> 8
                    ptr8(target)[at] = level
                    at -= 1
                    if at < 0:
                        break
                source += {width}
                target += {width}
                if target == stop:
                    return
    """
    return compiled(source, processor, (words(step.exponentials),))
