"""The file of a rule model, and the limits that keep its arithmetic within a board's 30-bit integers."""

from typing import Annotated, Final, Literal, Self

from pydantic import Field, model_validator

from motewatch.models.description import Description, Training
from motewatch.models.rules.conditions import Rule
from motewatch.validation import Checked, require

FORMAT: Final = "motewatch-rules"
VERSION: Final = 1
UNKNOWN = "unknown"

MAX_AXES = 6
MAX_GAUSSIANS = 255
MAX_RULES = 5000
MAX_COORDINATE = 4095
MAX_COST = 65535

Int16 = Annotated[int, Field(ge=-32768, le=32767)]
Cost = Annotated[int, Field(ge=0, le=MAX_COST)]


class Gaussian(Checked):
    """One cluster of a class. Its cost for a point is `offset` plus half the squared whitened distance."""

    label: int = Field(ge=0)  # an index into the classes
    centre: tuple[Annotated[int, Field(ge=0, le=MAX_COORDINATE)], ...]
    whitening: tuple[Int16, ...]  # a lower triangle, row by row
    offset: Cost


class Classifier(Checked):
    weights: tuple[tuple[Int16, ...], ...]  # rules by axes: what each condition that is met adds, in 1/16
    gaussians: tuple[Gaussian, ...] = Field(max_length=MAX_GAUSSIANS)
    limits: tuple[Cost, ...]  # for each class, the cost beyond which the verdict is unknown
    sharpness: int = Field(ge=1, le=255)  # turns costs into probabilities

    @property
    def axes(self) -> int:
        return len(self.weights[0])


class RuleFile(Description):
    format: Literal["motewatch-rules"]
    version: Literal[1]
    classes: tuple[str, ...] = Field(min_length=3, max_length=128)  # the last is the unknown intrusion
    rules: tuple[Rule, ...] = Field(min_length=1, max_length=MAX_RULES)
    classifier: Classifier
    training: Training

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        names = {column.name for column in self.columns}
        classifier, known = self.classifier, len(self.classes) - 1
        require(self.normal_class != known, "the normal class is none of the classes")
        used = {condition.column for rule in self.rules for condition in rule.conditions}
        require(used <= names, "a rule names a column that the model lacks")
        require(len(classifier.weights) == len(self.rules), "each rule needs one row of weights")
        axes = classifier.axes
        require(1 <= axes <= MAX_AXES, f"the weights need 1 to {MAX_AXES} axes")
        require(all(len(row) == axes for row in classifier.weights), "the rows of weights differ in length")
        shapes = {(len(each.centre), len(each.whitening)) for each in classifier.gaussians}
        require(shapes == {(axes, axes * (axes + 1) // 2)}, "a Gaussian does not fit the axes")
        labels = {each.label for each in classifier.gaussians}
        require(labels == set(range(known)), "each class needs a Gaussian")
        require(len(classifier.limits) == known, "each class needs a limit")
        return self
