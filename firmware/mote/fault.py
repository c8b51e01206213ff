"""What a head says of a crash, if its firmware has line numbers."""

import sys


def describe(error: BaseException) -> str:
    """The exception, and the firmware's innermost frame, which the sink turns into a file and a line."""
    import io

    text = repr(error)[:90]
    try:
        trace = io.StringIO()
        sys.print_exception(error, trace)
        _, start, frame = trace.getvalue().rpartition('File "mote-')
        if start:
            text += " at " + start + frame.partition("\n")[0]
    except MemoryError:
        pass
    return text
