"""What the API's routes work with."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from motewatch.console.explaining import Explainer
from motewatch.jobs import Job
from motewatch.jobs.retrainer import Retrainer
from motewatch.sink.chores import Chore
from motewatch.sink.hub import Sink
from motewatch.site import Site

LARGEST_ID = 2**53  # JavaScript's largest exact integer


@dataclass
class Console:
    sink: Sink
    retrainer: Retrainer
    explainer: Explainer
    chores: list[Chore]
    is_closing: bool = False
    forecast: Job = field(init=False)
    learning_rules: Job = field(init=False)

    def __post_init__(self) -> None:
        self.forecast, self.learning_rules = Job(self.site, "forecast"), Job(self.site, "rules")

    @property
    def site(self) -> Site:
        return self.sink.site

    def troubles(self) -> list[str]:
        """What keeps the sink from doing its work just now."""
        own = self.sink.trouble and f"The sink cannot store ({self.sink.trouble}). Heads keep their reports."
        others = [getattr(part, "trouble", None) for part in [*self.sink.links, *self.chores]]
        return [trouble for trouble in [own, *others] if trouble]

    def close(self) -> None:
        self.is_closing = True
        self.forecast.stop()
        self.learning_rules.stop()


async def _console(request: Request) -> Console:
    return request.app.state.console


Context = Annotated[Console, Depends(_console)]
Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
MaybeId = Annotated[int | None, Query(ge=0, le=LARGEST_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]
