"""Specs that refer to each other, in one folder and one store."""

import json

from merge_pipeline_tests.project import Project, cli, date

ACCOUNT_COLUMNS = "aid,tax,name,parent"
CONTACT_COLUMNS = "cid,email,name,account"


class Member(Project):
    """One of them. Its feeds lie in a folder of its own name."""

    def __init__(self, folder, name):
        self.name, self.folder = name, folder
        self.spec_file, self.store_location = folder / f"{name}.yaml", folder / "store"
        self.written = {"name": name, "start_date": "2026-03-01", "end_date": "2026-03-06"}

    def define(self, sources=None, merge=None, **more):
        """What is not given stays as it was."""
        if sources:
            self.written["sources"] = [
                {"name": name} | ({} if "golden" in own else {"path": f"{self.name}/{name}/{{date}}.csv"}) | own
                for name, own in sources.items()
            ]
        self.written |= more | ({"merge": merge} if merge else {})
        self.write(self.spec_file.name, json.dumps(self.written, indent=1))
        return self

    def feed(self, source, day, *rows, header=None):
        header = header or (ACCOUNT_COLUMNS if self.name == "accounts" else CONTACT_COLUMNS)
        return super().feed(f"{self.name}/{source}", day, *rows, header=header)

    def decide(self, *overrides):
        self.write(
            file := f"{self.name}_overrides.yaml", json.dumps([one | {"reason": "checked"} for one in overrides])
        )
        return self.define(overrides=file)

    def states(self, *days):
        """What `status` says of these days."""
        lines = {line[:10]: line[12:] for line in self.cli("status").output.splitlines()}
        return [lines[str(date(day))].split("  ")[0] for day in days]


class Family:
    """Contacts belong to accounts, and an account to its parent."""

    def __init__(self, folder):
        self.folder = folder
        self.accounts = Member(folder, "accounts").define(
            {"crm": {"id": "aid"}}, {"match_on": [["tax"]]}, fields={"parent": {"refers_to": "accounts.yaml"}}
        )
        self.contacts = Member(folder, "contacts").define(
            {"crm": {"id": "cid"}}, {"match_on": [["email"]]}, fields={"account": {"refers_to": "accounts.yaml"}}
        )

    def with_rows(self):
        self.accounts.feed("crm", 1, "A1,T-1001,Acme,", "A2,T-2002,Acme North,A1", "A3,T-3003,Birch,")
        self.contacts.feed("crm", 1, "C1,ann@x.org,Ann,A1", "C2,bob@x.org,Bob,A2", "C3,cy@x.org,Cy,A3")
        return self

    def with_totals(self):
        """A third spec, which reads the contacts' golden table."""
        self.totals = Member(self.folder, "totals").define(
            {"people": {"golden": "contacts.yaml"}},
            {"match_on": [["account"]], "column_selection": {"people_id": ["count"], "name": ["collect"]}},
            fields={"account": {"refers_to": "accounts.yaml"}},
        )
        return self

    def link(self, one, other, day=1):
        link = [{"source": "crm", "aid": one}, {"source": "crm", "aid": other}]
        self.accounts.decide({"link": link, "from": str(date(day))})

    def cli(self, command, *arguments):
        return cli(command, self.folder, *arguments, "--store", self.accounts.store_location)

    def employers(self, day):
        """By contact, the name of the account. An id that the accounts do not have is an error."""
        names = {row["golden_id"]: row["name"] for row in self.accounts.table(day)} | {None: None}
        return {row["name"]: names[row["account"]] for row in self.contacts.table(day)}
