import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    AsJson,
    DayFirst,
    SiteFolder,
    say,
)
from motewatch.errors import UserError
from motewatch.files import check_outputs
from motewatch.site import Site
from motewatch.terminal import printable

app = typer.Typer()


class Format(StrEnum):
    links = "links"
    positions = "positions"
    gml = "gml"
    graphml = "graphml"


class Target(StrEnum):
    attack = "attack"
    damage = "damage"


Output = Annotated[Path | None, Option("--output", "-o", metavar="CSV", help="Write the result as a table.")]
Size = Annotated[
    int | None, Option(max=2**31, help="Nodes in a region. By default an eighth of them, up to 1,000.")
]
Kind = Annotated[Format | None, Option("--format", help="What the topology is, if it cannot be told.")]
Range = Annotated[float | None, Option("--range", help="Link positions within this distance.")]
Facts = Annotated[Path | None, Option("--nodes", metavar="CSV", help="Nodes' traffic, devices and defences.")]
Sinks = Annotated[list[str] | None, Option(metavar="NODE", help="Compare regions by hops to these nodes.")]
Most = Annotated[int, Option("--similar", help="The most similar regions to keep for each.")]
Threshold = Annotated[float, Option(help="The least similarity that counts.")]
Vetoes = Annotated[list[str] | None, Option(metavar="[TARGET:]REGION", help="Borrow nothing from it.")]


@app.command()
def regions(
    topology: Annotated[
        Path | None,
        Argument(help="An edge list, GML, GraphML, node positions, or LEACH records. By default, the site."),
    ] = None,
    output: Output = None,
    size: Size = None,
    site: SiteFolder = DEFAULT_SITE,
    kind: Kind = None,
    radio_range: Range = None,
    facts: Facts = None,
    sink: Sinks = None,
    most: Most = 5,
    threshold: Threshold = 0.7,
    veto: Vetoes = None,
    profiles: Annotated[Path | None, Option(metavar="CSV", help="Write each region's profile.")] = None,
    ranking: Annotated[
        Path | None, Option(metavar="CSV", help="Write similar regions, with reasons.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="PICTURE", help="Draw the regions: PNG, SVG or PDF.")] = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1)] = 0,
) -> None:
    """Cut a network into connected regions, and rank the ones that are alike."""
    from motewatch.regions import Borrowing, Similarity, build_profile, cut, imbalance, read_topology, report
    from motewatch.regions.profile import profile_frame
    from motewatch.regions.reading import add_facts
    from motewatch.tables import write_table

    check_outputs([output, profiles, ranking, plot], inputs=filter(None, [topology, facts]))
    if topology:
        network = read_topology(topology, kind, radio_range)
    else:
        from motewatch.regions.site import site_topology

        network = site_topology(Site(site))
    parts = cut(add_facts(network, facts) if facts else network, size, seed)
    profile = build_profile(parts, sink or ())
    similar = report.similar_frame(
        parts, Similarity(parts.names, profile, Borrowing(most, threshold, veto or ()))
    )
    if plot:
        from motewatch.regions.drawing import draw

        draw(parts, plot)
    for frame, path in (
        (parts.to_frame(), output),
        (profile_frame(parts, profile), profiles),
        (similar, ranking),
    ):
        if path:
            write_table(frame, path)
    typer.echo(report.regions_text(parts, similar), err="-" in map(str, (output, profiles, ranking)))
    for line in [report.regions_summary(parts), *imbalance(parts, size)]:
        say(printable(line))


@app.command()
def forecast(
    data: Annotated[
        list[Path] | None, Argument(help="Tables of records over time. By default, the site.")
    ] = None,
    output: Output = None,
    as_json: AsJson = False,
    site: SiteFolder = DEFAULT_SITE,
    target: Annotated[Target, Option(help="The risk of an attack, or the level of damage.")] = Target.attack,
    window: Annotated[
        float | None, Option(help="Its length, in seconds or the table's unit of time.")
    ] = None,
    assignment: Annotated[Path | None, Option("--regions", metavar="CSV", help="Each node's region.")] = None,
    topology: Annotated[
        Path | None, Option(metavar="FILE", help="Tells which regions are neighbours.")
    ] = None,
    size: Size = None,
    kind: Kind = None,
    radio_range: Range = None,
    facts: Facts = None,
    sink: Sinks = None,
    most: Most = 5,
    threshold: Threshold = 0.7,
    veto: Vetoes = None,
    attack_share: Annotated[
        float | None, Option(help="Assume this share of attacks where there are no labels.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COL")] = None,
    node: Annotated[str | None, Option(metavar="COL")] = None,
    region: Annotated[str | None, Option(metavar="COL")] = None,
    label: Annotated[str | None, Option(metavar="COL", help="Empty cells mean not known.")] = None,
    normal: Annotated[str | None, Option(metavar="LABEL", help="The label that is no attack.")] = None,
    damage: Annotated[str | None, Option(metavar="COL", help="Forecast this column's level.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="COL", help="A column that is no feature.")] = None,
    day_first: DayFirst = None,
) -> None:
    """Forecast each region's next window, and estimate the present where there is no detector."""
    from motewatch import regions
    from motewatch.regions import reading, report
    from motewatch.tables import read_table, write_table

    check_outputs([output], inputs=filter(None, [*(data or ()), assignment, topology, facts]))
    borrowing = regions.Borrowing(most, threshold, veto or ())
    question = regions.Question(target == Target.damage or bool(damage), borrowing, attack_share, sink or ())
    given = reading.read_assignment(assignment) if assignment else None
    if data:
        columns = regions.Columns(time, node, region, label, normal, damage, tuple(drop or ()), day_first)
        network = regions.read_topology(topology, kind, radio_range) if topology else None
        records = regions.read_records(read_table(data), columns, network, given, size, window, facts)
        outlook = regions.forecast(records, question)
    elif any([topology, facts, time, node, region, label, normal, damage, drop]):
        raise UserError("A topology, node facts and columns go with a table. Name one, or leave them out.")
    else:
        from motewatch.regions.site import forecast_site

        outlook = forecast_site(Site(site), question, given, size, window)
    if output:
        write_table(report.outlook_frame(outlook), output)
    text = json.dumps(outlook.to_json(), indent=2) if as_json else report.outlook_text(outlook)
    typer.echo(text, err=str(output) == "-")
