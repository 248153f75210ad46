import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from serving.hosting.tokens import Tokens
from serving.rest import server
from tests import small
from tests.serving.toy import IMAGE, SCRIPT, make_run, publish, served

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


@pytest.fixture(scope="module")
def shop(shop_run):
    with served(shop_run) as client:
        yield client


@contextmanager
def opened(browser, client, view=""):
    """The page, which must raise no error and ask nothing of another server."""
    errors, urls = [], []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"{client.base_url}/{view}")
        yield page
    assert errors == []
    assert all(url.startswith(str(client.base_url)) for url in urls)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def expect_feed(page, shop, **request):
    body = {"signature_name": "feed", "instances": [request | {"k": 10}]}
    items = list(filter(None, shop.post("/v1/models/kith:predict", json=body).json()["predictions"][0]["items"]))
    expect(page.locator("#items h3 bdi")).to_have_text(small.item_table().set_index("item")["name"][items].tolist())
    return items


def rewriting(page, path, change):
    page.route(f"**/{path}", lambda route: route.fulfill(json=change(route.fetch().json())))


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


def test_clicks_a_shelf_and_variety_move_the_list_and_the_address_holds_them(browser, shop):
    with opened(browser, shop) as page:
        first = expect_feed(page, shop, user="1")
        enter(page, "User", " 20\u3000")
        assert expect_feed(page, shop, user="20") != first
        enter(page, "Add a click", " thing 6 ")
        request = {"user": "20", "history": ["7"], "events": ["view"]}
        clicked = expect_feed(page, shop, **request)[0]
        expect(page.locator("#clicks")).to_contain_text("Thing 6 (view)")
        page.get_by_label("Kind of event").select_option("buy")
        page.get_by_role("button", name="Click it").first.click()
        request |= {"history": ["7", clicked], "events": ["view", "buy"]}
        assert clicked not in expect_feed(page, shop, **request)
        expect(page.locator(".moved").first).to_be_visible()
        enter(page, "Shelf", " category=a ")
        expect_feed(page, shop, **request, where=["category=a"])
        page.get_by_label("Variety").fill("0.8")
        whole = request | {"where": ["category=a"], "diversity": 0.8}
        expect_feed(page, shop, **whole)

        page.reload()
        expect_feed(page, shop, **whole)
        with opened(browser, shop, "#" + page.url.partition("#")[2]) as linked:
            expect_feed(linked, shop, **whole)
        page.go_back()
        expect(page.get_by_label("Variety")).to_have_value("0")
        page.get_by_role("button", name="Remove category=a").click()
        expect_feed(page, shop, **request)


def test_reasons_are_sentences_with_names_and_every_part_is_defined_and_drawn(browser, shop):
    with opened(browser, shop, "#user=&click=7&click=8&click=9") as page:
        expect(page.locator(".reason")).to_have_text([re.compile(r"^[A-Z].* .*\.$")] * 10)
        expect(page.locator(".reason", has_text=re.compile("Thing [678]")).first).to_be_visible()
        page.get_by_role("button", name="Score").first.press("Enter")
        parts = page.get_by_label("Parts of the score").locator("li")
        expect(parts).to_contain_text(["Starting point", "not the social network"])
        assert all(bar.bounding_box()["width"] > 0 for bar in parts.locator(".track div").all())


def test_nothing_stale_stays_after_an_error_or_during_a_wait(browser, shop):
    with opened(browser, shop, "#user=1") as page:
        expect_feed(page, shop, user="1")
        enter(page, "Shelf", "colour=red")
        expect(page.get_by_role("alert")).to_contain_text(
            "refused: the condition 'colour=red' names the unknown column"
        )
        expect(page.locator("#items li")).to_have_count(0)

        held = []
        page.route("**/*:predict", lambda route: held.append(route), times=1)
        with page.expect_request("**/*:predict"):
            page.go_back()
        expect(page.locator("#list-note")).to_have_text("Asking the model…")
        expect(page.get_by_role("alert")).to_be_hidden()
        enter(page, "User", "20")
        expect_feed(page, shop, user="20")
        with page.expect_response("**/page/names"):
            held[0].continue_()
        expect_feed(page, shop, user="20")

        for failure, words in (
            (lambda r: r.abort(), "cannot be reached"),
            (lambda r: r.fulfill(status=502, body="<h1>"), "status 502"),
        ):
            page.route("**/page/about", failure)
            expect(page.get_by_role("alert")).to_contain_text(words)
            expect(page.locator("#items li")).to_have_count(0)
        page.unroute("**/page/about")
        expect_feed(page, shop, user="20")


