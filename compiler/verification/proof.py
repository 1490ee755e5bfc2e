"""The proof: run each export for real, and compare every output with the reference's."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from bitao.compiler.engines.base import Database
from bitao.compiler.engines.databases import ENGINES, connect
from bitao.compiler.engines.url import DatabaseUrl
from bitao.compiler.sql.dialects import DIALECTS
from bitao.compiler.targets import DEFAULT_TRIALS, TRIALS
from bitao.compiler.verification.artefacts import Artefact, Rejected, Runner
from bitao.compiler.verification.comparing import OutputComparison
from bitao.compiler.verification.exports import export, read_export, running
from bitao.compiler.verification.probes import Probes, probes, sample_of
from bitao.compiler.verification.results import DirectionResult, Mismatch, TargetResult, Verification
from bitao.errors import BitaoError, Option, suggest
from bitao.explanation.effects import violations
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.formatting import counted, name_text, number_text
from bitao.model.bin_trees import leaf_groups
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.tree import leaves_in

_BATCH_ROWS = 50_000
_EXAMPLES = 3


def verify(
    model: Any,
    X: Any = None,
    *,
    raw: Any = None,
    row_numbers: Sequence[int] | None = None,
    targets: Sequence[str] | None = None,
    database: str | None = None,
    files: Sequence[str | os.PathLike[str]] = (),
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    progress: Callable[[str], None] | None = None,
) -> Verification:
    """Run exports on rows made for the purpose, and on `X`, and check the model's monotone constraints.

    `targets` are exported afresh: by default ONNX, C, SQLite and DuckDB, or none when `files` names exports
    to check. `database` is the URL of a server to run SQL on as well. `raw` is `X` before any cleaning: the
    exports get it instead, so that a difference shows. `row_numbers` name the rows of `X` in mismatches.
    """
    model = ensemble_of(model)
    report = progress or (lambda _: None)
    named = [targets] if isinstance(targets, str) else list(dict.fromkeys(targets or ()))
    for name in named:
        _check_target(name)
    url = None if database is None else DatabaseUrl.parse(database)
    artefacts = [(str(path), read_export(path, model, reason_codes, labels)) for path in files]
    for name, artefact in artefacts:
        if reasons not in (0, artefact.outputs.reasons):
            raise BitaoError(f"{name} gives {counted(artefact.outputs.reasons, 'reason')}, not {reasons}.")
    outputs = Outputs(model, False, reasons, reason_codes if reasons or not files else None, labels)
    data = None if X is None else sample_of(model, X, raw)

    with ExitStack() as stack:
        server = None if url is None else stack.enter_context(closing(connect(url.engine, url)))
        report("Making rows")
        made = probes(model, [outputs, *(artefact.outputs for _, artefact in artefacts)])
        trial = ExportTrial(made if data is None else made + data, len(made), row_numbers)
        results = []
        for name in named or (() if files else DEFAULT_TRIALS):
            report(f"Running {name}")
            results.append(replace(trial.fresh(name, outputs), required=bool(named)))
        for name, artefact in artefacts:
            report(f"Running {name}")
            results.append(replace(trial.run(name, artefact, server), required=True))
        if url and server and not any(server.speaks(a.stamp.get("dialect", "")) for _, a in artefacts):
            report(f"Running {server.engine}")
            result = trial.fresh(server.engine, outputs, server)
            results.append(replace(result, target=f"{server.engine} at {url.place}", required=True))

    report("Checking directions")
    used = {model.schema.names[feature] for feature in model.used_indices}
    directions = {name: way for name, way in model.monotonic_cst.items() if name in used}
    broken = {violation.feature: str(violation) for violation in violations(model)}
    by_tree = [
        np.bincount(tree.apply(trial.sample.encoded), minlength=tree.n_leaves) > 0 for tree in model.trees
    ]
    # The leaves of all the trees, one after another, and likewise the bins.
    reached = [is_reached for own in by_tree for is_reached in own]
    bins = [
        own[list(group.leaves)].any()
        for tree, own in zip(model.trees, by_tree, strict=True)
        for group in (() if model.is_single_tree else leaf_groups(tree, model.schema))
    ]
    return Verification(
        model.fingerprint,
        len(made),
        len(trial.sample) - len(made),
        len(reached),
        tuple(leaf for leaf, is_reached in enumerate(reached) if not is_reached),
        tuple(results),
        tuple(DirectionResult(name, way, broken.get(name)) for name, way in directions.items()),
        len(bins),
        tuple(place for place, is_reached in enumerate(bins) if not is_reached),
    )


def _check_target(name: str) -> None:
    if name in ENGINES and name not in TRIALS:
        raise BitaoError(
            f"{DIALECTS[name].title} needs a server: give ",
            Option("database", f"{name}://USER@HOST/DATABASE"),
            ".",
        )
    if name not in TRIALS:
        hint = suggest(name, TRIALS)
        raise BitaoError(f"verify cannot run {name!r}.{hint} Its targets are {', '.join(TRIALS)}.")


class ExportTrial:
    """The rows that every target is put through: the made ones, then the data."""

    def __init__(self, sample: Probes, n_made: int, row_numbers: Sequence[int] | None = None) -> None:
        self.sample, self._n_made = sample, n_made
        self._row_numbers = range(1, len(sample) - n_made + 1) if row_numbers is None else row_numbers

    def fresh(self, target: str, outputs: Outputs, server: Database | None = None) -> TargetResult:
        try:
            artefact = export(target, outputs)
        except BitaoError as refusal:
            return TargetResult(target, "not run", note=str(refusal))
        return self.run(target, artefact, server)

    def run(self, name: str, artefact: Artefact, server: Database | None = None) -> TargetResult:
        digest = hashlib.sha256(artefact.content).hexdigest()
        result = TargetResult(name, "failed", sha256=digest, outputs=tuple(artefact.output_names))
        if artefact.stamp["fingerprint"] != artefact.outputs.model.fingerprint:
            return replace(result, note=f"It is an export of another model, {artefact.stamp['fingerprint']}.")
        try:
            with running(artefact, server) as runner:
                result = replace(result, version=runner.version)
                sample = runner.adapted(self.sample)
                count, examples = self._compare(artefact, runner, sample)
                if (second := runner.second_trial) and not count:
                    count, examples = self._compare(artefact, runner, second.rows(sample[: self._n_made]))
                    result = replace(result, note=f"It differs on {second.subject}.") if count else result
        except Rejected as error:
            return replace(result, note=f"It did not run. {error}")
        except BitaoError as error:
            return replace(result, status="not run", note=str(error))
        result = replace(result, rows=len(sample), mismatches=count, examples=examples)
        if count:
            return result
        if note := self._out_of_range(artefact.outputs.model, runner.ranges):
            return replace(result, note=note)
        return replace(result, status="passed", note=self._moved_by_rounding(artefact.outputs.model, sample))

    def _out_of_range(self, model: Ensemble, ranges: Mapping[int, float]) -> str:
        """What to say of the rows of data that the export could not be given."""
        features, data = list(ranges), self.sample.encoded[self._n_made :]
        rows, places = np.nonzero(np.abs(data[:, features]) > list(ranges.values()))
        if not len(rows):
            return ""
        row, feature = rows[0], features[places[0]]
        most = number_text(ranges[feature])
        return (
            f"It cannot take {counted(len(set(rows)), 'row')} of the data. Row {self._row_numbers[row]} has "
            f"{name_text(model.schema.names[feature])} = {number_text(data[row, feature])}, outside its "
            f"range of -{most} to {most}. Export with a smaller scale, or in doubles."
        )

    def _moved_by_rounding(self, model: Ensemble, adapted: Probes) -> str:
        if adapted is self.sample:
            return ""
        given, taken = (
            leaves_in(model.trees, one.encoded[self._n_made : len(self.sample)])
            for one in (self.sample, adapted)
        )
        if not len(rows := np.flatnonzero((given != taken).any(axis=1))):
            return ""
        return (
            f"Rounding to its units moves {counted(len(rows), 'row')} of the data to another leaf, first row "
            f"{self._row_numbers[rows[0]]}. A larger scale keeps more digits."
        )

    def _compare(
        self, artefact: Artefact, runner: Runner, sample: Probes
    ) -> tuple[int, tuple[Mismatch, ...]]:
        count, examples = 0, dict[object, Mismatch]()
        for start in range(0, len(sample), _BATCH_ROWS):
            batch = sample[start : start + _BATCH_ROWS]
            comparison = OutputComparison(
                artefact.outputs, batch, runner.predict(batch), artefact.output_names, runner.tolerance
            )
            count += len(comparison.rows)
            # Examples are of different faults, where the first rows show several.
            for row in comparison.rows[:100].tolist():
                in_data = start + row - self._n_made
                is_data = 0 <= in_data < len(self.sample) - self._n_made
                mismatch = comparison.describe(row, int(self._row_numbers[in_data]) if is_data else None)
                examples.setdefault((mismatch.tree, mismatch.node, mismatch.output), mismatch)
        return count, tuple(examples.values())[:_EXAMPLES]
