import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    STDOUT,
    AsJson,
    Output,
    Tables,
)
from motewatch.files import check_outputs

app = typer.Typer()


@app.command()
def rules(
    model: Annotated[Path, Argument(help="A file from `train --model rules`.")],
    label: Annotated[str | None, Option("--class", help="Only the rules for this class.")] = None,
    top: Annotated[int | None, Option(min=1, help="Only this many of each class's strongest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a model's rules, with their support, confidence and chi-square."""
    from motewatch.rules.listing import choose_rules, load_rules, rules_text

    chosen = choose_rules(load_rules(model).rules, label, top)
    print(json.dumps([rule.summary() for rule in chosen], indent=2) if as_json else rules_text(chosen))


@app.command()
def explain(
    model: Annotated[Path, Argument(help="A file from `train --model rules`.")],
    data: Tables,
    output: Output = STDOUT,
) -> None:
    """Write each row's verdict, and the strongest rule for that verdict which the row meets."""
    from motewatch.rules.listing import load_rules, reasons
    from motewatch.tables import read_table, write_table

    check_outputs([output], inputs=[model, *data])
    detector = load_rules(model)
    write_table(reasons(detector, read_table(data).records(detector.columns)), output)
