import ast
import json
import re
import subprocess
import sys
import tomllib

import jsonschema
import pytest
import yaml

from merge_pipeline import SpecError
from merge_pipeline.spec import load_spec
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import cli

HEAD = "name: cars\nstart_date: 2026-03-01\nsources:\n  - name: a\n    path: a/{date}.csv\n"
MERGE = "merge:\n  match_on: [[vin]]\n"


def errors(project, text):
    with pytest.raises(SpecError) as caught:
        load_spec(project.write("spec.yaml", text))
    return [line.removeprefix(f"{project.folder}/") for line in str(caught.value).splitlines()]


def test_all_errors_come_at_once_with_line_and_suggestion(project):
    text = HEAD + (
        "    colums: {}\n"
        "  - {name: a, path: b.csv}\n"
        "timezone: America/Detroid\n"
        "fields:\n  price: {type: decimel}\n"
        "merge:\n  match_on: [[vin]]\n  match_on: [[von]]\n"
        "  column_selection:\n    trim:\n      - most_dta\n"
    )
    assert errors(project, text) == [
        "spec.yaml:6: sources[0].colums: unknown key 'colums'. Did you mean 'columns'?",
        "spec.yaml:7: sources[1].name: two sources are called 'a'. Rename one.",
        "spec.yaml:8: timezone: 'America/Detroid' is not a time zone. Did you mean 'America/Detroit'?",
        "spec.yaml:10: fields.price.type: 'decimel' is not allowed here. Did you mean 'decimal'?",
        "spec.yaml:13: 'match_on' is repeated from line 12. Keep one of them.",
        "spec.yaml:16: merge.column_selection.trim: 'most_dta' is not a column rule. Did you mean 'most_data'?",
    ]


def test_yaml_does_not_change_what_was_typed(project):
    text = HEAD + "    columns: {no: NO, code: 007}\nschedule: 06:00\nfields:\n  x: {null_values: [null, 1.10, off]}\n"
    spec = load_spec(project.write("spec.yaml", text + MERGE))
    assert spec.sources[0].columns == {"no": ("NO",), "code": ("007",)}
    assert spec.schedule.at == ("06:00",)
    assert spec.fields["x"].null_values == ("null", "1.10", "off")


def test_anchors_share_settings(project):
    text = HEAD + "fields:\n  x: &money {type: decimal}\n  y: {<<: *money, pattern: '1.*'}\n" + MERGE
    assert load_spec(project.write("spec.yaml", text)).fields["y"].type == "decimal"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a spec"),
        ("a: [1\nb: 2", "spec.yaml:2: not valid YAML"),
        ("name:\xa0cars\nstart_date: 2026-03-01\n", "spec.yaml:1: has a no-break space"),
        (HEAD + "merge:\n  match_on:\xa0[[vin]]\n", "has a no-break space"),
        (MERGE, "'start_date' is missing"),
        (HEAD, "'merge' is missing"),
        (HEAD + "merge: {match_on: []}", "is empty"),
        (HEAD + MERGE + "end_date: 2026-01-01", "is before start_date"),
        (HEAD + MERGE + "end_date: 1/2/2026", "YYYY-MM-DD"),
        (HEAD + MERGE + "publish: {url: 'postgresql://u:hunter2@h/d', table: t}", "holds a password"),
        (HEAD + MERGE + "checks: {gold: [{not_null: x}]}", "Did you mean 'golden'"),
        (HEAD + MERGE + "checks: {golden: [{not_null: x, unique: x}]}", "exactly one kind"),
        (HEAD + "engine: dask\nmerge: {match_on: [{similar: n, threshold: 0.5}]}", "needs `block_on`"),
        (HEAD + "merge: {match_on: [{similar: n, block_on: [z], threshold: 0.5}, [vin]]}", "List it after them"),
        (HEAD + "merge: {match_on: [{similar: n, block_on: [z], treshold: 0.5}]}", "Did you mean 'threshold'"),
        (HEAD + MERGE + "fields: {p: {normalize: phone, phone_region: UK}}", "not a country code"),
        (HEAD + MERGE + "schedule: 25:00", "HH:MM"),
        (HEAD + MERGE + "fields: {x: {pattern: '('}}", "RE2"),
        (HEAD.replace("{date}", "{day}") + MERGE, "Did you mean {date}"),
        (HEAD.replace("{date}", "{date:%Y%m}") + MERGE, "a year, a month and a day"),
        (HEAD.replace("name: a", "name: ../a") + MERGE, "cannot be a name"),
        (HEAD + MERGE + "  coalesce: {use_latest: [x]}\n  column_selection: {x: [max]}", "already has rules"),
        (HEAD + MERGE + "  column_selection: {x: [sum, max]}", "Put it last"),
        (HEAD + MERGE + "  column_selection: {g: {fields: [x, y], rules: [sum]}}", "comes from one member"),
        (HEAD + MERGE + "  column_selection: {x: [{source_order: [b]}]}", "there is no source 'b'"),
        (HEAD + MERGE + "  master_selection: [{column_equals: {colum: x}}]", "Did you mean 'column'?"),
        (HEAD + MERGE + "  master_selection: [sum]", "not a master rule"),
        (HEAD + MERGE + "  master_selection: [{python: nowhere:rule}]", "cannot be imported"),
        (HEAD + MERGE + "  options: [member_quick_select]", "only with member_is_preferred"),
        (HEAD + MERGE + "  options: [member_is_preferred]\n  coalesce: {use_latest: [x]}", "takes the master whole"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested over 30 deep"),
        ("a: &a [*a]", "Look at its aliases"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)), "its aliases"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_spec_says_what_to_do(project, text, message):
    assert any(message in line for line in errors(project, text))


