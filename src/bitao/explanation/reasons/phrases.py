"""The product's own words for reasons."""

from collections.abc import Iterable

from bitao.explanation.wording.people import Wording
from bitao.formatting import class_name, level_text, value_text
from bitao.model.conditions import Bounds, Condition, stand_in_text


class Phrases:
    """`raising` is whether reasons are for a higher prediction, or else for a lower one."""

    def __init__(self, wording: Wording, raising: bool = True) -> None:
        self.wording, self.model, self._raising = wording, wording.model, raising
        name = wording.column(self.model.target.name)
        self._predicted = name if self.model.statistics.survival is None else f"risk of {name}"

    @property
    def purpose(self) -> str:
        """What the reasons are reasons for: `bad`, `a lower price`."""
        target = self.model.target
        if target.event is None:
            return f"a {'higher' if self._raising else 'lower'} {self._predicted}"
        return class_name(level_text(target.class_texts[target.event if self._raising else 1 - target.event]))

    def reason(self, words: str) -> str:
        """A number is neither good nor bad, so each of its reasons says which way it moved the prediction."""
        if self.model.is_classifier:
            return words
        return f"{words}, which {'raises' if self._raising else 'lowers'} the predicted {self._predicted}"

    def name(self, feature: int) -> str:
        return self.wording.column(self.model.schema.names[feature])

    def extreme(self, feature: int, way: str) -> str:
        """A column of two values is neither high nor low, so the value is stated."""
        seen, is_high = self.model.statistics.columns[feature], way == "high"
        if self.model.schema[feature].boolean:
            return self.reason(f"{self.name(feature)} = {value_text(is_high)}")
        if seen.whole and (seen.minimum, seen.maximum) == (0, 1):
            return self.reason(f"{self.name(feature)} = {int(is_high)}")
        is_adverse = self.model.is_classifier and self._raising
        return self.reason(f"{self.name(feature)} {'too' if is_adverse else 'is'} {way}")

    def unknown(self, feature: int, way: str, stand_in: float | None = None) -> str:
        return self.reason(self.unknown_words(feature, way, stand_in))

    def unknown_words(self, feature: int, way: str, stand_in: float | None = None) -> str:
        """Of a value that is `missing` or `unseen`."""
        state = "not supplied" if way == "missing" else "has a value never seen in training"
        words = f"{self.name(feature)} {state}"
        if stand_in is None:
            return words
        return f"{words}, so counted as {stand_in_text(self.model.schema[feature], stand_in)}"

    def pair(self, features: tuple[int, ...], conditions: Iterable[Condition]) -> str:
        """Two columns as one thing: relative to each other, if every line weighs one against the other."""
        lines = [one for one in conditions if isinstance(one, Bounds) and set(one.features) == set(features)]
        is_relative = lines and all(line.weights[0] * line.weights[1] < 0 for line in lines)
        return (" relative to " if is_relative else " together with ").join(map(self.name, features))
