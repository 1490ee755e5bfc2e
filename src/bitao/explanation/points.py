"""A scorecard as the table of points that people add up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bitao.explanation.formats import Listing, PrintedSplit
from bitao.explanation.reasons import ReasonTable
from bitao.explanation.reasons.building import support_table
from bitao.explanation.results import Row, Step
from bitao.explanation.wording import markdown, scales
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.plain_table import aligned
from bitao.formatting import (
    capitalised,
    counted,
    listed,
    number_text,
    paragraphs,
    percent_text,
    rounded_text,
    sentences,
)
from bitao.model.bin_trees import ratio_bounds
from bitao.model.characteristics import Bin, Characteristic, characteristics_of, range_text
from bitao.model.conditions import Bounds, Condition, Levels, conjunction
from bitao.model.ensemble import Ensemble
from bitao.model.links import RateLink
from bitao.model.tree import conditions_to


@dataclass(frozen=True)
class PointsLine:
    """One bin of the characteristic that is at the place `tree`. Exactly one of its lines applies to a row.

    `text` is for programs, and `words` for people. `rows` and `rate` are those of training.
    """

    tree: int
    characteristic: str
    text: str
    words: str
    points: int
    rows: int
    rate: float | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Section(NamedTuple):
    """A characteristic as it prints."""

    title: str
    # Its range of points, and any information value.
    summary: str
    lines: list[PointsLine]


class PointsTable(Listing[PointsLine]):
    """Every row has the points of `start`, and those of one line of each characteristic."""

    model_noun, split_noun, band_noun = "scorecard", "characteristic", "band"
    size_noun, leaf_heading = "bin", "points"

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        super().__init__(model, labels)
        self.start: int = model.base
        self.characteristics = characteristics_of(model)

    @cached_property
    def _entries(self) -> tuple[PointsLine, ...]:
        return tuple(
            PointsLine(index, one.name, own.text, self._words(one, own), own.points, own.rows, own.rate)
            for index, one in enumerate(self.characteristics)
            for own in one.bins
        )

    # The card's parts, for any layout

    @cached_property
    def sections(self) -> list[Section]:
        by_tree = groupby(self, lambda line: line.tree)
        return [
            Section(self._title(one), self._summary(one), list(lines))
            for one, (_, lines) in zip(self.characteristics, by_tree, strict=True)
        ]

    @property
    def has_factors(self) -> bool:
        return isinstance(self.model.link, RateLink)

    def points_text(self, points: int) -> str:
        """With a sign, on a card that also takes points away."""
        return f"{points:+}" if points and self._has_losses else str(points)

    def factor_text(self, line: PointsLine | None = None) -> str:
        """A bin's rating factor, or the rate at the start."""
        link = self.model.link
        assert isinstance(link, RateLink)
        if line is None:
            return rounded_text(link.at_zero * link.factor**self.start)
        return f"{link.factor**line.points:#.4g}".removesuffix(".")

    def rate_text(self, rate: float | None) -> str:
        if rate is None:
            return ""
        return percent_text(rate) if self.evidence.kind == "rate" else rounded_text(rate)

    @property
    def start_rate(self) -> float | None:
        return self.evidence.estimate(0).value

    @property
    def conversions(self) -> list[scales.Conversion]:
        return scales.conversions(self.evidence)

    @property
    def conversion_heading(self) -> str:
        return capitalised(scales.conversion_heading(self.evidence))

    @cached_property
    def _has_losses(self) -> bool:
        return any(line.points < 0 for line in self)

    def _title(self, one: Characteristic) -> str:
        return (" / " if one.is_ratio else " & ").join(map(self.wording.title, one.features)) or one.name

    def _summary(self, one: Characteristic) -> str:
        low, high = map(self.points_text, one.points_range)
        points = "0 or 1 point" if (low, high) == ("0", "1") else f"{low} to {high} points"
        value = one.information_value
        return points if value is None else f"{points}, information value {value:.3f}"

    def _runs_against_its_rates(self, one: Characteristic) -> bool:
        bins = [
            (own.rows, own.points, own.rate) for own in one.bins if own.is_ordinary and own.rate is not None
        ]
        if len(bins) < 2:
            return False
        rows, points, rates = np.transpose(bins)
        trend = rows @ ((points - points[0]) * (rates - np.average(rates, weights=rows)))
        return bool(trend * self.model.link.risk_sign < 0)

    def _words(self, one: Characteristic, own: Bin) -> str:
        wording, names = self.wording, self.model.schema.names
        if own.missing_in:
            return f"{' or '.join(wording.column(names[feature]) for feature in own.missing_in)} is missing"
        if own.special_code is not None:
            return f"{wording.column(one.features[0])} = {number_text(own.special_code)}"
        if one.is_ratio:
            return range_text(ratio_bounds(own), " / ".join(map(wording.column, one.features)))

        def words(condition: Condition) -> str:
            if one.has_missing_bin and (value := self._only_value(condition)) is not None:
                name = names[condition.features[0]]
                return f"{wording.column(name)} = {wording.amount(name, number_text(value))}"
            text = wording.clause(condition) if len(own.conditions) > 1 else wording.condition(condition)
            if not (isinstance(condition, Levels) and condition.unseen and one.has_missing_bin):
                return text
            if text != wording.condition(replace(condition, unseen=False)):  # It names the levels left out.
                return text
            return f"({text} or unseen)" if len(own.conditions) > 1 else f"{text} or unseen"

        return " and ".join(map(words, own.conditions)) or "always"

    def _only_value(self, condition: Condition) -> float | None:
        """The one whole number in a range such as `2 <= x < 3`, or in a side of a column of 0 and 1."""
        if not isinstance(condition, Bounds) or condition.weights != (1.0,):
            return None
        if condition.truth(self.model.schema) is not None:
            return None
        seen, low, high = self.model.statistics.columns[condition.features[0]], condition.low, condition.high
        if (seen.minimum, seen.maximum) == (0, 1) and 1 in (low, high):
            low, high = max(low, 0), min(high, 2)
        return low if seen.whole and high - low == 1 and low % 1 == 0 else None

    # What every listing offers

    def splits(self) -> list[PrintedSplit]:
        """One split stands for a whole characteristic, unless its tree reads more than two features."""
        found: dict[tuple[int, tuple[int, ...]], PrintedSplit] = {}
        for index, (tree, section) in enumerate(zip(self.model.trees, self.sections, strict=True)):
            is_whole = self.characteristics[index].has_missing_bin and len(tree.used_features) <= 2
            for node in tree.decision_nodes.tolist():
                features = tree.used_features if is_whole else tree.nodes[node].features
                words = section.title if is_whole else self.wording.question(tree.nodes[node])
                outcomes = tuple(self._points_below(index, child[node]) for child in (tree.left, tree.right))
                under = tuple(self.wording.conditions_to(tree, node))
                split = PrintedSplit(index + 1, index, node, features, words, outcomes, under)
                found.setdefault((index, features), split)
        return list(found.values())

    def _points_below(self, index: int, node: int) -> str:
        tree = self.model.trees[index]
        leaves = tree.leaf_number[tree.subtree(node)]
        points = self.model.leaf_values[index][leaves[leaves >= 0]].tolist()
        return f"{' to '.join(dict.fromkeys(map(self.points_text, (min(points), max(points)))))} points"

    @property
    def size(self) -> int:
        return len(self)

    def size_text(self) -> str:
        return f"{counted(len(self.characteristics), 'characteristic')}, {counted(self.size, 'bin')}"

    def leaf_text(self, tree: int, leaf: int) -> str:
        points = self.model.leaf_values[tree][leaf]
        return f"{points:+}" if points else "0"

    def importance_basis(self) -> str:
        return "the points by which the characteristics move the training rows"

    def total_text(self, total: int) -> str:
        return "1 point" if total == 1 else f"{total} points"

    def band_text(self, band: int) -> str:
        totals = self.model.band_totals(band)
        return f"{totals[0]} to {totals[-1]}" if len(totals) > 1 else str(totals[0])

    def band_place(self, band: int) -> str:
        return f"at {self.band_text(band)} points"

    def procedure(self) -> str:
        size = counted(len(self.characteristics), "characteristic")
        adding = f"A row starts with {self.start} points, and adds those of one bin in each of {size}."
        return f"{adding} {scales.scale_note(self.evidence)}"

    def notes(self) -> list[str]:
        notes, characteristics = (
            ["In each characteristic, one line applies. Add its points to the start."],
            self.characteristics,
        )
        if any(own.special_code is not None for one in characteristics for own in one.bins):
            notes.append("A code that has a line of its own is in none of the ranges.")
        if divisors := dict.fromkeys(
            self.wording.column(one.features[1]) for one in characteristics if one.is_ratio
        ):
            notes.append(
                f"If {' or '.join(divisors)} is zero or negative, multiply instead of dividing: read "
                "a / b < 2 as a < 2*b. Test only the upper limits, from the top, and take the first that "
                "holds. If none does, take the highest range."
            )
        ranges = (
            part
            for one in characteristics
            if one.has_missing_bin
            for own in one.bins
            for part in own.conditions
        )
        if any(self._only_value(condition) is not None for condition in ranges):
            notes.append(
                "In a column of whole numbers, round a fraction down. A value beyond a column's lowest or "
                "highest line counts as that line."
            )
        if names := [self._title(one) for one in characteristics if self._runs_against_its_rates(one)]:
            notes.append(
                f"The points of {listed(names)} run against the figures of their own bins. They give the "
                "effect when the other characteristics are held fixed."
            )
        notes.append(scales.scale_note(self.evidence))
        # Only a characteristic without a bin for missing values leaves anything unsaid.
        return notes if all(one.has_missing_bin for one in characteristics) else notes + self.wording.notes()

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        characteristics = [
            {name: getattr(one, name) for name in ("name", "features", "information_value", "points_range")}
            for one in self.characteristics
        ]
        return super().to_dict() | {
            "start": self.start,
            "scale": model.link.to_dict(),
            "characteristics": characteristics,
            "lines": [line.to_dict() for line in self],
            "lowest_total": model.lowest_total,
            "by_total": model.risks.tolist(),
        }

    def to_records(self) -> list[dict[str, Any]]:
        """Each record's rule is whole, so that the points of those that hold add up to the total."""
        model = self.model
        records = [{"rule": "always", "points": self.start, "rows": int(model.statistics.rows[0])}]
        for tree, points, statistics in zip(
            model.trees, model.leaf_values, model.tree_statistics, strict=True
        ):
            for node, own in zip(tree.leaf_nodes.tolist(), points.tolist(), strict=True):
                texts = [
                    condition.text(model.schema) for condition in conditions_to(tree, model.schema, node)
                ]
                if own:
                    records.append(
                        {"rule": conjunction(texts), "points": own, "rows": int(statistics.rows[node])}
                    )
        return records

    # One row's points

    def place_text(self, total: int) -> str:
        return f"{self.total_text(total)}. Totals of {self.band_text(int(self.model.band_of(total)))}"

    def explanation_fields(self, row: Row, total: int) -> dict[str, Any]:
        return {"start": self.start}

    def support(self, row: Row) -> list[str]:
        return self._support.for_row(row.encoded, self.model.leaves_of(row.encoded))

    @cached_property
    def _support(self) -> ReasonTable:
        return support_table(self.wording)

    def steps(self, row: Row) -> Iterator[Step]:
        """The line of each characteristic that applies to a row."""
        model, wording = self.model, self.wording
        for index, leaf in enumerate(model.leaves_of(row.encoded)):
            line, own, features = self._by_leaf[index][leaf]
            values = {model.schema.names[feature]: row.value(model.schema, feature) for feature in features}
            detail = wording.values(values)
            step: dict[str, Any] = {"words": line.words, "tree": index, "points": line.points}
            numbers = [row.encoded[feature] for feature in features]
            if any(map(math.isnan, numbers)):
                step["decided_by"] = "missing"
            elif not row.unseen.keys().isdisjoint(features):
                step["decided_by"], detail = "unseen", f"{detail}; a level never seen in training"
            elif self.characteristics[index].is_ratio and numbers[1] > 0:
                detail += f" give {rounded_text(numbers[0] / numbers[1], 6)}"
            elif len(features) == len(own.conditions) == 1 and isinstance(
                bounds := own.conditions[0], Bounds
            ):
                step["total"] = total = numbers[0] * bounds.weights[0]
                margin = min(total - bounds.low, bounds.high - total)
                step["margin"] = margin if math.isfinite(margin) else None
            yield Step(int(model.trees[index].leaf_nodes[leaf]), line.text, values, detail=detail, **step)

    @cached_property
    def _by_leaf(self) -> list[list[tuple[PointsLine, Bin, list[int]]]]:
        """For each leaf of each tree: its line, its bin, and the features that a row there is asked for."""
        found = []
        for tree, one, section in zip(self.model.trees, self.characteristics, self.sections, strict=True):
            paths = (tree.path_to(node) for node in tree.leaf_nodes.tolist())
            asked = (
                map(self.model.schema.index, one.features)
                if one.has_missing_bin
                else dict.fromkeys(feature for node, _ in path for feature in tree.nodes[node].features)
                for path in paths
            )
            places = zip(one.bin_of_leaf.tolist(), asked, strict=True)
            found.append([(section.lines[place], one.bins[place], list(own)) for place, own in places])
        return found

    # Layouts

    def _laid_out(self, form: str) -> str:
        if form == "markdown":
            return self._as_markdown()
        headings, start = self._headings(form == "text"), self._cells(None, form == "text")
        rows: list[Sequence[str] | str] = [["", *headings], ["Start", *start]]
        for section in self.sections:
            rows += ["", f"{section.title}: {section.summary}"] if form == "text" else ["", section.title]
            rows += [[f"  {line.words}", *self._cells(line, form == "text")] for line in section.lines]
        notes = paragraphs(*self.notes(), *(self.wording.value_notes() if form == "card" else ()))
        if form == "tree":
            return f"{aligned(rows)}\n\n{notes}"
        by_total = [[str(total), text] for total, text in self.conversions]
        conversions = aligned([["Total", self.conversion_heading], *by_total]) if by_total else ""
        return "\n\n".join(filter(None, [aligned(rows), notes, conversions, self._bands_text()]))

    def _headings(self, with_counts: bool) -> list[str]:
        counts = ["Rows", capitalised(self.evidence.average_name)] if with_counts else []
        return ["Points", *(["Factor"] if self.has_factors else []), *counts]

    def _cells(self, line: PointsLine | None, with_counts: bool) -> list[str]:
        """Of a bin, or of the start."""
        points = self.points_text(line.points) if line else str(self.start)
        rows, rate = (line.rows, line.rate) if line else (int(self.model.statistics.rows[0]), self.start_rate)
        counts = [f"{rows:,}", self.rate_text(rate)] if with_counts else []
        return [points, *([self.factor_text(line)] if self.has_factors else []), *counts]

    def _as_markdown(self) -> str:
        headings = list(map(markdown.escaped, self._headings(True)))
        rows = [
            ["Characteristic", "Bin", *headings],
            [":--", ":--", *["--:"] * len(headings)],
            ["Start", "", *self._cells(None, True)],
        ]
        for section in self.sections:
            titles = [f"**{markdown.escaped(section.title)}**", section.summary, *[""] * len(section.lines)]
            for title, line in zip(titles, section.lines, strict=False):
                rows.append([title, markdown.code(line.words), *self._cells(line, True)])
        card = markdown.table(rows, sentences(*self.notes()))
        if not (by_total := [[str(total), text] for total, text in self.conversions]):
            return card
        head = [["Total", markdown.escaped(self.conversion_heading)], ["--:", "--:"]]
        return f"{card}\n\n{markdown.table([*head, *by_total], '')}".rstrip()

    def _bands_text(self) -> str:
        nodes = self.model.bands.leaf_nodes.tolist()
        names = [self.band_text(band) for band in range(len(nodes))]
        width = max(map(len, [*names, "Total"]))
        lines = [f"{'Total':<{width}}  In training"]
        for name, node in zip(names, nodes, strict=True):
            lines.append(f"{name:<{width}}  {self.evidence.node_text(node, interval=True)}")
        return "\n".join([*lines, paragraphs(self.evidence.caption(interval=True))])
