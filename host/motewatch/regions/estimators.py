"""The two methods as scikit-learn classifiers."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from motewatch.regions.hinge import Floats, Scaler
from motewatch.regions.multitask import LinearModel, Penalties, Samples, fit_multitask
from motewatch.regions.transduction import RIDGE, UNLABELLED_COST, transduce

UNLABELLED = -1


class _LinearClassifier(ClassifierMixin, BaseEstimator):
    coef_: Floats
    intercept_: Floats

    def decision_function(self, X: ArrayLike) -> Floats:
        features = self._features(X)
        scores = LinearModel(self.coef_, self.intercept_).scores(features)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]

    def _features(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _encode(self, y: NDArray[Any]) -> NDArray[np.intp]:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The labelled samples hold one class or none. At least two are needed.")
        return labels


class MultitaskClassifier(_LinearClassifier):
    """Learns a model for the region `target` together with one for each other region.

    `similarities` maps a region to its weight. A region that it leaves out is not used, and if it
    is None all weigh 1. `structure` and `ridge` are the paper's λ and ε. `prior_samples=0` and
    `balanced=True` give its objective.
    """

    def __init__(
        self,
        target: Any = None,
        similarities: Mapping[Any, float] | None = None,
        *,
        structure: float = Penalties.structure,
        ridge: float = Penalties.ridge,
        prior_samples: float = Penalties.prior_samples,
        balanced: bool = False,
    ) -> None:
        self.target = target
        self.similarities = similarities
        self.structure = structure
        self.ridge = ridge
        self.prior_samples = prior_samples
        self.balanced = balanced

    def fit(self, X: ArrayLike, y: ArrayLike, regions: ArrayLike | None = None) -> Self:
        """`regions` gives each sample's region. Without it, all samples are the target's."""
        features, y = validate_data(self, X, y, dtype=np.float64)
        labels = self._encode(np.asarray(y))
        tasks = (
            [Samples(features, labels)]
            if regions is None
            else self._split(features, labels, column_or_1d(regions))
        )
        penalties = Penalties(self.structure, self.ridge, self.prior_samples, self.balanced)
        model = fit_multitask(tasks, len(self.classes_), penalties)
        self.coef_, self.intercept_ = model.coefficients, model.intercepts
        return self

    def risks(self, X: ArrayLike) -> Floats:
        """Each class's chance, as `forecast` reports it. They reach 0 and 1, unlike a logistic model's."""
        features = self._features(X)
        return LinearModel(self.coef_, self.intercept_).chances(features)

    def _split(self, features: Floats, labels: NDArray[np.intp], regions: NDArray[Any]) -> list[Samples]:
        check_consistent_length(labels, regions)
        names = list(dict.fromkeys(regions.tolist()))
        if self.target not in names:
            raise ValueError(
                f"No sample is from the target region, {self.target!r}. Set `target` to one of `regions`."
            )
        others = {
            name: 1.0 if self.similarities is None else self.similarities.get(name, 0) for name in names
        }
        weights = {self.target: 1.0} | {
            name: w for name, w in others.items() if w > 0 and name != self.target
        }
        return [Samples(features[regions == name], labels[regions == name], w) for name, w in weights.items()]


class PNSIUD(_LinearClassifier):
    """A transductive SVM. In `fit`, the target region's samples have the label -1, as in scikit-learn.

    `attack_share` is the share of them that are attacks, or with several kinds a share for each.
    If None it is estimated, and may be zero. `normal` is the class that is no attack: by default
    the one called normal, or else the first. `transduction_` holds a label for every sample of `fit`,
    `svm_transduction_` a plain SVM's, and `attack_share_` the shares used.
    """

    def __init__(
        self,
        attack_share: float | Mapping[Any, float] | None = None,
        *,
        normal: Any = None,
        ridge: float = RIDGE,
        unlabelled_cost: float = UNLABELLED_COST,
    ) -> None:
        self.attack_share = attack_share
        self.normal = normal
        self.ridge = ridge
        self.unlabelled_cost = unlabelled_cost

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, given = validate_data(self, X, y, dtype=np.float64)
        is_target = given == (str(UNLABELLED) if given.dtype.kind == "U" else UNLABELLED)
        labels, scaler = self._encode(given[~is_target]), Scaler.fit(features[~is_target])
        labelled, target, normal = scaler(features[~is_target]), scaler(features[is_target]), self._normal()
        # One model for each kind of attack against the rest. Normal scores zero, so it wins if none fires.
        weights = np.zeros((2, len(self.classes_), labelled.shape[1]))
        self.attack_share_ = {}
        for index, name in enumerate(self.classes_.tolist()):
            if index != normal:
                found = transduce(
                    labelled, labels == index, target, self._share(name), self.ridge, self.unlabelled_cost
                )
                weights[:, index], self.attack_share_[name] = (found.weights, found.plain), found.share
        guesses = self.classes_[(target @ weights.swapaxes(1, 2)).argmax(axis=2)]
        self.transduction_, self.svm_transduction_ = (
            np.empty(len(given), self.classes_.dtype) for _ in guesses
        )
        for answers, guess in zip((self.transduction_, self.svm_transduction_), guesses, strict=True):
            answers[~is_target], answers[is_target] = self.classes_[labels], guess
        self.coef_, self.intercept_ = scaler.unscaled(
            np.diff(weights[0], axis=0) if len(self.classes_) == 2 else weights[0]
        )
        return self

    def _normal(self) -> int:
        names = self.classes_.tolist()
        if self.normal is None:
            return next((index for index, name in enumerate(names) if str(name).lower() == "normal"), 0)
        if self.normal not in names:
            raise ValueError(f"No labelled sample is of the normal class, {self.normal!r}.")
        return names.index(self.normal)

    def _share(self, name: Any) -> float | None:
        share = self.attack_share
        if isinstance(share, Mapping):
            share = share.get(name)
        elif share is not None and len(self.classes_) > 2:
            raise ValueError("With several kinds of attack, give `attack_share` as a share for each.")
        if share is not None and not 0 <= share <= 1:
            raise ValueError(f"An attack share must be from 0 to 1, not {share}.")
        return share
