"""A field test's outcome, for a terminal."""

from motewatch.fieldtest.run import Outcome
from motewatch.fieldtest.scenario import Scenario
from motewatch.terminal import table_text


def outcome_text(scenario: Scenario, outcome: Outcome) -> str:
    delays = outcome.delays
    rows = [[node, scenario.attackers[node], delays[node] or "missed"] for node in sorted(delays)]
    quick = sum(1 for delay in delays.values() if delay and delay <= 3)
    honest = ", ".join(map(str, outcome.wrongly_named)) or "none"
    return (
        f"{table_text(['Attacker', 'Did', 'Attacking rounds until named'], rows)}\n\n"
        f"Named within three attacking rounds: {quick} of {len(delays)} attackers. "
        f"Honest nodes named in {scenario.settings.rounds:,} rounds: {honest}."
    )
