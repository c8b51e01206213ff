"""Rules as a scikit-learn classifier, and as a transformer for other classifiers to sit on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from motewatch.errors import UserError
from motewatch.estimators import MoteClassifier
from motewatch.models.rules import RuleModel
from motewatch.models.rules.conditions import Rule, matches


class RuleClassifier(TransformerMixin, MoteClassifier):
    """`predict` gives the board's verdict. `transform` gives the share of each rule that a row meets.

    With `pooled`, it gives the mean over each class's rules instead, which is what the paper's
    classifiers are given.
    """

    def __init__(
        self,
        model: str = "rules",
        *,
        recipe: str = "best",
        effort: float = 1.0,
        normal: Any = None,
        unknown_rate: float | None = None,
        pooled: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            model,
            recipe=recipe,
            effort=effort,
            normal=normal,
            unknown_rate=unknown_rate,
            random_state=random_state,
        )
        self.pooled = pooled

    def rules(self) -> tuple[Rule, ...]:
        check_is_fitted(self)
        if not isinstance(self.model_, RuleModel):
            raise UserError("This model is a network, which has no rules. Use MoteClassifier for it.")
        return self.model_.rules

    def transform(self, X: Any) -> NDArray[np.float32]:
        shares = matches(self.rules(), self.model_.columns, self._records(X))
        if not self.pooled:
            return shares
        labels = np.array([rule.label for rule in self.rules()])
        return np.column_stack(
            [shares[:, labels == pool].mean(axis=1) for pool in self.get_feature_names_out()]
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        names = (rule.label if self.pooled else str(rule) for rule in self.rules())
        return np.array(list(dict.fromkeys(names)), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
