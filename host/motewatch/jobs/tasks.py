"""What a `Job` runs: `python -m motewatch.jobs.tasks TASK SITE ARGUMENT...` prints one JSON object."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from motequant.errors import ModelError
from motewatch.errors import UserError
from motewatch.site import Site, catalog, rollouts


def forecast(site: Site) -> dict[str, Any]:
    from motewatch.regions.site import site_forecast

    return site_forecast(site)


def dump(site: Site, table: str, path: str) -> None:
    from motewatch.feeds.dump import dump_table

    dump_table(site, table, Path(path))


def rules(site: Site) -> int:
    """Learn rules from what a retraining would learn from, and return their version."""
    from motewatch.retraining.training_set import Sources, gather
    from motewatch.training import Options, train_model

    training_set = gather(site, Sources())
    rows = (training_set.original + training_set.labelled).training
    model = train_model(rows.records, rows.label, training_set.columns, Options("rules"))
    return catalog.add_model(site, model, {"explains": True})


def retrain(site: Site, then: str = "") -> dict[str, Any]:
    from motewatch.retraining import candidate

    version = candidate.retrain(site)
    if version["promoted"] and then == "roll out":
        rollouts.order(site, version["version"])
    return version


TASKS: dict[str, Callable[..., Any]] = {
    "forecast": forecast,
    "rules": rules,
    "dump": dump,
    "retrain": retrain,
}

if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    task, folder, *arguments = sys.argv[1:]
    try:
        print(json.dumps({"result": TASKS[task](Site(folder), *arguments)}))
    except (UserError, ModelError) as error:
        print(json.dumps({"error": str(error)}))
