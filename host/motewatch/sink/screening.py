"""The sink's side of drift: follow each model's fit, and hold back the accusations of one that has none."""

import math
from functools import cached_property
from typing import Any

from mote.protocol import NO_NODE
from motewatch.models.envelope import strange_columns
from motewatch.records import all_places_of, names_of
from motewatch.records.values import unpack_records
from motewatch.site import Site, alerts, catalog
from motewatch.site.fits import Fit
from motewatch.site.uploads import Origin

FREE_ALERTS = 3  # open at once, with strange evidence, before the first samples have shown the fit


class TrainingBaseline:
    """What a model's file says of its training data. A converted network may say nothing."""

    def __init__(self, site: Site, training: dict[str, Any]) -> None:
        self.site = site
        self.envelope: dict[str, Any] | None = training.get("envelope")
        self.margins = training.get("held_out", {}).get("margins")
        self._layouts: dict[int, Any] = {}

    def strange_columns(self, layout: int, packed: bytes) -> list[str]:
        if not self.envelope or not packed:
            return []
        if layout not in self._layouts:
            columns = catalog.get_layout(self.site, layout)
            places = all_places_of(list(self.envelope["columns"]), names_of(columns))
            self._layouts[layout] = places and (len(columns), places, [columns[place] for place in places])
        if not self._layouts[layout]:
            return []
        width, places, wanted = self._layouts[layout]
        return strange_columns(self.envelope, unpack_records([packed], width)[0, places], wanted)


class Screen:
    """Hears the entries of one parcel, inside its transaction."""

    def __init__(self, baseline: TrainingBaseline, origin: Origin) -> None:
        self.baseline, self.origin, self.site = baseline, origin, baseline.site

    @cached_property
    def fit(self) -> Fit:
        """Most parcels never need it."""
        return Fit.load(self.site, self.origin.head, self.origin.model)

    def finish(self) -> None:
        if "fit" in vars(self):
            self.fit.save(self.site, self.origin.head, self.origin.model)

    def counts(self, verdicts: int, is_attack: bool) -> None:
        if self.fit.is_doubted:
            self.fit.records += verdicts
            self.fit.attacks += verdicts * is_attack

    def accused(self, node: int, verdicts: int) -> None:
        if self.fit.is_doubted:
            self.fit.accused[str(node)] = self.fit.accused.get(str(node), 0) + verdicts

    def sample(self, node: int, layout: int, packed: bytes, is_attack: bool) -> None:
        """A record that was drawn at random."""
        fit, envelope, before = self.fit, self.baseline.envelope, self.fit.state
        if not envelope:
            return
        voter = str(node) if node != NO_NODE else f"record {hash(tuple(packed))}"
        fit.add_sample(voter, self.baseline.strange_columns(layout, packed), envelope["outside"])
        if is_attack and node != NO_NODE:
            self.accused(node, 0)  # a head with more suspects than it has room for does not name them all
        if fit.state == "misfit" and before != "misfit":
            alerts.raise_alert(self.site, self.origin, self.origin.head, "drift", "misfit")
        if fit.state == "misfit" or fit.state != before:
            self._review()

    def window(self, records: int, margins: int) -> None:
        """Call before the window ends the alerts that it did not confirm."""
        if records:
            self.fit.add_window(records, margins, self.baseline.margins)
        if self.fit.state == "misfit":
            alerts.confirm(self.site, self.origin, self.origin.head, "drift", "misfit")
        self._review()

    def admits(self, node: int, attack: str, layout: int = 0, packed: bytes = b"") -> bool:
        """Whether a model's alert may be raised or confirmed now. If not, it is held until it may."""
        fit, key = self.fit, str(node)
        if not fit.is_doubted:
            return True
        # An alert takes two verdicts, and comes ahead of the window that counts them.
        fit.accused[key] = max(fit.accused.get(key, 0), 2)
        if key in fit.held:
            return False
        if key in (already := self._open()):
            return True
        if fit.state == "misfit":
            is_held = fit.accused[key] <= fit.standing_out()
        else:
            is_held = len(already) >= FREE_ALERTS and bool(self.baseline.strange_columns(layout, packed))
        if is_held:
            fit.held[key] = attack
        return not is_held

    def _review(self) -> None:
        """Raise the held alerts that are now believed, and take back those that no longer are."""
        fit = self.fit
        bar = fit.standing_out() if fit.state == "misfit" else math.inf if fit.is_doubted else -1
        for node, attack in list(fit.held.items()):
            if fit.accused.get(node, 0) > bar:
                alerts.raise_alert(self.site, self.origin, int(node), "model", attack)
                alerts.confirm(self.site, self.origin, int(node), "model", attack)
                del fit.held[node]
            elif node not in fit.accused:
                del fit.held[node]
        # Where the model did fit, a wide attack may be what moved the inputs, so open alerts stay.
        if fit.state == "misfit" and not fit.has_fitted:
            for node, alert in self._open().items():
                if fit.accused.get(node, 0) <= bar / 2:
                    fit.held[node] = alert.kind
                    alerts.withdraw(self.site, alert.id)

    def _open(self) -> dict[str, alerts.Alert]:
        found = alerts.find(self.site, "open", head=self.origin.head)
        return {str(alert.node): alert for alert in found if alert.source == "model"}