def test_a_misspelt_field_is_found_in_the_files(project):
    project.write("spec.yaml", HEAD + MERGE + "  coalesce:\n    use_latest: [prise]\n")
    project.feed("a", 1, "V1,,5")
    expected = "spec.yaml:9: merge.coalesce.use_latest: no source has a field 'prise'. Did you mean 'price'?"
    for result in (project.cli("validate"), project.cli("run", "--date", "2026-03-01")):
        assert result.exit_code == 1
        assert expected in result.stderr


def test_the_published_schema_is_current_and_takes_the_shorthands():
    schema = json.loads((ROOT / "docs" / "spec.schema.json").read_text())
    assert json.loads(cli("schema").stdout) == schema
    for file in (file for file in (ROOT / "specs").glob("*.yaml") if not file.stem.endswith("_tests")):
        spec = json.loads(json.dumps(yaml.safe_load(file.read_text()), default=str))
        jsonschema.validate(spec, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(spec | {"merge": {"match_on": [["a"]], "master_selection": ["sum"]}}, schema)


def test_the_reference_names_every_key():
    schema = json.loads(cli("schema").stdout)
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    models = [part for model in (schema, *schema["$defs"].values()) for part in model.get("anyOf", [model])]
    assert {
        key for model in models for key in model.get("properties", ()) if not re.search(rf"`{key}`|\b{key}:", docs)
    } == set()


def imports_of(file):
    nodes = list(ast.walk(ast.parse(file.read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return names + [node.module for node in nodes if isinstance(node, ast.ImportFrom)]


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        one for name, extra in project["optional-dependencies"].items() if name in ("dask", "delta") for one in extra
    ]
    declared = {re.match(r"[\w-]+", one)[0].replace("-", "_") for one in project["dependencies"] + extras}
    imported = {name.partition(".")[0] for file in (ROOT / "merge_pipeline").rglob("*.py") for name in imports_of(file)}
    under_other_names = {"merge_pipeline", "yaml", "pydantic_core", "distributed"}
    assert imported - sys.stdlib_module_names - declared - under_other_names == set()


def test_the_commands_do_not_load_arrow_before_they_have_chosen_its_allocator():
    program = "import sys, merge_pipeline.cli; print('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_help_validate_and_merge_load_neither_dagster_nor_duckdb():
    program = f"""
import sys, pandas, merge_pipeline
from merge_pipeline.cli import main
main(["--help"], standalone_mode=False)
main(["validate", {str(ROOT / "specs/vehicles.yaml")!r}], standalone_mode=False)
merge_pipeline.merge({{"merge": {{"match_on": [["k"]]}}}}, {{"a": pandas.DataFrame({{"k": [1]}})}}).golden
print("dagster" in sys.modules or "duckdb" in sys.modules)"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "is valid" in output
    assert output.endswith("False\n")
