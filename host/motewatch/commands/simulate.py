from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from motewatch.files import check_outputs

app = typer.Typer()


@app.command()
def simulate(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="CSV or Parquet; - for stdout.")],
    nodes: int = 100,
    rounds: int = 300,
    seed: int = 0,
    round_seconds: Annotated[float, Option(help="The length of a round.")] = 50,
    traffic: Annotated[float, Option(help="Packets a second, as a multiple of WSN-DS's.")] = 1,
    battery: Annotated[float, Option(metavar="JOULES", help="Each node's energy.")] = float("inf"),
    areas: Annotated[int | None, Option(help="Base stations. By default, one for 100 nodes.")] = None,
    varied: Annotated[bool, Option("--varied", help="Make the areas differ.")] = False,
    attack: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Blackhole, Grayhole, Flooding or TDMA. Repeat it. By default, all."),
    ] = None,
    attackers: Annotated[int | None, Option(help="By default, a fifth of the nodes.")] = None,
    first_attack_round: int = 1,
    last_attack_round: int | None = None,
    bursts: Annotated[bool, Option("--bursts/--steady", help="Whether attackers come and go.")] = True,
    rotate_every: Annotated[int | None, Option(metavar="ROUNDS", help="Choose new attackers.")] = None,
    schedule: Annotated[
        list[str] | None,
        Option(metavar="NODE:KIND[:FIRST[-LAST]]", help="Only these attacks, such as 17:blackhole:5-20."),
    ] = None,
    spread: Annotated[
        float | None, Option(help="Have outbreaks pass between areas: 1 as usual, 0 as a control.")
    ] = None,
    truth: Annotated[bool, Option("--truth", help="Add columns that no node could know.")] = False,
    layout: Annotated[Path | None, Option(metavar="FILE", help="Also write the nodes' positions.")] = None,
) -> None:
    """Simulate a LEACH network under attack, and write its records in WSN-DS's columns."""
    from motewatch import simulator
    from motewatch.tables import write_table
    from motewatch.tables.known import WSN_DS_LABEL

    check_outputs([output, layout], [])
    settings = simulator.Settings(
        nodes=nodes,
        rounds=rounds,
        seed=seed,
        areas=areas,
        varied=varied,
        round_seconds=round_seconds,
        traffic=traffic,
        battery_joules=battery,
        attacks=attack or simulator.ATTACKS,
        attackers=attackers,
        first_attack_round=first_attack_round,
        last_attack_round=last_attack_round,
        bursts=bursts,
        rotate_every=rotate_every,
        schedule=[simulator.Attack.parse(text) for text in schedule] if schedule else None,
        spread=spread,
    )
    frame = simulator.simulate(settings)
    # Readers take an id's last three digits for the node, so a larger network has to spell it out.
    kept = simulator.TRUTH_COLUMNS if truth else ("node",) if nodes > 999 else ()
    write_table(frame.drop(name for name in simulator.TRUTH_COLUMNS if name not in kept), output)
    if layout:
        write_table(simulator.layout(settings), layout)
    counts = ", ".join(
        f"{count:,} {name}" for name, count in frame[WSN_DS_LABEL].value_counts(sort=True).rows()
    )
    typer.echo(f"Simulated {len(frame):,} records: {counts}.", err=True)
