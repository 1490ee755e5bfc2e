"""The features and the target in a model file."""

from types import GenericAlias
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import UNSET, Meta, UnsetType

from bitao.model.records.base import ModelPart, Probability, converted, inside, require, require_length
from bitao.model.schema import Feature
from bitao.model.target import ClassLabel, Target

_CLASS_TYPES: dict[type, Any] = {str: "text", int: "integer", float: "number", bool: "boolean"}
_CLASS_LISTS: dict[Any, Any] = {name: GenericAlias(tuple, (own, ...)) for own, name in _CLASS_TYPES.items()}


class FeatureRecord(ModelPart, frozen=True):
    """One input column."""

    since: ClassVar = {"special_numbers": 3, "partial": 3, "boolean": 3}
    name: str
    type: Literal["numeric", "categorical", "ordinal"]
    levels: tuple[Annotated[str, Meta(min_length=1)], ...] | UnsetType = UNSET
    spellings: tuple[tuple[str, ...], ...] = ()
    missing_numbers: tuple[float, ...] = ()
    missing_texts: tuple[str, ...] = ()
    special_numbers: Annotated[tuple[float, ...], Meta(min_length=1)] | UnsetType = UNSET
    partial: Literal[True] | UnsetType = UNSET
    boolean: Literal[True] | UnsetType = UNSET

    @classmethod
    def of(cls, feature: Feature) -> Self:
        return cls(
            name=feature.name,
            type="numeric" if feature.is_numeric else "ordinal" if feature.ordered else "categorical",
            levels=UNSET if feature.levels is None else tuple(feature.levels),
            spellings=feature.spellings if any(feature.spellings) else (),
            missing_numbers=tuple(map(float, feature.missing_numbers)),
            missing_texts=tuple(feature.missing_texts),
            special_numbers=tuple(map(float, feature.special_numbers)) or UNSET,
            partial=feature.partial or UNSET,
            boolean=feature.boolean or UNSET,
        )

    def build(self) -> Feature:
        require((self.type == "numeric") == (self.levels is UNSET), "have levels or be numeric, and not both")
        require(not self.partial or self.type == "categorical", "be categorical, being partial")
        if self.levels is UNSET:
            require(not self.spellings, "have no spellings, being numeric")
            return Feature(
                self.name,
                missing_numbers=self.missing_numbers,
                missing_texts=self.missing_texts,
                special_numbers=self.special_numbers or (),
                boolean=bool(self.boolean),
            )
        require(not self.boolean, "be numeric, being boolean")
        require(not self.special_numbers, "have no special_numbers, having levels")
        require(not self.missing_numbers, "have no missing_numbers, having levels")
        if self.spellings:
            require_length(self.spellings, len(self.levels), "spellings")
        texts = ["", *self.levels, *self.missing_texts, *(text for own in self.spellings for text in own)]
        require(len(set(texts)) == len(texts), "give each text one meaning")
        is_ordered = self.type == "ordinal"
        return Feature(
            self.name,
            self.levels,
            self.spellings,
            is_ordered,
            missing_texts=self.missing_texts,
            partial=bool(self.partial),
        )


class TargetRecord(ModelPart, frozen=True):
    """The predicted column. A regression has only a name."""

    forms = (
        ("class_type", "classes"),
        ("class_type", "classes", "event"),
        ("class_type", "classes", "event", "cutoff"),
        (),
    )
    name: str
    class_type: Literal["text", "integer", "number", "boolean"] | UnsetType = UNSET
    classes: Annotated[tuple[ClassLabel, ...], Meta(min_length=2)] | UnsetType = UNSET
    event: Literal[0, 1] | UnsetType = UNSET
    cutoff: Probability | UnsetType = UNSET

    @classmethod
    def of(cls, target: Target) -> Self:
        if target.classes is None:
            return cls(target.name)
        event: Any = UNSET if target.event is None else int(target.event)
        class_type = _CLASS_TYPES[type(target.classes[0])]
        cutoff = UNSET if target.cutoff is None else float(target.cutoff)
        return cls(target.name, class_type, tuple(target.classes), event, cutoff)

    def build(self) -> Target:
        self.check_form()
        if self.classes is UNSET:
            return Target(self.name)
        with inside("classes"):
            classes = converted(self.classes, _CLASS_LISTS[self.class_type])
        require(list(classes) == sorted(set(classes)), "be sorted, with none twice", "classes")
        require(all(-(2**63) <= one < 2**63 for one in classes if type(one) is int), "fit 64 bits", "classes")
        require((len(classes) == 2) == (self.event is not UNSET), "have an event just if it has two classes")
        return Target(self.name, classes, self.given().get("event"), self.given().get("cutoff"))
