"""Holding an export's outputs against the reference's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.program import Program
from bitao.compiler.verification.artefacts import IN_A_BATCH, OutputColumns, Rejected
from bitao.compiler.verification.probes import Probes
from bitao.compiler.verification.results import Mismatch, Value
from bitao.explanation.outputs import Outputs


def expected_outputs(outputs: Outputs, sample: Probes) -> OutputColumns:
    """Every output, from the plain NumPy predictor."""
    program, model = Program(outputs.model), outputs.model
    leaves = np.column_stack([tree.apply(sample.encoded) for tree in program.trees])
    parts = [*map(np.take, program.leaf_values, leaves.T)]
    total = program.base + np.sum(parts, axis=0)
    place = total - program.totals.start
    results: OutputColumns = {
        outputs.key_name: total,
        "prediction": np.array(model.predicted_labels, object)[place],
    }
    if model.predictions.probabilities is not None:
        results |= zip(outputs.probability_names, model.predictions.probabilities[place].T, strict=True)
    if outputs.rule:
        results["rule"] = np.array(outputs.rule_texts, object)[place]
    if outputs.reason_table:
        texts = outputs.reason_table.for_rows(sample.encoded, leaves[:, : len(model.trees)])
        results |= zip(outputs.reason_names, texts.T, strict=True)
    return results | dict(zip(outputs.contribution_names, parts, strict=False))


class OutputComparison:
    """Which rows differ in any output. `names` start with the total.

    Probabilities and values must be equal to the bit, unless there is a `tolerance`.
    """

    def __init__(
        self, outputs: Outputs, sample: Probes, found: OutputColumns, names: list[str], tolerance: float
    ) -> None:
        self._program, self._sample, self._found = Program(outputs.model), sample, found
        self._expected = expected_outputs(outputs, sample)
        total, in_batch = self._totals = names[0], IN_A_BATCH.format(names[0])
        self._expected[in_batch] = self._expected[total]
        self._differs: dict[str, NDArray[np.bool_]] = {}
        for name in [total, in_batch, *names[1:]] if in_batch in found else names:
            if name not in found:
                raise Rejected(f"It gives no output {name!r}.")
            if found[name].shape != (len(sample),):
                raise Rejected(f"It gives {found[name].size:,} values of {name!r} for {len(sample):,} rows.")
            if tolerance and name in (outputs.probability_names or ["prediction"]):
                error = found[name].astype(float) - self._expected[name].astype(float)
                self._differs[name] = ~(np.abs(error) <= tolerance)
            else:
                self._differs[name] = found[name].astype(object) != self._expected[name].astype(object)
        rows = np.flatnonzero(np.logical_or.reduce(list(self._differs.values())))
        # A wrong total says most about the fault, so those rows come first.
        self.rows = rows[np.argsort(~self._differs[total][rows], kind="stable")]

    def describe(self, row: int, number: int | None) -> Mismatch:
        program, schema = self._program, self._program.schema
        output = next(name for name, differs in self._differs.items() if differs[row])
        expected, found = _plain(self._expected[output][row]), _plain(self._found[output][row])
        leaves = [int(tree.apply(self._sample.encoded[row : row + 1])[0]) for tree in program.trees]
        is_total = output in self._totals and isinstance(found, int | float) and isinstance(expected, int)
        forks = set(self._forks(leaves, found - expected)) if is_total else set()  # type: ignore[operator]
        features, index, node, test = program.model.used_indices, None, None, None
        if len(forks) == 1 or len(program.trees) == 1:
            index, node = next(iter(forks), (0, int(program.trees[0].leaf_nodes[leaves[0]])))
            tree = program.trees[index]
            test = tree.nodes[node].side(True, schema).text(schema) if forks else None
            path = [*(above for above, _ in tree.path_to(node)), node]
            features = tuple(feature for above in path for feature in tree.nodes[above].features)
        values = {schema.names[f]: _plain(self._sample.given[schema.names[f]][row]) for f in features}
        return Mismatch(
            number, output, expected, found, node, test, values, index if len(program.trees) > 1 else None
        )

    def _forks(self, leaves: list[int], error: float) -> Iterator[tuple[int, int]]:
        """Each tree and node at which one wrong turn could make the total err by this much."""
        for index, (tree, values, leaf) in enumerate(
            zip(self._program.trees, self._program.leaf_values, leaves, strict=True)
        ):
            own = tree.path_to(int(tree.leaf_nodes[leaf]))
            for other in np.flatnonzero(np.subtract(values, values[leaf]) == error):
                steps = zip(own, tree.path_to(int(tree.leaf_nodes[other])), strict=False)
                yield index, next(step[0] for step, other_step in steps if step != other_step)


def _plain(value: Any) -> Value:
    """A value that JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value if isinstance(value, Value) else repr(value)
