"""Retraining, comparing and rolling out."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field

from motewatch.console.context import LARGEST_ID, Context
from motewatch.site import catalog, rollouts
from motewatch.validation import Strict

router = APIRouter(prefix="/api")


class Rollout(Strict):
    version: int = Field(ge=1, le=LARGEST_ID)
    soak: float = Field(rollouts.SOAK_SECONDS, ge=0, le=7 * 86400)


@router.get("/models")
def models(console: Context) -> dict[str, Any]:
    """Every version with its comparison, and how retraining and the latest rollout stand."""
    return {
        "versions": [version.to_json() for version in catalog.versions(console.site)],
        "retraining": console.retrainer.state(),
        "rollout": rollouts.progress(console.site),
        "learning_rules": console.learning_rules.state(),
    }


@router.post("/retrain", status_code=202)
def retrain(console: Context) -> dict[str, Any]:
    """Start retraining on the site's data and labels."""
    console.retrainer.start()
    return console.retrainer.state()


@router.post("/rules", status_code=202)
def learn_rules(console: Context) -> dict[str, Any]:
    """Start learning, from the same data, rules that explain alerts."""
    console.learning_rules.start()
    return console.learning_rules.state()


@router.post("/rollouts", status_code=202)
def roll_out(console: Context, request: Rollout) -> dict[str, Any] | None:
    """Send a version to one head and, once that has run it for `soak` seconds, to the rest."""
    return rollouts.progress(console.site, rollouts.order(console.site, request.version, soak=request.soak))
