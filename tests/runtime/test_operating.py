"""Reloading, tokens, metrics and logs, on the application alone."""

import json
import logging
import shutil

import flask
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bitao import BitaoError
from bitao.runtime import create_app
from bitao.runtime.service import catalogue, v1
from support.served import LOANS, ROW, ROWS, loans

PREDICT = "/v1/models/loans:predict"
LENIENT = loans(threshold=45.5)


@pytest.fixture(autouse=True)
def _files_are_checked_at_every_request(monkeypatch):
    monkeypatch.setattr(catalogue, "CHECK_SECONDS", 0)


def answered_by(client):
    reply = client.post(PREDICT, json=ROW).json
    return reply["fingerprint"], reply["predictions"][0]["leaf"]


def samples(client, name, label):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {s.labels[label]: s.value for family in families for s in family.samples if s.name == name}


def test_a_changed_file_is_loaded_and_a_broken_one_is_not(client, model_path, caplog):
    LENIENT.save(model_path)
    assert answered_by(client) == (LENIENT.fingerprint, 0)
    for damage in (lambda: model_path.write_text(model_path.read_text()[:200]), model_path.unlink):
        damage()
        caplog.clear()
        assert answered_by(client) == answered_by(client) == (LENIENT.fingerprint, 0)
        assert caplog.text.count(f"Still serving fingerprint {LENIENT.fingerprint[:12]}") == 1
        assert client.get("/v1/models/loans").json["stale"]
        assert samples(client, "bitao_model_stale", "model") == {"loans": 1}
    LOANS.save(model_path)
    assert answered_by(client) == (LOANS.fingerprint, 2)
    assert samples(client, "bitao_model_stale", "model") == {"loans": 0}


def test_a_folder_gains_and_loses_models(model_path, caplog):
    folder = model_path.parent
    (folder / "settings.json").write_text("{}")
    client = create_app(folder).test_client()
    assert "settings.json: it is not a bitao model" in caplog.text
    LENIENT.save(folder / "prêts 2.json")
    assert client.post("/v1/models/prêts 2:predict", json=ROW).json["fingerprint"] == LENIENT.fingerprint
    model_path.unlink()
    assert client.get("/v1/models").json["models"] == ["loans", "prêts 2"]  # It may be about to come back.
    assert client.get("/v1/models").json["models"] == ["prêts 2"]
    assert "/v1/models/pr%C3%AAts%202:predict" in client.get("/openapi.json").json["paths"]
    (folder / "prêts 2.json").unlink()
    assert [client.get("/v2/health/ready").status_code for _ in range(2)] == [200, 503]


def test_the_server_is_ready_only_when_all_its_models_are(model_path):
    (other := model_path.with_name("other.json")).write_text(model_path.read_text()[:200])
    client = create_app(model_path.parent).test_client()

    def readiness():
        replies = [client.get(f"/v2/{part}/ready") for part in ("health", "models/loans", "models/other")]
        assert all(reply.status_code == (200 if reply.json["ready"] else 503) for reply in replies)
        return [reply.json["ready"] for reply in replies]

    assert readiness() == [False, True, False]
    assert "cannot be loaded" in client.post("/v1/models/other:predict", json=ROW).json["error"]
    LENIENT.save(other)
    assert readiness() == [True, True, True]
    other.write_text("{")  # The version before still answers.
    assert readiness() == [True, True, True]
    assert client.get("/v2/models/loans").json["platform"] == "bitao_json"


def test_a_service_that_cannot_start_says_why(model_path, tmp_path):
    (other := tmp_path / "other").mkdir()
    with pytest.raises(BitaoError, match="no usable model in"):
        create_app(other)
    with pytest.raises(BitaoError, match="Cannot read the model"):
        create_app(model_path, other / "absent.json")
    shutil.copy(model_path, other)
    with pytest.raises(BitaoError, match="would both be called 'loans'"):
        create_app(model_path, other)


