from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    STDOUT,
    DayFirst,
    Output,
)
from motewatch.files import check_outputs

app = typer.Typer()


class Localisation(StrEnum):
    COUNTS = "counts"
    DISLOCATION = "dislocation"


@app.command()
def anomalies(
    data: Annotated[list[Path], Argument(help="Tables with one reading a row, in any order.")],
    node: Annotated[str, Option(help="The column that names the node.")] = "node",
    time: Annotated[str, Option(help="The column of epochs or timestamps.")] = "time",
    value: Annotated[
        list[str] | None, Option(help="A column of readings; repeat for more. [default: value]")
    ] = None,
    output: Output = STDOUT,
    false_alarms: Annotated[float, Option(help="The share of sound readings that may alarm.")] = 0.01,
    positions: Annotated[Path | None, Option(help="A table of node, x, y, to choose neighbours by.")] = None,
    period: Annotated[
        float | None, Option(help="Time between readings (seconds, for dates). [default: measured]")
    ] = None,
    day_first: DayFirst = None,
    alerts: Annotated[Path | None, Option(help="Write the persistent faults to this table.")] = None,
    suspects: Annotated[Path | None, Option(help="Write each 50 epochs' suspects to this table.")] = None,
    localise: Annotated[Localisation, Option(help="How --suspects are found.")] = Localisation.COUNTS,
    plot: Annotated[Path | None, Option(help="Draw the result as PNG, SVG or PDF.")] = None,
    adaptive_sampling: Annotated[
        bool, Option(help="Judge only the epochs that a head would ask for.")
    ] = False,
    grid: Annotated[
        int | None, Option(help="Round readings to an S-function grid of this many cells.")
    ] = None,
) -> None:
    """Find faulty and lying sensors in recorded readings, as a head would."""
    from motewatch.anomalies import by_counts, by_dislocation, detect, report
    from motewatch.anomalies.grid import snap_channels
    from motewatch.anomalies.recording import Recording
    from motewatch.commands.common.arguments import say
    from motewatch.tables import read_table, write_table

    check_outputs([output, alerts, suspects, plot], inputs=[*data, *filter(None, [positions])])
    if plot:
        from motewatch.anomalies import plotting

        plotting.image_format(plot)
    recording = Recording.from_table(read_table(data), node, time, value or ["value"], period, day_first)
    found = detect(
        recording.readings if grid is None else snap_channels(recording.readings, grid),
        false_alarms,
        positions=recording.positions(read_table(positions)) if positions else None,
        adaptive_sampling=adaptive_sampling,
    )
    verdicts, faults = report.verdict_frame(recording, found), report.alert_frame(recording, found)
    write_table(verdicts, output)
    if alerts:
        write_table(faults, alerts)
    if suspects:
        method = by_counts if localise is Localisation.COUNTS else by_dislocation
        write_table(report.suspect_frame(recording, found, method), suspects)
    if plot:
        plotting.save(plotting.plot(recording.readings, found, recording.nodes, recording.channels), plot)
    say(report.summary(verdicts, faults))