def test_a_new_version_replaces_the_list_and_is_never_explained_by_the_old_one(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "POLL_SECONDS", 0.02)
    with served(make_run(tmp_path)) as client, opened(browser, client, "#user=ann&open=a") as page:
        expect(page.get_by_label("Parts of the score")).to_be_visible()
        publish(tmp_path / "export/2", offset=10.0, fingerprint="newer")
        expect(page.locator("#facts")).to_contain_text("version 2")
        expect(page.locator("#list-note")).to_contain_text("no explanations")
        expect(page.get_by_label("Parts of the score")).to_have_count(0)


def test_a_friendless_user_is_told_so_and_a_cut_list_says_how_long_it_is(browser, client):
    with opened(browser, client, "#user=ann") as page:
        row = {"friends": ["ann", *map(str, range(30))], "friend_weights": [0.1] * 31}
        rewriting(page, "*-explain:predict", lambda answer: {"predictions": [answer["predictions"][0] | row]})
        rewriting(page, "page/sizes?*", lambda _: sizes)
        sizes = {"friends": 119, "items": 2}
        page.reload()
        page.get_by_role("button", name="Score").first.click()
        page.get_by_role("button", name="Show 22 more").click()
        expect(page.get_by_label("Friends")).to_contain_text("Showing 30 of 119")

        sizes, row = {"friends": 0, "items": 2}, {"friends": ["ann", ""], "friend_weights": [1, 0]}
        page.reload()
        expect(page.get_by_label("Friends")).to_have_text("FriendsThis user follows nobody.")
        expect(page.locator("#list-note")).to_contain_text("follows nobody")


def test_long_and_cjk_names_are_whole_on_a_narrow_phone(browser, shop):
    name = "千と千尋の神隠し" * 6 + "W" * 70
    with opened(browser, shop, f"#user=1&click=7&where=category!={'x' * 90}") as page:
        rewriting(page, "page/names", lambda answer: {"names": [name] * len(answer["names"])})
        page.set_viewport_size({"width": 320, "height": 640})
        page.reload()
        page.get_by_role("button", name="Score").first.click()
        expect(page.get_by_label("Items in the user's history")).to_contain_text(name)
        expect(page.locator("#items h3").first).to_have_text(name)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        outside = "all => all.filter(e => e.getBoundingClientRect().right > 320).length"
        assert page.locator("main bdi, main button, main input").evaluate_all(outside) == 0


def test_markup_in_ids_and_names_stays_text(browser, client):
    with opened(browser, client) as page:
        expect(page.locator("#list-title")).to_have_text("The feed of user 7")
        enter(page, "User", SCRIPT)
        expect(page.locator("#list-title")).to_have_text(f"The feed of user {SCRIPT}")
        page.get_by_role("button", name=f"Score of item {IMAGE}").click()
        expect(page.get_by_label("Related items")).to_contain_text("<b>Brazil</b>")
        expect(page.locator("body script, body img, body b")).to_have_count(0)
        assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize(
    ("model", "text"),
    [("danser", "Mix of effects"), ("gdsrec", "64.0%"), ("hosr", "Direct friends50.0%"), ("kith", "+0.750")],
)
def test_each_model_shows_its_own_weights(browser, tmp_path, model, text):
    with served(make_run(tmp_path, model)) as client, opened(browser, client, "#user=ann&open=a") as page:
        expect(page.locator(".panels")).to_contain_text(text)


def test_the_page_asks_for_the_token_and_keeps_it_out_of_the_address(browser, tmp_path):
    token = "a-token-that-is-long-enough"
    with served(make_run(tmp_path), tokens=Tokens([token])) as client, opened(browser, client, "#user=ann") as page:
        enter(page, "Token", "wrong")
        expect(page.get_by_role("alert")).to_contain_text("did not accept")
        enter(page, "Token", f" {token} ")
        expect(page.locator("#items h3").first).to_have_text("Alien")
        page.reload()
        expect(page.locator("#items h3").first).to_have_text("Alien")
        assert token not in page.url
