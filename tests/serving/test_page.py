import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from serving.rest import server
from tests.serving.toy import IMAGE, SCRIPT, eventually, make_run, publish, served

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with served(make_run(tmp_path_factory.mktemp("run"))) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, client):
    """The page, which must log no error and ask nothing of another server."""
    errors, urls = [], []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(str(client.base_url))
        yield page
    assert errors == []
    assert all(url.startswith(str(client.base_url)) for url in urls)


def choose(page, user):
    page.get_by_label("User", exact=True).fill(user)
    page.keyboard.press("Enter")
    expect(page.locator("#list-title")).to_have_text(f"Top items for {user}")


@pytest.mark.parametrize(
    ("query", "users"),
    [("", ["7", "007", "ann", "annabel", SCRIPT]), ("7", ["7", "007"]), ("ANN", ["ann", "annabel"]), (".*", [])],
)
def test_user_search(client, query, users):
    assert client.get("/page/users", params={"q": query}).json() == {"users": users}


def test_names(client):
    assert client.post("/page/names", json={"items": ["x", "a"]}).json() == {"names": [None, "Alien"]}
    assert client.post("/page/names", json={"items": []}).json() == {"names": []}
    assert client.post("/page/names", json={"items": [1]}).status_code == 400


def test_a_user_and_an_item_by_keyboard_alone(browser, client):
    with opened(browser, client) as page:
        expect(page.locator("#why h2")).to_have_text("Why Alien for user 7?")
        expect(page.locator("#facts")).to_contain_text("synthetic data")
        page.keyboard.press("Tab")
        page.keyboard.type("ann")
        expect(page.locator("#users option")).to_have_count(2)
        page.keyboard.press("Enter")
        expect(page.locator("#why h2")).to_have_text("Why Alien for user ann?")
        for key in ("Tab", "Tab", "ArrowDown", "ArrowDown"):
            page.keyboard.press(key)
        expect(page.locator("#why h2")).to_have_text("Why item __proto__ for user ann?")

        expect(page.locator(".friends .node title")).to_have_text([SCRIPT, "007", "ann (this user)"])
        radii = [float(circle.get_attribute("r")) for circle in page.locator(".friends .node circle").all()]
        assert [radius**2 / radii[0] ** 2 for radius in radii] == pytest.approx([1, 0.2 / 0.64, 0.16 / 0.64])
        page.locator(".friends").get_by_label("Homophily").press("Space")
        expect(page.locator(".friends .weight")).to_have_text(["70.0%", "20.0%", "10.0%"])
        expect(page.get_by_label("Policy weights").locator(".number")).to_have_text(
            ["10.0%", "20.0%", "30.0%", "40.0%"]
        )
        expect(page.get_by_label("Parts of the score")).to_contain_text("base3.500brand new−0.250social+0.500")

        choose(page, "stranger")
        expect(page.locator("#list-note")).to_contain_text("does not know this user")


def test_markup_in_ids_and_names_stays_text(browser, client):
    with opened(browser, client) as page:
        choose(page, SCRIPT)
        page.get_by_role("button", name=IMAGE).click()
        expect(page.locator("#why h2")).to_have_text(f"Why item {IMAGE} for user {SCRIPT}?")
        expect(page.locator(".related .node title")).to_have_text(["<b>Brazil</b>", f"(this item) {IMAGE}"])
        expect(page.locator("body script, body img, body b")).to_have_count(0)
        assert page.evaluate("window.hacked") is None
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("model", "texts"),
    [
        ("gdsrec", ["Trust shares", "64.0%", "this user3.250this item4.500", "Each friend's term"]),
        ("hosr", ["direct friends50.0%2 links away30.0%", "−0.400"]),
        ("kith", ["No friend bears on this score", "+0.750"]),
    ],
)
def test_each_model_shows_its_own_weights(browser, tmp_path, model, texts):
    with served(make_run(tmp_path, model)) as client, opened(browser, client) as page:
        for text in texts:
            expect(page.locator("#why")).to_contain_text(text)


def test_a_list_shows_ratings_where_its_scores_only_order_it(browser, tmp_path):
    with served(make_run(tmp_path, feed=True)) as client, opened(browser, client) as page:
        expect(page.locator("#items .number").first).to_have_text("4.000")


def test_a_new_version_is_never_explained_by_the_old_one(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "POLL_SECONDS", 0.02)
    with served(make_run(tmp_path)) as client, opened(browser, client) as page:
        expect(page.locator("#why h2")).to_be_visible()
        publish(tmp_path / "export/2", offset=10.0, fingerprint="newer")
        eventually(lambda: client.get("/page/about").json()["version"] == 2)
        page.get_by_role("button", name="Brazil").click()
        expect(page.locator("#why")).to_contain_text("no explanations")
        expect(page.locator("#items .number").first).to_have_text("10.000")
