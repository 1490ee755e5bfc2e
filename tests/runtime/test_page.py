"""The page at `/`, in real browsers, against a server that can be made slow or made to fail."""

import shutil
import subprocess
import threading
from dataclasses import replace
from itertools import product
from pathlib import Path

import flask
import numpy as np
import pytest
from werkzeug.serving import WSGIRequestHandler, make_server

from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, LevelSet, Line
from bitao.model.storage.modelfile import save
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from bitao.runtime import create_app
from bitao.runtime.service import catalogue
from support.browser import BROWSERS, DESK, PHONE, console_errors, opened, print_on_a4, resize
from support.needs import need
from support.served import LOANS, loans
from support.trees import gather, random_model, random_scorecard

MARKUP = "<img src=x onerror=\"document.title='run'\">"
SAVINGS = ("<=100", "100..500", ">=500")
ROOT = Path(__file__).parents[2]


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Server:
    """A request with `slow` in its path waits for `release`, and one with `failing` gets a proxy's 502."""

    def __init__(self, folder):
        self.folder, self.app = folder, create_app(folder)
        self.app.before_request(self.interfere)
        self.http = make_server("127.0.0.1", 0, self.app, threaded=True, request_handler=Quiet)
        self.url = f"http://127.0.0.1:{self.http.port}/"
        self.reset()

    def reset(self):
        self.slow = self.failing = self.token = None
        self.waiting, self.release, self.answered = threading.Event(), threading.Event(), threading.Event()

    def interfere(self):
        path = flask.request.path
        if self.slow and self.slow in path:
            self.waiting.set()
            self.release.wait(60)
            flask.after_this_request(lambda reply: self.answered.set() or reply)
        if (
            self.token
            and "v1" in path
            and flask.request.headers.get("Authorization") != f"Bearer {self.token}"
        ):
            return {"error": "No token."}, 401
        return ("<h1>Bad Gateway</h1>", 502) if self.failing and self.failing in path else None

    def answer_late(self):
        self.slow = None
        self.release.set()
        assert self.answered.wait(60)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def text(self, selector):
        """What is on show, read in one step so that no redrawing comes between."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.driver.execute_script(
            f"{script}.map((e) => e.innerText ?? 'picture').join('|')", selector
        )

    def shows(self, selector, text):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 30, 0.02).until(
            lambda _: text in self.text(selector), f"{selector}: {text}"
        )

    def choices(self, selector):
        script = "return [...document.querySelector(arguments[0]).options].map((option) => option.text)"
        return self.driver.execute_script(script, selector)

    def offers(self, selector, text):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 30, 0.02).until(lambda _: text in self.choices(selector), text)

    def click(self, selector, at=0):
        self.all(selector)[at].click()

    def put(self, selector, text, at=0):
        control = self.all(selector)[at]
        if control.tag_name == "select":
            script = "arguments[0].value = arguments[1]; for (const type of ['input', 'change']) "
            self.driver.execute_script(
                f"{script}arguments[0].dispatchEvent(new Event(type, {{bubbles: true}}))", control, text
            )
        else:
            control.clear()
            control.send_keys(text)

    def open(self, name):
        self.put("#model", name)
        self.shows("#about", "Predicts")

    def submit(self, *values):
        for at, value in enumerate(values):
            self.put("[id^=value]", value, at)
        self.click("#explain")

    @property
    def values(self):
        return self.driver.execute_script(
            "return [...document.querySelectorAll('[id^=value]')].map((e) => e.value)"
        )

    @property
    def focus(self):
        return self.driver.execute_script("return document.activeElement.id")

    def settles(self):
        self.shows("body:has(#busy[hidden]) h1", "Try a row")

    def box(self, selector):
        script = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
        return self.driver.execute_script(script, selector)


def savings_model():
    """Its splits read an amount with cents, ordered levels that hold = and .., and true or false."""
    schema = Schema((Feature("amount"), Feature("savings", SAVINGS, ordered=True), Feature("owner")))
    encoded = np.array(list(product([0.25, 900.5, 1700.75], range(3), range(2))), float)
    nodes = [Line(0, threshold=1000), Leaf(), LevelSet(1, (0,)), Line(2, threshold=1), Leaf(), Leaf(), Leaf()]
    tree, target, labels = Tree(nodes), Target("status", ("bad", "good"), 0), np.array([1, 0, 1, 1], np.int32)
    statistics = gather(schema, tree, target, encoded, labels[tree.apply(encoded)])
    return Ensemble.of_tree(schema, tree, target, Predictions(labels, np.eye(2)[labels]), statistics)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    LOANS.save(folder / "loans.json")
    income, debt, job, age = LOANS.schema
    odd = (
        replace(income, name="__proto__"),
        replace(debt, name=MARKUP),
        replace(job, levels=(MARKUP, "b", "c" * 90)),
    )
    replace(LOANS, schema=Schema((*odd, age))).save(folder / f"odd <b> #1?{'x' * 80}.json")
    random_model(1, 40, classes=("a", "b", "c"), cases=0.2).save(folder / "many.json")
    random_model(1, 12, classes=None).save(folder / "prices.json")
    random_scorecard(1).save(folder / "points.json")
    replace(LOANS, target=replace(LOANS.target, event=1)).save(folder / "sound.json")
    (card := random_scorecard(1)).leaf_values[0][:] = 0
    card.save(folder / "zeros.json")
    replace(LOANS, schema=Schema((income, replace(debt, boolean=True), job, age))).save(
        folder / "truths.json"
    )
    save(savings_model(), folder / "savings.json")
    shutil.copy(ROOT / "models" / "rates.json", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "CHECK_SECONDS", 0)
        patch.delenv("BITAO_TOKEN", raising=False)
        server = Server(folder)
        threading.Thread(target=server.http.serve_forever, daemon=True).start()
        yield server
        server.http.shutdown()


@pytest.fixture(scope="module", params=BROWSERS)
def driver(request):
    with opened(request.param) as driver:
        yield driver


@pytest.fixture
def page(driver, server):
    resize(driver, *DESK)
    driver.get(server.url)
    page = Page(driver)
    page.shows("#tree svg", "picture")
    yield page
    server.release.set()
    server.reset()
    assert [error for error in console_errors(driver) if "Failed to load resource" not in error] == []


def test_a_row_gets_its_answer_and_a_suggestion_can_be_tried_and_undone(page, server):
    assert "does not use age" in page.text("#unused")
    page.click("#fields [type=checkbox]", 1)
    page.submit("100", "90", "freelance")
    page.shows("#answer", "status = bad")
    assert "debt = 90, income = 100; limit for debt 75.5" in page.text("#path li")
    assert "job != fixed" in page.text("#reasons li")
    assert "income from 100 to 130" in page.text("#counterfactuals li")
    page.shows("#tree .lit", "picture")
    page.click("#counterfactuals button")
    page.shows("#answer", "status = good")
    assert page.values == ["130", "90", "freelance"]
    page.click("#undo")
    page.shows("#answer", "status = bad")
    assert (page.values, page.text("#undo")) == (["100", "90", "freelance"], "")
    page.click("#fields [type=checkbox]", 0)
    assert not any(button.is_enabled() for button in page.all("#counterfactuals button"))
    fetched = page.driver.execute_script("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert all(address.startswith(server.url) for address in fetched)


def test_on_paper_the_row_and_its_whole_answer_are_there(page, tmp_path):
    need(shutil.which("pdftotext"), "poppler-utils")
    page.submit("100", "90", "freelance")
    page.shows("#answer", "bad")
    print_on_a4(page.driver, tmp_path / "page.pdf")
    printed = " ".join(
        subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True).split()
    )
    for text in ("income 100", "status = bad", "limit for debt 75.5; margin 14.5", "debt from 90 to 75"):
        assert text in printed


def test_changes_can_be_aimed_and_limited(page):
    page.put("[id^=at_most]", "0.2")
    page.click("summary")
    page.put("[id^=direction]", "only_up", 1)
    page.put("[id^=lowest]", "150")
    page.submit("100", "90", "freelance")
    page.shows("#counterfactuals", "income from 100 to 150")
    assert len(page.all("#counterfactuals li")) == 1
    for name, part, aim, expected in [
        ("many", "wanted", "c", "target = c"),
        ("prices", "at_least", "1e6", ""),
    ]:
        page.open(name)
        page.put(f"[id^={part}]", aim)
        page.submit("1", "1")
        page.shows("#answer", "target")
        assert all(expected in text for text in page.text("#counterfactuals li").split("|"))
    assert "gives the outcome asked for" in page.text("#notes")


def test_a_number_that_could_be_misread_is_refused_beside_its_field(page):
    resize(page.driver, PHONE[0], 300)
    for typed, message in [
        ("true", "must be a number"),
        ("18.000", "18000 or 18"),
        ("1,500", "1500 or 1.5"),
        ("1,5,0", "must be a number"),
    ]:
        page.submit(typed)
        page.shows("#fields .field:first-child .mistake", message)
        assert 0 < page.box(".mistake")["top"] < page.box(".mistake")["bottom"] < 300
        assert not page.text("#answer")
    page.submit("NA")
    page.shows("#warning", "path is missing")
    assert not page.text(".mistake")


def test_a_number_with_two_readings_is_asked_about_and_one_with_one_is_read(page):
    page.open("savings")
    page.submit("18.000", "<=100", "0")
    page.shows(".mistake", "Do you mean 18000 or 18?")
    page.click(".mistake button")
    assert (page.text(".mistake"), page.focus.startswith("value")) == ("", True)
    page.submit()
    page.shows("#answer", "status = bad")
    for typed, read in [("1,5", "1.5"), ("1.234,5", "1234.5"), ("1,234.25", "1234.25"), ("18 000", "18000")]:
        page.submit(typed)
        page.shows("#path", f"amount = {read};")
    page.submit("1.250")
    page.click(".mistake button", 1)
    page.submit()
    page.shows("#path", "amount = 1.25;")
    assert page.all("[id^=value]")[0].get_attribute("inputmode") == "decimal"
    assert page.choices("#fields .field:last-child select")[1:] == ["false (0)", "true (1)"]


def test_limits_take_any_level_and_a_wrong_range_is_told_at_its_field(page):
    page.open("savings")
    page.click("summary")
    for part, at, text in [("lowest", 0, "900"), ("highest", 0, "800"), ("lowest", 1, ">=500")]:
        page.put(f"[id^={part}]", text, at)
    page.put("[id^=highest]", "100..500", 1)
    page.put("[id^=at_least]", ".5")
    page.put("[id^=at_most]", "0.2")
    page.submit("1500", "<=100", "0")
    page.shows("#aim .mistake", "less than the bound above")
    assert (page.text("#limits .mistake").count("below the lowest"), page.text("#error")) == (2, "")
    page.put("[id^=at_least]", "0")
    page.put("[id^=highest]", "950")
    page.put("[id^=highest]", ">=500", 1)
    page.submit()
    page.shows("#counterfactuals", 'savings from "<=100" to ">=500"')
    assert "amount from 1500 to 950" in page.text("#counterfactuals")


def test_the_next_row_gets_nothing_of_the_last_and_the_focus_is_kept(page):
    page.submit("100", "90", "freelance")
    page.shows("#answer", "bad")
    page.click("#counterfactuals button")
    page.shows("#answer", "good")
    page.settles()
    assert (page.focus, page.text("#undo")) == ("answer", "Undo the tried change")
    page.submit("50", "80")
    page.shows("#answer", "bad")
    assert not page.text("#undo")
    page.put("[id^=at_most]", "0.2")
    page.click("#fields [type=checkbox]")
    page.click("#clear")
    page.settles()
    assert (page.values, page.text("#answer, #tree .lit"), page.all(":checked[type]")) == (
        ["", "", ""],
        "",
        [],
    )
    assert page.all("[id^=at_most]")[0].get_attribute("value") == ""
    assert page.focus == page.all("[id^=value]")[0].get_attribute("id")


def test_the_list_follows_the_service_and_a_lost_level_is_asked_about(page, server):
    save(LOANS, newer := server.folder / "newer.json")
    try:
        page.submit("100", "90", "freelance")
        page.offers("#model", "newer")
        page.open("newer")
        page.submit("100", "90", "freelance")
        page.shows("#answer", "bad")
        income, debt, job, age = LOANS.schema
        save(
            replace(LOANS, schema=Schema((income, debt, replace(job, levels=("fixed", "b", "c")), age))),
            newer,
        )
        page.submit()
        page.shows(".mistake", "no longer has “freelance”")
        page.submit()
        assert (page.values[2], page.text("#answer")) == ("freelance", "")
        page.submit("100", "90", "fixed")
        page.shows("#answer", "good")
    finally:
        newer.unlink()
    page.submit()
    page.shows("#error", "no model 'newer'")
    page.click("#retry")
    page.offers("#model", "newer (withdrawn)")


def test_each_kind_of_model_is_answered_in_its_own_words(page):
    page.open("sound")
    page.submit("100", "90", "freelance")
    page.shows("section:has(> #support)", "Reasons for bad")
    assert "job != fixed" in page.text("#support")
    page.open("rates")
    assert all("per unit of" in page.text(part) for part in ("#about", "#aim"))
    page.open("points")
    page.submit("1", "9")
    page.shows("#points", "Total")
    page.open("zeros")
    page.submit("1", "9")
    page.shows("#points", "No points for")
    assert "0" not in page.text("#points b").split("|")
    page.open("truths")
    page.submit("100", "true", "fixed")
    page.shows("#path", "debt = true")


def test_the_selector_the_form_and_the_answer_keep_in_step(page, server):
    page.submit("100", "90", "freelance")
    page.shows("#answer", "bad")
    server.slow = "prices"
    page.put("#model", "prices")
    assert server.waiting.wait(30)
    assert (page.text("#row, #answer, #about"), page.text("#busy")) == ("", "Waiting for the service…")
    page.open("many")
    server.answer_late()
    assert "41 leaves" in page.text("#about")
    assert not any(page.values)
    server.failing = "prices"
    page.put("#model", "prices")
    page.shows("#error", "status 502")
    assert not page.text("#row, #answer, #about")
    server.failing = None
    page.click("#retry")
    page.shows("#about", "13 leaves")
    page.open("loans")
    assert page.values == ["100", "90", "freelance"]


def test_an_answer_never_looks_current_after_an_edit_or_a_failure(page, server):
    page.submit("100", "90", "freelance")
    page.shows("#answer", "bad")
    server.slow = ":explain"
    page.submit("100", "10")
    assert server.waiting.wait(30)
    page.put("[id^=value]", "95", 1)
    server.answer_late()
    server.failing = ":explain"
    assert "not for the form as it stands" in page.text(".outdated #hint")
    page.submit()
    page.shows("#error", "did not answer")
    assert "bad" in page.text(".outdated #answer")


def test_a_new_token_and_a_new_version_keep_the_work(page, server):
    page.put("[id^=value]", "100")
    server.token = "s3cret"
    page.submit("100", "90", "freelance")
    page.shows("#sign-in", "needs its token")
    page.put("#token", "s3")
    page.click("#sign-in button")
    page.shows("#error", "not the service's token")
    page.put("#token", "s3cret")
    page.click("#sign-in button")
    page.shows("#answer", "bad")
    try:
        (server.folder / "loans.json").write_text("{")
        page.submit()
        page.shows("#stale", "stale")
        loans(threshold=45.5).save(server.folder / "loans.json")
        page.submit()
        page.shows("#error", "has been replaced")
        assert (page.values, page.text("#answer, #stale")) == (["100", "90", "freelance"], "")
        page.click("#retry")
        page.shows("#answer", "good")
    finally:
        LOANS.save(server.folder / "loans.json")


def test_on_a_phone_everything_fits_and_names_stay_text(page, server):
    resize(page.driver, *PHONE)
    for name in ("many", f"odd <b> #1?{'x' * 80}", "points"):
        page.open(name)
        page.click("summary")
        page.submit("1", "9")
        page.shows(
            "#points" if name == "points" else "#tree .lit", "Total" if name == "points" else "picture"
        )
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]
        assert 0 <= page.box("#answer")["top"] < PHONE[1]
        if name != "points":
            assert 0 <= page.box("#tree .lit")["left"] < page.box("#tree .lit")["right"] <= PHONE[0]
        if name.startswith("odd"):
            assert MARKUP in page.text("#fields")
            assert "__proto__ = 1" in page.text("#path")
            assert not page.all("img, #row b")
    *lines, total = map(int, page.text("#points b").split("|"))
    assert sum(lines) == total
