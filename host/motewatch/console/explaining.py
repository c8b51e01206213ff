"""Which rules explain a site's alerts."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

from motewatch.models.rules import RuleModel
from motewatch.rules.listing import load_rules
from motewatch.site import Site, catalog


class Explainer:
    """Uses the file that it is given, or else the newest rule set among the site's models."""

    def __init__(self, site: Site, file: Path | None = None) -> None:
        self._site = site
        self._given = load_rules(file) if file else None
        self._load = lru_cache(1)(partial(catalog.get_model, site))

    def rules(self) -> RuleModel | None:
        if self._given:
            return self._given
        found = [version.number for version in catalog.versions(self._site) if version.file.endswith(".json")]
        return cast(RuleModel, self._load(found[0])) if found else None

    def explain(self, values: dict[str, Any], label: str | None) -> list[dict[str, Any]] | None:
        """The rules that a record meets best. None means that the site has no rules."""
        rules = self.rules()
        return rules.explain(values, label=label) if rules else None
