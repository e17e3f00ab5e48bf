"""The console, in a real browser."""

from playwright.sync_api import expect

from merge_pipeline_tests.helpers import HOSTILE


def test_work_the_queue_by_keyboard(project, steward, page):
    project.define(overrides="overrides.yaml").feed("a", 1, *(f"V{n},O{n // 2},1" for n in range(6)))
    project.run(1)
    page.goto(f"{steward.url}/specs/cars/latest/review")
    page.keyboard.press("1")
    page.keyboard.type("one car")
    page.keyboard.press("Tab")
    page.keyboard.type("a steward\n")
    expect(page.locator(".decided")).to_have_count(1)
    for key, decided in [("2", 2), ("u", 1), ("1", 2)]:
        page.keyboard.type(key if key == "u" else f"{key}\n")
        expect(page.locator(".decided")).to_have_count(decided)
    assert [(one.action, one.reason, one.author) for one in project.spec.all_overrides] == [
        ("link", "one car", "a steward")
    ] * 2


def test_data_stays_text_and_nothing_is_fetched_from_elsewhere_or_too_wide_for_a_phone(project, steward, page):
    rows = [{"vin": vin, "von": HOSTILE, "note": HOSTILE} for vin in (HOSTILE, "V2")]
    project.define(overrides="overrides.yaml").feed_records("a", 1, rows, ["vin", "von", "note"])
    project.feed_records("a", 2, [row | {"note": f"'{HOSTILE}"} for row in rows], ["vin", "von", "note"])
    project.run(1, 2)
    steward.decide(entity=project.ids(2)["V2"], set={"note": HOSTILE}, reason=HOSTILE, author=HOSTILE)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("days", "latest", "latest/review", "latest/review/0", "latest/decisions", "latest/search?q=onerror"):
        page.goto(f"{steward.url}/specs/cars/{path}")
        assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 390], path
    page.fill("#find", "v2")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text(HOSTILE)
    page.get_by_label("Set note").click()
    expect(page.locator("[name=value]")).to_have_value(f"'{HOSTILE}")
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 390]
    assert ([url for url in requests if not url.startswith(steward.url)], messages) == ([], [])