def test_the_token_guards_all_but_health_and_the_bare_page(model_path, monkeypatch):
    monkeypatch.setenv("BITAO_TOKEN", "s3cret\n")
    app = create_app(model_path)
    client, open_paths = app.test_client(), set()
    for rule in app.url_map.iter_rules():
        path = rule.build(
            {"name": "loans", "version": LOANS.fingerprint, "kind": "js", "stem": "form"}, False
        )[1]
        method = "POST" if "POST" in rule.methods else "GET"
        reply = client.open(path, method=method)
        if reply.status_code != 401:
            open_paths.add(path)
            assert "loans" not in reply.text
        assert client.open(path, method=method, headers={"Authorization": "bearer s3cret"}).status_code != 401
    assert open_paths == {"/", "/page.js", "/form.js", "/v2/health/live", "/v2/health/ready"}
    for wrong in ("Bearer s3cre", "Bearer s3crét", "Basic s3cret", "s3cret", "Bearer "):
        reply = client.post(PREDICT, json=ROW, headers={"Authorization": wrong})
        assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_an_empty_token_does_not_open_the_service(model_path, monkeypatch):
    monkeypatch.setenv("BITAO_TOKEN", "")
    with pytest.raises(BitaoError, match=r"BITAO_TOKEN .* cannot be empty"):
        create_app(model_path)


def test_metrics_count_answered_rows_by_every_route(client):
    client.post(PREDICT, json=ROWS)
    client.post(PREDICT, data="income,debt,job\nNA,1,pilot\n0,1,fixed\n")
    client.post("/v1/models/loans:explain", json=ROW | {"job": "pilot"})
    client.post(PREDICT, json=[ROW | {"income": None}, {}])
    client.post("/v1/models/made-up:predict", json=ROW)
    assert samples(client, "bitao_leaf_rows_total", "leaf") == {"0": 2, "1": 1, "2": 4}
    assert samples(client, "bitao_missing_values_total", "feature") == {"income": 2, "job": 1}
    assert samples(client, "bitao_unseen_levels_total", "feature") == {"job": 2}
    assert sum(samples(client, "bitao_leaf_training_share", "leaf").values()) == pytest.approx(1)
    assert samples(client, "bitao_requests_total", "model").keys() == {"loans", ""}
    assert samples(client, "bitao_requests_total", "status")["400"] == 1


def test_logs_hold_rows_only_when_asked(model_path, caplog):
    caplog.set_level(logging.DEBUG, "bitao")
    for log_rows in (False, True):
        assert not caplog.text
        client = create_app(model_path, log_rows=log_rows).test_client()
        client.post(PREDICT, json=ROW | {"job": "spy\nmaster"})
        client.post(PREDICT, json=ROW | {"debt": "private"})
        client.post(PREDICT, data="income,debt,job\n0,1,fixed\n")
    first, second = map(json.loads, caplog.messages)
    assert (first["row"], first["leaf"]) == ({"income": 100, "debt": 90, "job": "spy\nmaster"}, 2)
    assert (second["prediction"], second["fingerprint"]) == ("good", LOANS.fingerprint)


def test_a_fault_of_ours_is_json_and_logs_no_values(client, monkeypatch, caplog):
    monkeypatch.setattr(v1, "Batch", lambda served, records, _: {}[records[0]["job"]])
    reply = client.post(PREDICT, json=ROW)
    assert (reply.status_code, reply.content_type) == (500, "application/json")
    assert "KeyError" in caplog.text
    assert "freelance" not in caplog.text + reply.text


def test_flasks_signals_teardown_and_trusted_hosts_hold_for_every_request(model_path, monkeypatch):
    app, seen = create_app(model_path), []
    app.config["TRUSTED_HOSTS"] = ["localhost"]
    app.teardown_appcontext(lambda error: seen.append("teardown"))
    client = app.test_client()
    with flask.request_finished.connected_to(lambda _, response: seen.append(response.status_code), app):
        for host in ("localhost", "localhost", "other.example"):
            assert client.post(PREDICT, json=ROW, headers={"Host": host}).is_json
    assert seen == [200, "teardown", 200, "teardown", 400, "teardown"]
    monkeypatch.setattr(v1, "Batch", None)
    with flask.got_request_exception.connected_to(lambda _, exception: seen.append(type(exception)), app):
        client.post(PREDICT, json=ROW)
    assert TypeError in seen


def test_a_hook_may_read_the_body(model_path):
    app, seen = create_app(model_path), []
    app.before_request(lambda: seen.append(flask.request.get_json()))
    assert (app.test_client().post(PREDICT, json=ROW).status_code, seen) == (200, [ROW])


def test_the_users_own_flask_hooks_run_on_every_request(model_path):
    app = create_app(model_path)
    app.before_request(lambda: None if "X-Team" in flask.request.headers else ("Who are you?", 403))
    assert app.test_client().post(PREDICT, json=ROW, headers={"X-Team": "risk"}).status_code == 200
    assert app.test_client().post(PREDICT, json=ROW).status_code == 403
