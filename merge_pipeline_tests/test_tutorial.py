"""The tutorial, followed as it is printed, with the real daemon and a real browser."""

import contextlib
import csv
import os
import re
import shlex
from pathlib import Path

from playwright.sync_api import expect

from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import cli
from merge_pipeline_tests.server import eventually, serving

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def test_the_tutorial(project, page, monkeypatch):
    project.spec_file.unlink()
    monkeypatch.chdir(project.folder)
    with contextlib.ExitStack() as running:
        for kind, name, text in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", TUTORIAL, re.DOTALL):
            if kind != "console":
                before = Path(name[1:]).read_text() if name.startswith("+") else ""
                project.write(name.lstrip("+"), before + text)
            for command, shown in re.findall(r"^\$ merge-pipeline (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                if command.startswith("ui "):
                    assert_table_is_as_shown()
                    review(page, running.enter_context(serving(*command.split()[1:])))
                else:
                    result = cli(*(one for word in shlex.split(command) for one in sorted(Path().glob(word)) or [word]))
                    assert (result.exit_code, shown.strip() in result.output) == (0, True), result.output
    assert "5 rows" in shown


def assert_table_is_as_shown():
    fields, _, *rows = ([cell.strip() for cell in row.split("|")] for row in re.findall(r"(?m)^\|(.*)\|$", TUTORIAL))
    with open("customers.csv", encoding="utf-8-sig") as file:
        assert [[row[field] for field in fields] for row in csv.DictReader(file)] == rows


def review(page, server):
    query = '{assetNodeOrError(assetKey: {path: ["customers", "golden"]}) {... on AssetNode {'
    query += "assetMaterializations(limit: 1) {partition metadataEntries {label ... on UrlMetadataEntry {url}}}}}}"

    def link_to_the_second_day():
        [latest] = server.ask(query)["assetMaterializations"]
        links = (entry["url"] for entry in latest["metadataEntries"] if entry["label"] == "console")
        return latest["partition"] == "2026-03-02" and next(links)

    link = eventually(link_to_the_second_day)
    if os.environ.get("TUTORIAL_PICTURES"):
        page.goto(f"{server.url}/locations/merge_pipeline/asset-groups/customers")
        page.get_by_role("button", name="Skip").click()
        page.wait_for_timeout(10_000)
        take_picture(page, "dagster")
    page.goto(link)
    take_picture(page, "overview")
    page.fill("#find", "birch")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text("1290.50")
    take_picture(page, "entity")

    page.get_by_role("link", name="Review").click()
    page.get_by_label("The day before").click()
    expect(page.locator("#day summary")).to_have_text("2026-03-01")
    take_picture(page, "review")
    for number, choice in enumerate(
        ["support row 3 belongs to dan@example.com", "crm row 3 and crm row 4 are different"]
    ):
        assert f"**{choice}**" in TUTORIAL
        page.get_by_role("button", name=choice).click()
        page.fill("[name=reason]", "I rang them")
        page.fill("[name=author]", "a steward")
        page.keyboard.press("Enter")
        expect(page.locator(".decided")).to_have_count(number + 1)
    page.get_by_text("Preview and rebuild").click()
    page.click("[data-preview]")
    expect(page.locator("#previewed")).to_contain_text("6 golden rows would be 5", timeout=30_000)
    page.get_by_text("Rebuild 2 days").click()
    expect(page.locator("#progress")).to_contain_text("Rebuilding")
    expect(page.locator(".pill.good")).to_have_text(["applied"] * 2, timeout=90_000)
    expect(page.get_by_role("link", name="Review")).to_have_text("Review 0")


def take_picture(page, name):
    if os.environ.get("TUTORIAL_PICTURES"):
        page.screenshot(path=ROOT / "docs" / "pictures" / f"{name}.png")
