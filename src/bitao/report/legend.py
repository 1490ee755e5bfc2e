"""What colour means in the pictures of one model."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.explanation.wording.evidence import Evidence
from bitao.formatting import grouped, percent_text, rounded_text
from bitao.model.ensemble import Ensemble
from bitao.report.graphics.colours import CLASSES, HIGH, LOW, OTHER, SCALE, WASH, blend, channels, on_scale

NAMED_IN_ONE_PLOT = 6


class Legend:
    """Rows are coloured by group: their class, whether they had an event, or the band of their value."""

    def __init__(self, evidence: Evidence, labelled: bool = False) -> None:
        self._model = model = evidence.model
        self._average_name = evidence.average_name
        statistics, target = model.statistics, model.target
        n_classes = len(target.class_texts)
        # Past the palette's size colours repeat, so each plot names the few classes that it colours.
        self.repeats = n_classes > len(CLASSES)
        self._by_event = labelled and (statistics.are_counts or statistics.survival is not None)
        self.is_scale = target.classes is None and not self._by_event
        self.colours: tuple[str, ...]
        if target.classes is None:
            assert statistics.std is not None
            self.colours = SCALE if self.is_scale else (LOW, HIGH)
            self._centre = self._level(0)
            spread = statistics.std[0] / 2 * (statistics.exposure is None and statistics.survival is None)
            levels = [self._level(node) for node in model.bands.leaf_nodes.tolist() if statistics.rows[node]]
            values = np.append(levels, [self._centre - spread, self._centre + spread])
            self._ends = (float(values.min()), float(values.max()))
        elif target.event is not None:
            self.colours = (HIGH, LOW) if target.event == 0 else (LOW, HIGH)
        else:
            self.colours = tuple(CLASSES[index % len(CLASSES)] for index in range(n_classes))

    def of_tree(self, part: Ensemble) -> "Legend":
        """The same colours, for the nodes of one of the model's trees."""
        legend = copy.copy(self)
        legend._model = part
        return legend

    def _level(self, node: int) -> float:
        return self._model.statistics.estimate(node, None).value or 0.0

    def _position(self, values: Any) -> Any:
        """Where values lie from -1, the lowest band, through the overall figure at 0, to 1, the highest."""
        reach = np.where(values < self._centre, self._centre - self._ends[0], self._ends[1] - self._centre)
        return np.clip(values - self._centre, -reach, reach) / np.where(reach > 0, reach, 1)

    def groups(self, y: NDArray[Any]) -> NDArray[np.intp]:
        if self.is_scale:
            return np.rint((self._position(y) + 1) / 2 * (len(SCALE) - 1)).astype(np.intp)
        return (y > 0 if self._by_event else y).astype(np.intp)

    def entries(self, of_rows: bool = True) -> list[tuple[str, str]]:
        """(colour, meaning): the classes, the ends and the middle of the scale, or the rows' events."""
        target = self._model.target
        if target.classes is not None:
            return [] if self.repeats else list(zip(self.colours, target.class_texts, strict=True))
        if self._by_event and of_rows:
            when = " at any time" if self._model.statistics.survival else ""
            return [(HIGH, f"rows with an event{when}"), (LOW, "rows without")]
        low, centre, high = (
            percent_text(value) if self._model.statistics.survival else grouped(rounded_text(value, 3))
            for value in (self._ends[0], self._centre, self._ends[1])
        )
        return [(SCALE[0], f"{low} or less"), (SCALE[4], f"{centre}, overall"), (SCALE[8], f"{high} or more")]

    def leaf_colour(self, leaf: int) -> str:
        prediction = self._model.predictions.prediction[leaf]
        return self.colours[prediction] if self._model.is_classifier else on_scale(self._position(prediction))

    def node_colour(self, node: int, colours: tuple[str, ...] | None = None) -> str:
        """What a node's training rows lean towards: grey when they lean nowhere."""
        statistics, target = self._model.statistics, self._model.target
        if not statistics.rows[node]:
            return OTHER
        if statistics.class_rows is None:
            return on_scale(self._position(self._level(node)))
        shares = statistics.class_rows[node] / statistics.rows[node]
        if target.event is None:
            return (colours or self.colours)[shares.argmax()] if shares.max() > 0.5 else OTHER
        rates = statistics.class_rows[:, target.event] / np.maximum(statistics.rows, 1)
        reach = rates.max() - rates[0] if rates[node] > rates[0] else rates[0] - rates.min()
        lean = (rates[node] - rates[0]) / reach if reach else 0.0
        return on_scale(0.75 * np.sign(lean) * abs(lean) ** 0.5)

    def shades(self, node: int, colours: tuple[str, ...]) -> list[str]:
        """The fills of a decision's two sides. Where they lean the same way, the milder is thinned."""
        (tree,) = self._model.trees
        sides = [self.node_colour(child, colours) for child in (tree.left[node], tree.right[node])]
        first, second = map(channels, sides)
        strengths = [min(0.2, 25 / (255 - colour.mean())) for colour in (first, second)]
        if (first - first.mean()) @ (second - second.mean()) > 0:
            strengths[int(second.sum() >= first.sum())] *= 0.5
        return [blend(WASH, colour, strength) for colour, strength in zip(sides, strengths, strict=True)]

    def shading(self) -> str:
        """What `shades` means, in words."""
        target = self._model.target
        if target.classes is not None and target.event is None:
            return "A side has the colour of its majority class in training, or grey if it has none."
        name = self._average_name
        return f"A side is orange if its {name} in training is above the overall one, and blue if below."

    def at(self, node: int) -> tuple[tuple[str, ...], list[tuple[str, str]]]:
        """Each group's colour in one decision's plot, and the key that the plot needs, if any."""
        counts, (tree,) = self._model.statistics.class_rows, self._model.trees
        if not self.repeats or counts is None:
            return self.colours, []
        sides = counts[[tree.left[node], tree.right[node]]]
        shares = sides / np.maximum(sides.sum(axis=1, keepdims=True), 1)
        # From each side in turn, the classes that set it apart from the other.
        order = np.argsort(shares[1] - shares[0], kind="stable")
        named: dict[str, int] = {}
        for index in np.stack([order, order[::-1]], axis=1).ravel().tolist():
            if counts[node, index] > 0.02 * counts[node].sum() and len(named) < NAMED_IN_ONE_PLOT:
                named.setdefault(self.colours[index], index)
        chosen = sorted(named.values())
        colours = tuple(colour if index in chosen else OTHER for index, colour in enumerate(self.colours))
        key = [(colours[index], self._model.target.class_texts[index]) for index in chosen]
        if counts[node].sum() > counts[node, chosen].sum():
            key.append((OTHER, "other"))
        return colours, key
