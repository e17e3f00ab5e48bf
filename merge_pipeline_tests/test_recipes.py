"""The manual's recipes, run as they are printed."""

import re

import pytest

from merge_pipeline import read_table
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import cli

RECIPES = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")[1:]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_gives_the_table_that_it_shows(project, recipe):
    *files, (table, shown) = re.findall(r"```\w+ (\S+)\n(.*?)```", recipe, re.DOTALL)
    for name, content in files:
        project.write(name, content)
    assert cli("run", project.spec_file, "--date", "2026-03-01", "--to", "2026-03-02").exit_code == 0
    columns, *rows = (line.split() for line in shown.splitlines())
    assert sorted(read_table(project.spec_file, table)[columns].astype(str).values.tolist()) == rows
