"""A tree's rules, or a scorecard's points, as the tables that `bitao rules` writes."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bitao.errors import Message
from bitao.explanation.points import PointsTable
from bitao.explanation.rules import Rule, Rules, training_estimate
from bitao.explanation.wording.layouts import decision_note, fitted_text
from bitao.model.conditions import conjunction
from bitao.model.target import class_text


def _rule_record(rules: Rules, rule: Rule) -> dict[str, Any]:
    record = {key: value for key, value in rule.to_dict().items() if value is not None}
    statistics, estimate = rules.model.statistics, training_estimate(rules.model, rule.node)
    if statistics.events is not None and statistics.exposure is not None:
        record |= {
            "events": statistics.events[rule.node].item(),
            "exposure": statistics.exposure[rule.node].item(),
        }
    elif survival := statistics.survival:
        record |= {
            "events": survival.events[rule.node].item(),
            "enough_follow_up": survival.enough[rule.node].item(),
        }
    elif not rules.model.is_classifier:
        return record
    return record | {"rate": estimate.value, "rate_low": estimate.low, "rate_high": estimate.high}


def as_json(listing: Rules | PointsTable) -> str:
    document: dict[str, Any] = {"target": listing.model.target.name, "fingerprint": listing.model.fingerprint}
    if isinstance(listing, Rules):
        document["rules"] = [_rule_record(listing, rule) for rule in listing]
    else:
        lines = [line.to_dict() for line in listing]
        document |= {"start": listing.start, "scale": asdict(listing.model.link), "lines": lines}
    return json.dumps(document, indent=2, ensure_ascii=False)


def _rule_row(record: dict[str, Any]) -> dict[str, Any]:
    row = {"leaf": record["leaf"], "rule": record["text"], "prediction": class_text(record["prediction"])}
    figures = (
        "rows",
        "events",
        "exposure",
        "enough_follow_up",
        "rate_class",
        "rate",
        "rate_low",
        "rate_high",
    )
    row |= {key: record[key] for key in figures if key in record}
    row |= {f"p_{name}": share for name, share in record.get("probabilities", {}).items()}
    return row | {f"rows_{name}": count for name, count in record.get("class_rows", {}).items()}


def _points_rows(table: PointsTable) -> list[dict[str, Any]]:
    """Each row's rule is whole, so that the points of those that hold add up to the total."""
    rows = [{"rule": "always", "points": table.start, "rows": int(table.model.statistics.rows[0])}]
    above: list[str] = []
    for line in table:
        above[line.depth :] = [line.text]
        rows += [{"rule": conjunction(above), "points": line.points, "rows": line.rows}] * bool(line.points)
    return rows


def as_csv(listing: Rules | PointsTable, raw: bool) -> tuple[str, Sequence[str | Message]]:
    """The table, and the notice of what was escaped in it."""
    from bitao.data.files import CsvWriter

    if isinstance(listing, Rules):
        rows = [_rule_row(_rule_record(listing, rule)) for rule in listing]
    else:
        rows = _points_rows(listing)
    file = io.BytesIO()
    writer = CsvWriter(file, raw=raw)
    writer.write_rows([list(rows[0]), *(list(row.values()) for row in rows)])
    return file.getvalue().decode(), writer.notices()


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@:#]", r"\\\g<0>", text)


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * ("`" in text[:1] + text[-1:])
    return fence + padding + text.replace("|", "\\|") + padding + fence


def as_markdown(listing: Rules | PointsTable) -> str:
    if isinstance(listing, Rules):
        model, wording = listing.model, listing.wording
        lines = [
            ["Leaf", "Rule", _text(listing.evidence.subject), "In training", "Fitted"],
            ["--:", ":--", ":--", ":--", "--:"],
        ]
        for rule in listing:
            words = _code(conjunction(wording.conditions_to(model.tree, rule.node)))
            figures = (
                listing.prediction_text(rule),
                listing.evidence_text(rule, interval=True),
                fitted_text(listing, rule),
            )
            lines.append([str(rule.leaf), words, *map(_text, figures)])
        lines = [line[: 4 + model.is_classifier] for line in lines]
        notes = [listing.evidence.caption(interval=True), decision_note(model), *wording.notes()]
    else:
        lines = [["Test", "Points"], [":--", "--:"], ["Start", str(listing.start)]]
        for line in listing:
            indent = "&emsp;" * line.depth + "and " * bool(line.depth)
            lines.append([indent + _code(line.words), f"{line.points:+}" * bool(line.points)])
        notes = listing.notes()
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{table}\n\n{_text(' '.join(filter(None, notes)))}"
