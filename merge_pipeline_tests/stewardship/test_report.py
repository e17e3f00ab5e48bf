"""The report, in a real browser."""

from merge_pipeline_tests.helpers import HOSTILE


def test_search_for_an_item(project, page):
    rows = [
        {"vin": vin, "von": von, "note": HOSTILE}
        for vin, von in [("V1", "O1"), ("V2", "O1"), (HOSTILE, "007"), ("a\nb", "007")]
    ]
    project.feed_records("a", 1, rows, ["vin", "von", "note"])
    project.run(1, 2)
    assert project.cli("report", "-o", project.folder / "report.html").exit_code == 0
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto((project.folder / "report.html").as_uri())

    assert page.locator("h2").count() == 7
    assert page.locator("article:visible").count() == 2
    page.fill("#search", "007")
    assert page.locator("article:visible").count() == 1
    assert HOSTILE in page.locator("article:visible td").all_text_contents()
    assert (page.title(), page.locator("img").count(), len(requests), errors) == ("cars, 2026-03-02", 0, 1, [])


def test_a_large_day_is_sampled_and_says_so(project):
    project.feed("a", 1, *(f"V{n},O{n // 2}x,1" for n in range(50_000)))
    project.run(1)
    project.cli("report", "-o", project.folder / "report.html")
    text = (project.folder / "report.html").read_text()
    assert len(text) < 500_000
    assert "from a sample of 16,667 entities" in text
    assert "This is a sample of 200" in text
