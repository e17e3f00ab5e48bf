from merge_pipeline.spec import load_spec
from merge_pipeline_tests.helpers import DATA, ROOT, needs_data
from merge_pipeline_tests.project import cli


def first_spec(tmp_path, *files):
    assert cli("init", *files, "-o", tmp_path / "cars.yaml").stderr == ""
    return load_spec(tmp_path / "cars.yaml")


def test_a_first_spec_for_the_sample_feeds_runs(tmp_path):
    spec = first_spec(tmp_path, *sorted(ROOT.glob("specs/vehicles/*/*-05.csv")))
    assert [tier.fields for tier in spec.merge.match_on] == [("vin",), ("von",)]
    assert spec.source("orders").columns == {"von": "Order Number"}
    assert [spec.field(name).type for name in ("vin", "von", "price", "build_date")] == ["vin", None, "decimal", "date"]
    assert "25 golden rows" in cli("run", tmp_path / "cars.yaml", "--date", "2026-03-02").stdout
    assert "exists already" in cli("init", *ROOT.glob("specs/vehicles/*/*-05.csv"), "-o", tmp_path / "cars.yaml").stderr


def test_awkward_headers_and_an_ambiguous_column(project):
    file = project.write("My list #1.csv", 'No: id,Null,when,First Seen\nA1,x,03/04/2026,y\nA2,"a: b",04/05/2026,z\n')
    spec = first_spec(project.folder, file)
    assert "# when: {type: date} # '03/04/2026' can be read in two ways" in (project.folder / "cars.yaml").read_text()
    assert spec.merge.match_fields == ("no_id",)
    assert "2 golden rows" in cli("run", project.folder / "cars.yaml").stdout


@needs_data
def test_keys_are_found_under_other_names_and_padding(tmp_path):
    spec = first_spec(tmp_path, *sorted(DATA.glob("sp500/*/*.csv")))
    assert (spec.merge.match_fields, spec.field("cik").type) == (("symbol", "cik"), "integer")
    assert spec.source("sec").columns == {"symbol": "Ticker"}
