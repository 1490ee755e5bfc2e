"""One run of `train` or `path`: the table, the estimator, and what to record of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bitao.cli import sampling
from bitao.cli.commands.evaluate import outcome_columns
from bitao.cli.printing.console import notices, progress
from bitao.cli.training_flags import TrainingFlags
from bitao.data.files import ReadOptions, TrainingTable, read_for_model
from bitao.data.files.typing.advice import loss_notices, time_notices
from bitao.data.files.typing.leaks import leak_notices
from bitao.errors import DataError, Message
from bitao.model.ensemble import Ensemble
from bitao.trainer.results import RegularisationPath
from bitao.trainer.score.heldout import HeldOutScore, Scoring
from bitao.trainer.score.splits import Labelled

_IN_TEST = "In the --test file: "


@dataclass(frozen=True)
class Run:
    table: TrainingTable
    settings: TrainingFlags
    estimator: Any
    # What casts doubt on any score, and so is kept with it.
    doubts: list[str]

    @classmethod
    def read(cls, data: Any, settings: TrainingFlags, reading: ReadOptions, **asked: Any) -> "Run":
        """`asked` goes to `settings.estimator`."""
        with progress("Reading"):
            table = settings.read(data, reading)
            doubts = leak_notices(table) + time_notices(table, settings.time)
        estimator = settings.estimator(table, **asked)
        is_plain = (
            settings.loss == "auto" and not settings.scorecard and table.exposure is table.duration is None
        )
        notices([*table.notices, *doubts, *(loss_notices(table) if is_plain else ())])
        return cls(table, settings, estimator, doubts)

    def path(self) -> RegularisationPath:
        with self._scoring() as scoring:
            return scoring.run("path", scoring.rows)

    def scored_on_holdout(self, share: float | None, refit: bool, baselines: bool) -> HeldOutScore:
        with self._scoring(baselines) as scoring:
            if self.table.sample is not None:
                note = "The score is on the weighted sample, of models whose leaves came from the sample too."
                scoring = replace(scoring, notes=[*scoring.notes, note])
            outcome = scoring.on_held_out(share, refit)
        return replace(outcome, model=self.finished(outcome.model, on_all_rows=refit or share == 0))

    def scored_on_file(self, path: Path, reading: ReadOptions, baselines: bool) -> HeldOutScore:
        settings = self.settings
        with self._scoring(baselines) as scoring:
            model = scoring.run("fit", scoring.rows).model_
        model = self.finished(model)
        sides = {"weight": settings.weight, "group": settings.group}
        columns: dict[str, Any] = sides | outcome_columns(model, settings.exposure, settings.duration)
        try:
            read = read_for_model(
                path, model, replace(reading, skip_rows=()), labelled=True, all_features=True, **columns
            )
        except DataError as mistake:
            raise DataError(_IN_TEST, *mistake.parts) from None
        notices(Message(_IN_TEST, *getattr(text, "parts", [text])) for text in read.notices)
        assert read.target is not None
        test = Labelled(
            read.columns, read.target, read.weight, read.group, None, read.exposure, read.duration
        )
        with self._scoring(baselines) as scoring:
            return scoring.on_test(model, test, path.name)

    def finished(self, model: Ensemble, on_all_rows: bool = True) -> Ensemble:
        """With what only the command line knows of its making, and the leaves of all rows after a sample."""
        names = {"exposure": self.settings.exposure, "duration": self.settings.duration}
        known = {
            "training": model.provenance["training"] | {role: name for role, name in names.items() if name}
        }
        known |= {"skipped": self.table.skipped} if self.table.skipped else {}
        model = replace(model, provenance=model.provenance | known)
        return sampling.on_all_rows(model, self.table) if on_all_rows else model

    @contextmanager
    def _scoring(self, baselines: bool = False) -> Iterator[Scoring]:
        table = self.table
        rows = Labelled(
            table.columns, table.target, table.weight, table.group, table.time, table.exposure, table.duration
        )
        with progress("Training") as show:

            def report(stage: str, done: int, total: int) -> None:
                show(stage + f", {done} of {total}" * (total > 1))

            yield Scoring(
                self.estimator,
                rows,
                table.target_name,
                self.settings.duration,
                baselines,
                report,
                self.doubts,
            )
