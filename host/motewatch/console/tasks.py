"""What a `Job` runs: `python -m motewatch.console.tasks TASK SITE ARGUMENT...` prints one JSON object."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from motequant.errors import ModelError
from motewatch.errors import UserError
from motewatch.site import Site, catalog


def forecast(site: Site) -> dict[str, Any]:
    from motewatch.regions.site import site_forecast

    return site_forecast(site)


def dump(site: Site, table: str, path: str) -> None:
    from motewatch.feeds.dump import dump_table

    dump_table(site, table, Path(path))


def rules(site: Site) -> int:
    """Learn rules from what a retraining would learn from, and return their version."""
    from motewatch.loop.material import Sources, gather
    from motewatch.training import Options, train_model

    material = gather(site, Sources())
    rows = (material.original + material.labelled).training
    model = train_model(rows.records, rows.label, material.columns, Options("rules"))
    return catalog.add_model(site, model, {"explains": True})


TASKS: dict[str, Callable[..., Any]] = {"forecast": forecast, "rules": rules, "dump": dump}

if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    task, folder, *arguments = sys.argv[1:]
    try:
        print(json.dumps({"result": TASKS[task](Site(folder), *arguments)}))
    except (UserError, ModelError) as error:
        print(json.dumps({"error": str(error)}))
