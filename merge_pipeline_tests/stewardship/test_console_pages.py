"""The console, in a real browser."""

from playwright.sync_api import expect

from benchmarks.people import FIELDS, make_people
from merge_pipeline_tests.helpers import HOSTILE, records


def conflicts(project, count):
    project.feed("a", 1, *(f"V{n},O{n // 2},1" for n in range(2 * count)))
    project.run(1)


def test_work_the_queue_by_keyboard(project, steward, page):
    conflicts(project, 3)
    page.goto(f"{steward.url}/specs/cars/latest/review")
    page.keyboard.press("s")
    page.keyboard.type("one car")
    page.keyboard.press("Tab")
    page.keyboard.type("a steward\n")
    expect(page.locator(".decided")).to_have_count(1)
    for keys, decided in [("dtwo cars\n", 2), ("u", 1), ("s\n", 2)]:
        page.keyboard.type(keys)
        expect(page.locator(".worked")).to_have_text(f"{decided} decided, {3 - decided} to go")
        expect(page.locator("#pending")).to_contain_text(f"{decided} pending")
    assert [(one.action, one.reason, one.author) for one in project.spec.all_overrides] == [
        ("link", "one car", "a steward")
    ] * 2
    page.reload()
    expect(page.locator(".item")).to_have_count(1)


def test_anothers_decision_is_undone_only_after_a_question(project, steward, page):
    conflicts(project, 1)
    steward.decide(item=0, choice="same", author="a colleague")
    page.goto(f"{steward.url}/specs/cars/latest/review?decided=1")
    expect(page.locator(".decided")).to_contain_text("Same: I asked (a colleague)")
    questions = []
    for is_sure in (False, True):
        page.once(
            "dialog",
            lambda asked, is_sure=is_sure: [
                questions.append(asked.message),
                (asked.accept if is_sure else asked.dismiss)(),
            ],
        )
        assert len(project.spec.all_overrides) == 1
        page.get_by_role("button", name="Undo").click()
    expect(page.locator(".empty")).to_be_visible()
    assert (["a colleague's" in one for one in questions], project.spec.all_overrides) == ([True, True], ())


def test_setting_a_masked_value_cannot_wipe_it_by_a_slip(project, steward, page):
    project.define(fields={"note": {"private": True}}).feed("a", 1, "V1,O1,hush", header="vin,von,note")
    project.run(1)
    page.goto(f"{steward.url}/specs/cars/latest/search?q=V1")
    page.get_by_label("Set Note").click()
    page.fill("[name=reason]", "I asked")
    page.fill("[name=author]", "a steward")
    page.keyboard.press("Enter")
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two\n")
    expect(page.locator(".golden .pending")).to_have_count(1)
    page.get_by_label("Set Note").click()
    expect(page.locator("[name=reason]")).to_have_value("")
    page.get_by_label("Clear it").check()
    page.fill("[name=reason]", "It is wrong")
    page.keyboard.press("Enter")
    expect(page.locator(".golden", has_text="pending")).to_contain_text("(empty)")
    assert [one.set for one in project.spec.all_overrides] == [{"note": "one\ntwo"}, {"note": None}]


def test_the_day_picker_agrees_with_the_page_after_back(project, steward, page):
    project.feed("a", 1, "V1,O1,1")
    project.feed("a", 2, "V1,O1,1", "V2,O2,2")
    project.run(1, 2)
    page.goto(f"{steward.url}/specs/cars/latest/search?q=V2")
    page.click("#day summary")
    page.keyboard.press("ArrowDown")
    page.locator("#day").get_by_text("2026-03-01").click()
    expect(page.locator("h1")).to_have_text("This entity is not there on 2026-03-01")
    page.go_back()
    expect(page.locator("h1, #day summary")).to_have_text(["2026-03-02", "V2"])


def test_the_progress_of_a_rebuild_outlasts_a_network_cut(project, steward, page):
    conflicts(project, 1)
    steward.decide(item=0, choice="same")
    page.goto(f"{steward.url}/specs/cars/days")
    page.get_by_text("Rebuild 1 day").click()
    expect(page.locator("#progress")).to_contain_text("Rebuilding")
    page.route("**/rebuild", lambda route: route.abort())
    expect(page.locator("#progress")).to_contain_text("Trying again")
    page.unroute("**/rebuild")
    expect(page.locator("#summary")).to_contain_text("1 current", timeout=90_000)


def test_teach_a_tier_by_keyboard_and_save_its_model(project, steward, page):
    people = records(make_people(300).rename(columns={"unique_id": "n"}).astype({"n": str}))
    project.define({"a": {"id": "n"}}, {"match_on": [{"similar": FIELDS}]}).feed_records("a", 1, people, ["n", *FIELDS])
    spec = project.spec_file.read_bytes()
    project.run(1)
    page.goto(f"{steward.url}/specs/cars/latest/teach")
    for key, answers in [("s", "1 same, 0 different"), ("d", "1 same, 1 different"), ("u", "1 same, 0 different")]:
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("#answers")).to_contain_text(answers)
    page.get_by_text("Show what it would change").click()
    expect(page.locator("#previewed")).to_contain_text("golden rows", timeout=60_000)
    assert not project.spec.frozen_models
    page.click("#save-model")
    expect(page.locator("#saved")).to_contain_text("cars_model.yaml")
    assert (list(project.spec.frozen_models), project.spec_file.read_bytes()) == ([0], spec)
    assert [one["event"] for one in steward.ask("GET", "/log")["log"]] == ["taught", "undone", "decided", "decided"]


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
    of_the_day = ("", "/review", "/review/0", "/decisions", "/search?q=onerror")
    for path in ("days", "log", *(f"latest{path}" for path in of_the_day)):
        page.goto(f"{steward.url}/specs/cars/{path}")
        assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 390], path
    page.fill("#find", "v2")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text(HOSTILE)
    page.get_by_label("Set Note").click()
    expect(page.locator("[name=value]")).to_have_value(f"'{HOSTILE}")
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 390]
    assert ([url for url in requests if not url.startswith(steward.url)], messages) == ([], [])
