"""Stand-ins that let viper code run where there is no viper: on the host, and on bytecode-only ports.

The firmware build drops imports of this module for boards that have the real thing. Code that
uses it must not rely on wraparound, and must point each `ptrN` at an array of that width.
"""


def _same(value):  # noqa: ANN001, ANN202  (typed in viper.pyi)
    return value


const = ptr8 = ptr16 = ptr32 = _same


class micropython:
    viper = staticmethod(_same)
