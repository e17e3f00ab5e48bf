"""Write a small store of people, and what its tables held, as a fixture.

It has decisions from the console, an erasure, a key that moved and a pruned day.
Run it with the commit that released the format installed: python make_format2.py format2.zip
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from make_format1 import command, tables_of

import merge_pipeline
from merge_pipeline_tests.steward import at_the_console

SPEC = """\
name: people
start_date: 2026-03-01
end_date: 2026-03-09
fields: {updated: timestamp}
sources:
  - {name: crm, path: "crm/{date}.csv", mode: changes, id: cid, modified_at: updated, deleted_when: gone}
  - {name: shop, path: "shop/{date}.csv", id: account}
  - {name: mail, path: "mail/{date}.csv"}
overrides: overrides.yaml
merge:
  match_on: [[email], [phone]]
  options: [audit_preferred]
"""
CRM = "cid,email,phone,name,city,consent,updated,gone"
SHOP = ["account,email,phone,name,city", "S1,ann@example.org,,Ann Alder,Oslo", "S2,bob@example.net,,Bob Birch,Bonn"]
SHOP += ["S3,cy@example.org,,Someone Else,Kiel", "S4,eve@example.org,,Eve Elm,Graz"]
MAIL = ["email,list,name,city", "ann@example.org,news,,", "dee@example.org,offers,,", "eve@example.org,news,,"]
MAIL += [",paper,Fay Fir,Lund"]
FILES = {
    "crm/2026-03-01.csv": [
        CRM,
        "1,ann@example.org,5550101,Ann Alder,Oslo,yes,2026-02-01 09:00,",
        "2,bob@example.org,5550102,Bob Birch,Bonn,yes,2026-02-01 09:00,",
        "3,cy@example.org,5550103,Cy Cedar,Cork,no,2026-02-01 09:00,",
        "4,dee@example.org,5550104,Dee Dogwood,Derry,yes,2026-02-01 09:00,",
        "5,eve@example.org,5550105,Eve Elm,Graz,yes,2026-02-01 09:00,",
        "6,fay@example.org,5550106,Fay Fir,Lund,yes,2026-02-01 09:00,",
        "7,gus@example.org,5550107,Gus Gum,Gent,yes,2026-02-01 09:00,",
        "8,hal@example.org,5550107,Hal Gum,Gent,no,2026-02-01 09:00,",
        "9,ida@example.org,5550109,Ida Ivy,Riga,yes,2026-02-01 09:00,",
    ],
    "shop/2026-03-01.csv": SHOP,
    "mail/2026-03-01.csv": MAIL,
    # Dee changes her email. The list does not hear of it, and this release left her id with the list's row.
    "crm/2026-03-02.csv": [CRM, "4,dee@example.net,5550104,Dee Dogwood,Derry,yes,2026-03-02 09:00,"],
    "crm/2026-03-03.csv": [CRM, "9,,,,,,2026-03-03 09:00,true"],
    "shop/2026-03-03.csv": SHOP,
    # Ann's phone moves to Jo.
    "crm/2026-03-04.csv": [
        CRM,
        "1,ann@example.org,5550111,Ann Alder,Oslo,yes,2026-03-04 09:00,",
        "10,jo@example.org,5550101,Jo Juniper,Pisa,yes,2026-03-04 09:00,",
    ],
    "mail/2026-03-05.csv": MAIL,
}


def decide(steward, spec):
    golden = merge_pipeline.read_table(spec, date="2026-03-03").fillna("")
    ids = {(row.name, row.email): row.golden_id for row in golden.itertuples()}
    day = {"day": "2026-03-03"}
    steward.decide(entity=ids["Ann Alder", "ann@example.org"], set={"consent": "no"}, **day)
    steward.decide(entity=ids["Bob Birch", "bob@example.org"], same_as=ids["Bob Birch", "bob@example.net"], **day)
    steward.decide(entity=ids["Fay Fir", "fay@example.org"], same_as=ids["Fay Fir", ""], **day)
    steward.decide(entity=ids["Cy Cedar", "cy@example.org"], take_out=1, **day)
    [conflict] = steward.get("/review", kind="conflict", **day)["items"]
    steward.choose(conflict, "Different", **day)
    steward.decide(entity=ids["Gus Gum", "gus@example.org"], different_from=ids["Hal Gum", "hal@example.org"], **day)


def main(output):
    folder = Path(tempfile.mkdtemp())
    for name, lines in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("\n".join([*lines, ""]))
    (spec := folder / "people.yaml").write_text(SPEC)
    (folder / "overrides.yaml").write_text("")
    command("run", spec, "--date", "2026-03-01", "--to", "2026-03-03")
    first_ids = merge_pipeline.read_table(spec, date="2026-03-01").query("email != 'eve@example.org'")["golden_id"]
    with at_the_console(spec, None, "people") as steward:
        decide(steward, spec)
    command("run", spec, "--date", "2026-03-03", "--to", "2026-03-05")
    command("erase", spec, "email=eve@example.org", "--yes")
    command("prune", spec, "--before", "2026-03-03", "--spare-hours", "0", "--yes")
    expected = {
        "tables": tables_of(spec),
        "resolved": {golden_id: merge_pipeline.resolve_id(spec, golden_id) for golden_id in first_ids},
    }
    (folder / "expected.json").write_text(
        json.dumps(expected, default=lambda value: getattr(value, "tolist", value.__str__)())
    )
    for gone in ("crm", "shop", "mail", "merge-store/.dagster"):
        shutil.rmtree(folder / gone)
    shutil.make_archive(output.removesuffix(".zip"), "zip", folder)


if __name__ == "__main__":
    main(sys.argv[1])
