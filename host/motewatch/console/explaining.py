"""Which rules explain a site's alerts."""

from pathlib import Path
from typing import Any

from motewatch.models.rules import RuleModel
from motewatch.rules.listing import load_rules
from motewatch.site import Site


class Explainer:
    """Uses the file that it is given, or else the newest rule set among the site's models."""

    def __init__(self, site: Site, file: Path | None = None) -> None:
        self._site = site
        self._given = load_rules(file) if file else None
        self._newest: tuple[str, RuleModel] | None = None

    def rules(self) -> RuleModel | None:
        if self._given:
            return self._given
        query = "SELECT file FROM models WHERE file LIKE '%.json' ORDER BY version DESC LIMIT 1"
        if not (row := self._site.db.execute(query).fetchone()):
            return None
        if not self._newest or self._newest[0] != row["file"]:
            self._newest = row["file"], load_rules(self._site.folder / row["file"])
        return self._newest[1]

    def explain(self, values: dict[str, Any], label: str | None) -> list[dict[str, Any]] | None:
        """The rules that a record meets best. None means that the site has no rules."""
        rules = self.rules()
        return rules.explain(values, label=label) if rules else None
