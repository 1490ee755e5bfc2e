"""Which scores a report gives, and which one of them speaks for new rows."""

from dataclasses import dataclass

from msgspec.structs import replace

from bitao.intervals import Estimate, rate_interval
from bitao.model.ensemble import Ensemble
from bitao.report.decisions.counts import FEWEST_IN_A_CELL
from bitao.results.evaluation import Comparison, EvaluationRecord, GroupFigures


@dataclass(frozen=True)
class Scores:
    # From training, with other models on the same rows; and of the report's own data.
    stored: EvaluationRecord | None
    baselines: tuple[EvaluationRecord, ...]
    now: EvaluationRecord | None

    @classmethod
    def of(cls, model: Ensemble, now: EvaluationRecord | None, density: bool) -> "Scores":
        scores = model.history.scores
        if density:
            scores, now = tuple(map(_disclosed, scores)), now and _disclosed(now)
        return cls(scores[0] if scores else _of_cutoff(model), tuple(scores[1:]), now)

    @property
    def unseen(self) -> EvaluationRecord | None:
        """The one score for new rows. The model's own on held-out data goes before training's estimate."""
        return next((one for one in (self.now, self.stored) if one and one.trained_on == "no"), None)

    @property
    def all(self) -> list[EvaluationRecord]:
        return sorted(filter(None, (self.stored, self.now)), key=lambda one: one is not self.unseen)

    def fresh(self, training_rows: list[int]) -> EvaluationRecord | None:
        """A score with figures for these same leaves or bands, other than training's over again."""
        for one in filter(None, (self.now, self.unseen)):
            same = [leaf.training_rows for leaf in one.leaves] == training_rows
            if same and any(
                (leaf.rows, one.trained_on) != (leaf.training_rows, "yes") for leaf in one.leaves
            ):
                return one
        return None


def _disclosed(score: EvaluationRecord) -> EvaluationRecord:
    """Without the figures of any leaf, group or bin so small that they would be a person's own."""

    def is_few(rows: int) -> bool:
        return 0 < rows < FEWEST_IN_A_CELL

    leaves = (replace(one, now=Estimate()) if is_few(one.rows) else one for one in score.leaves)
    groups = map(_group_disclosed, score.groups)
    calibration = (one for one in score.calibration if not is_few(one.rows))
    cutoffs = (one for one in score.cutoffs if not (is_few(one.rows) or is_few(score.rows - one.rows)))
    return replace(
        score,
        leaves=tuple(leaves),
        groups=tuple(groups),
        calibration=tuple(calibration),
        cutoffs=tuple(cutoffs),
        against=score.against and _comparison_disclosed(score.against),
    )


def _group_disclosed(group: GroupFigures) -> GroupFigures:
    """A group may be large enough while its events, which a sensitivity is a share of, are not."""
    measures = {
        key: figure if group.rests_on.get(key, group.rows) >= FEWEST_IN_A_CELL else Estimate()
        for key, figure in group.measures.items()
    }
    return replace(group, measures=measures)


def _comparison_disclosed(against: Comparison) -> Comparison:
    hidden = Estimate()
    swaps = (
        replace(one, rate_in=hidden, rate_out=hidden)
        if min(one.rows_in, one.rows_out) < FEWEST_IN_A_CELL
        else one
        for one in against.swaps
        if one.share * against.rows >= FEWEST_IN_A_CELL
    )
    groups = (
        replace(one, ours=hidden, theirs=hidden, difference=hidden)
        if (one.rests_on or one.rows) < FEWEST_IN_A_CELL
        else one
        for one in against.groups
    )
    return replace(against, swaps=tuple(swaps), groups=tuple(groups))


def _of_cutoff(model: Ensemble) -> EvaluationRecord | None:
    """What the cut-off did on the folds that chose it, for a model that has no better score."""
    choice, target = model.history.training.cutoff, model.target
    if target.event is None or choice is None or choice.value != target.cutoff:
        return None
    rates = {
        "sensitivity": (choice.sensitivity, choice.events),
        "specificity": (choice.specificity, choice.non_events),
    }
    measures = {
        key: rate_interval(rate * rows, rows)
        for key, (rate, rows) in rates.items()
        if rate is not None and 0 <= rate <= 1 and rows > 0
    }
    about = (target.name, target.class_texts, target.class_texts[target.event])
    source = "The cut-off was chosen by these same figures, so new rows may do a little worse."
    rows = choice.events + choice.non_events
    return (
        EvaluationRecord("the cut-off, out of fold", "no", rows, False, *about, measures, source=source)
        if measures
        else None
    )
