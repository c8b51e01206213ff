"""What can be chosen in training rules, and the two recipes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    generations: int = 200
    cut_by_class: bool = True  # cut numbers where the classes change, not into the paper's four bins
    pool_for_each_class: bool = True  # or one pool for all attacks
    support: float = 0.02
    relative_support: bool = True  # a share of the rule's class, so that rare attacks get rules too
    confidence: float = 0.8
    chi2: float = 6.63
    least_gain: float = 0.1  # without any one condition, a rule must err this much more often
    distance: float = 0.9  # 0 is plain GNP
    max_rules: int | None = 200  # shared equally among the pools
    weigh_rules: bool = True  # or give each rule of a pool the same say
    ridges: tuple[float, ...] = (0.1, 0.01, 0.001)  # shares of the overall variance to widen Gaussians by
    unknown_rate: float | None = None  # the share of each class's training rows that is called unknown


BEST = Settings()
PAPER = Settings(
    generations=1000,
    cut_by_class=False,
    pool_for_each_class=False,
    support=0.05,
    relative_support=False,
    least_gain=0,
    distance=0.98,
    max_rules=None,
    weigh_rules=False,
    ridges=(0.001,),
    unknown_rate=0.01,
)
