"""The paper's claims in words, and what the cases of a study make of each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from bdl_assets.stats.bounds import Verdict

MIXED = "mixed"
# By the name of a finding: its claim in at most four words, and the question that it answers.
_WORDING = {
    "approximation_error_falls_with_capacity": (
        "Capacity cuts approximation error",
        "Does approximation error fall with capacity?",
    ),
    "estimation_error_falls_with_samples": (
        "Samples cut estimation error",
        "Does estimation error fall with samples?",
    ),
    "optimisation_adds_error": ("Optimisation adds error", "Does optimisation add error?"),
    "too_small_underfits": ("Small networks underfit", "Does the smallest network underfit?"),
    "too_large_overfits": ("Large networks overfit", "Does the largest network overfit?"),
    "early_stopping_helps": ("Early stopping helps", "Does early stopping help?"),
    "random_labels_are_memorised": ("Random labels are memorised", "Are random labels memorised?"),
    "error_peaks_at_a_middle_size": ("Middle sizes err most", "Does error peak at a middle size?"),
    "double_descent": ("Error descends twice", "Is there a double descent?"),
    "samples_grow_with_dimension": (
        "Dimensions need more samples",
        "Do more dimensions need more samples?",
    ),
    "low_intrinsic_dimension_helps": (
        "Low intrinsic dimension helps",
        "Does a low intrinsic dimension help?",
    ),
    "small_batches_regularise": ("Small batches regularise", "Do small batches regularise?"),
    "bands_shrink_with_data": ("Bands shrink with data", "Do the bands shrink with data?"),
    "bands_match_hmc": ("Bands match HMC's", "Do the bands match HMC's?"),
    "attacks_beat_noise": ("Attacks beat noise", "Do attacks beat noise?"),
    "uncertainty_rises_with_attack_strength": (
        "Attacks raise uncertainty",
        "Does uncertainty rise with an attack's strength?",
    ),
    "bayesian_is_more_robust": ("Bayesian is more robust", "Is a Bayesian network more robust?"),
    "bayesian_needs_a_larger_perturbation": (
        "Bayesian needs larger attacks",
        "Does a Bayesian network need a larger perturbation?",
    ),
    "bayesian_detects_attacks_better": (
        "Bayesian detects attacks better",
        "Does a Bayesian network detect attacks better?",
    ),
    "bayesian_detects_outliers_better": (
        "Bayesian detects outliers better",
        "Does a Bayesian network detect outliers better?",
    ),
    "adversarial_training_lowers_robust_error": (
        "Adversarial training protects",
        "Does adversarial training lower robust error?",
    ),
    "adversarial_training_costs_clean_error": (
        "Adversarial training costs accuracy",
        "Does adversarial training raise clean error?",
    ),
    "robust_overfitting": ("Adversarial training overfits", "Is there robust overfitting?"),
    "image_attack_succeeds": ("Attacks fool the classifier", "Do most attacks succeed?"),
}
_MOST_CAUTIOUS_FIRST = (
    Verdict.NOT_SUPPORTED,
    Verdict.INCONCLUSIVE,
    Verdict.EXPLORATORY,
    Verdict.SUPPORTED,
)


@dataclass(frozen=True)
class JudgedClaim:
    name: str  # of its findings
    cases: Counter[Verdict]

    @property
    def text(self) -> str:
        return _WORDING[self.name][0]

    @property
    def verdict(self) -> str:
        """The verdict of its cases if they all agree."""
        return self.prevailing.value if len(self.cases) == 1 else MIXED

    @property
    def prevailing(self) -> Verdict:
        """The verdict of most cases. Of two that are as common, it is the more cautious."""
        return max(_MOST_CAUTIOUS_FIRST, key=lambda verdict: self.cases[verdict])

    def share(self, verdict: Verdict) -> float:
        return self.cases[verdict] / self.cases.total()


def question(name: str) -> str:
    """A finding's heading. As a question, it asserts nothing that the verdict may deny."""
    return _WORDING[name][1]


def claims_of(cases: Iterable[tuple[str, str | None]]) -> list[JudgedClaim]:
    """From each case's name and verdict. The most refuted come first, then the most supported."""
    counts: dict[str, Counter[Verdict]] = {}
    for name, verdict in cases:
        counts.setdefault(name, Counter())[Verdict(verdict or Verdict.INCONCLUSIVE)] += 1
    return sorted(
        (JudgedClaim(name, verdicts) for name, verdicts in counts.items()),
        key=lambda claim: (-claim.share(Verdict.NOT_SUPPORTED), -claim.share(Verdict.SUPPORTED)),
    )
