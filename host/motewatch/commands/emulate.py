"""`motewatch emulate`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def emulate(
    board: Annotated[str, typer.Option(help="qemu-m0, qemu-m3, qemu-m4 or qemu-rv32.")] = "qemu-m0",
    heap: Annotated[int, typer.Option(metavar="KB", help="The size of MicroPython's heap.")] = 64,
    storage: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the board's flash and identity in this file.")
    ] = None,
    flash: Annotated[int, typer.Option(metavar="KB", help="The size of a new board's filesystem.")] = 1024,
    uarts: Annotated[int, typer.Option(help="Give UARTs 1 to N a port each, printed after the first.")] = 0,
    first_tick: Annotated[
        int, typer.Option(metavar="MS", help="ticks_ms() at reset. -5000 is five seconds before the wrap.")
    ] = 0,
    micropython: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Build from this source, and fetch none.")
    ] = None,
) -> None:
    """Run an emulated MicroPython board until stopped. The first line of output is its port."""
    import signal
    from contextlib import suppress

    from motewatch.emulator import Emulator
    from motewatch.errors import UserError

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        Emulator(
            board, heap, storage, uarts=uarts, flash_kb=flash, first_tick_ms=first_tick, source=micropython
        ) as emulator,
    ):
        typer.echo("\n".join([emulator.port, *emulator.uart_ports]))
        typer.echo(f"{board} {emulator.unique_id.hex()} is running. Ctrl-C stops it.", err=True)
        emulator.wait_for_power_cut()
        raise UserError(f"QEMU stopped. {emulator.power_cut()}")
