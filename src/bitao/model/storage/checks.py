"""Reading a model file's parts, with every check made before any kernel sees them."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bitao.model.ensemble import Ensemble
from bitao.model.history import History
from bitao.model.schema import Feature, Schema
from bitao.model.storage.entry import Entry
from bitao.model.storage.nodes import read_tree
from bitao.model.storage.scorecards import read_scorecard
from bitao.model.storage.statistics import read_statistics
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree


def read_model(document: dict[str, Any]) -> Ensemble:
    top = Entry(document, "")
    top["format_version"].integer()
    top["fingerprint"].text()
    part = top["model"]
    schema = Schema(part["features"].each(_feature))
    part["features"].require(
        0 < len(schema) == len(set(schema.names)), "have distinct names, and at least one"
    )
    target = _target(part["target"])
    provenance = top["provenance"].unread()
    History.of(provenance, schema, target)
    model: Ensemble
    if "trees" in part:
        model = read_scorecard(part, top["statistics"], schema, target, provenance)
    else:
        tree = read_tree(part["nodes"], schema)
        leaves = _leaves(part["leaves"], tree, target)
        statistics = read_statistics(top["statistics"], schema, tree, target)
        model = Ensemble.of_tree(schema, tree, target, leaves, statistics, provenance)
    part.refuse_unread()
    for key in ("statistics", "provenance"):  # What is kept unread must still be possible to save.
        Entry(json.dumps(document[key], ensure_ascii=False), key).text()
    top.refuse_unread()
    return model


def _texts(entry: Entry) -> tuple[str, ...]:
    return entry.each(Entry.text)


def _feature(entry: Entry) -> Feature:
    name, kind = entry["name"].text(), entry["type"].choice("numeric", "categorical", "ordinal")
    missing_texts = entry.optional("missing_texts", _texts) or ()
    if kind == "numeric":
        numbers = entry.optional("missing_numbers", lambda numbers: numbers.each(Entry.number)) or ()
        entry.refuse_unread()
        return Feature(name, missing_numbers=numbers, missing_texts=missing_texts)
    levels = _texts(entry["levels"])
    spellings = entry.optional("spellings", lambda lists: lists.each(_texts, len(levels))) or ()
    texts = ["", *levels, *missing_texts, *(text for others in spellings for text in others)]
    entry.require(len(set(texts)) == len(texts), "give each text one meaning, and have no empty level")
    entry.refuse_unread()
    return Feature(name, levels, spellings, kind == "ordinal", missing_texts=missing_texts)


def _target(entry: Entry) -> Target:
    name = entry["name"].text()
    classes = event = cutoff = None
    if "classes" in entry:
        readers: dict[str, Callable[[Entry], Any]] = {
            "text": Entry.text,
            "integer": lambda label: label.integer(-(2**63)),
            "number": Entry.number,
            "boolean": Entry.truth,
        }
        classes = entry["classes"].each(readers[entry["class_type"].choice(*readers)])
        entry.require(
            len(classes) > 1 and list(classes) == sorted(set(classes)), "have two or more sorted classes"
        )
        if len(classes) == 2:
            event, cutoff = entry["event"].integer(0, 2), entry.optional("cutoff", Entry.probability)
    entry.refuse_unread()
    return Target(name, classes, event, cutoff)


def _leaves(entry: Entry, tree: Tree, target: Target) -> Predictions:
    n_classes = len(target.classes or ())

    def read(leaf: Entry) -> tuple[float, tuple[float, ...]]:
        answer: tuple[float, tuple[float, ...]]
        if n_classes:
            answer = (
                leaf["prediction"].integer(0, n_classes),
                leaf["probabilities"].each(Entry.probability, n_classes),
            )
            leaf.require(math.isclose(sum(answer[1]), 1, abs_tol=1e-6), "have probabilities that sum to 1")
        else:
            answer = leaf["prediction"].number(), ()
        leaf.refuse_unread()
        return answer

    predictions, probabilities = zip(*entry.each(read, tree.n_leaves), strict=True)
    return (
        Predictions(np.array(predictions, np.int32), np.array(probabilities))
        if n_classes
        else Predictions(np.array(predictions))
    )
