"""Made-up people whose truth is known, and a steward who knows it. It shares no logic with the product.

They change their emails and phones, and the old ones go to others. They are deleted, and return. Three feeds describe
them, and every row says whom it is really about.

- `crm` is a feed of changes with ids. It is the first to know everyone, and replays old versions.
- `shop` is a full feed with ids. It hears of a change days late, or before the CRM does.
- `mail` is a full feed without ids. It hears late or never.

The files must tell people apart, so an address or a phone goes to its next holder only once the CRM has seen its last
holder give it up. The address of someone who was deleted never does, since that is how a contact is entered again.
Nobody opens an account under an address that the CRM has yet to hear of: that looks just like another customer.
And nobody is deleted while the shop has her address on another's account, which would be all that was left of her.
"""

import itertools
from dataclasses import dataclass, field

from merge_pipeline_tests.project import date

FIELDS = {
    "crm": ["cid", "email", "phone", "person", "city", "consent", "updated", "gone"],
    "shop": ["account", "email", "phone", "person", "spent"],
    "mail": ["email", "list", "subscriber"],
}


@dataclass
class Person:
    name: str
    cid: int
    email: str
    phone: str | None
    city: str = "Oslo"
    is_deleted: bool = False
    in_shop: tuple = ()  # the email and the phone that the shop sent last
    heard: dict = field(default_factory=dict)  # by source: the email and the phone that it has
    in_crm: dict | None = None  # the last version that the CRM sent


class People:
    def __init__(self, rng, days, are_deleted=True):
        self._are_deleted = are_deleted
        self.rng, self.days, self.people, self.files = rng, list(range(1, days + 1)), [], {}
        self._numbers, self._old_versions = itertools.count(1), []
        self.in_crm_on = {}  # by day, those who are not deleted
        self._free = {"email": [], "phone": []}
        for day in self.days:
            self._live_a_day(day)
            self._write_crm(day)
            self.in_crm_on[day] = {person.name for person in self.people if not person.is_deleted}
            self._write_full_feeds(day)

    def define(self, project, types=None, **more):
        sources = {
            "crm": {"mode": "changes", "id": "cid", "modified_at": "updated", "deleted_when": "gone"},
            "shop": {"id": "account", "forget_after": self.rng.choice([None, 0])},
            "mail": {"forget_after": self.rng.choice([None, 0, 2])},
        }
        merge = {"match_on": [["email"], ["phone"]]}
        fields = {"updated": "integer"} | (types or {})
        project.define(sources, merge, fields=fields, end_date=str(date(self.days[-1])), **more)

    def send(self, project, source, day):
        project.feed_records(source, day, self.files[source, day], FIELDS[source])

    def members(self, project, day):
        """Each member's golden id, its source, and its row as it was sent."""
        for member in project.table(day, "clusters"):
            sent_on = int(member["file"].removesuffix(".csv")[-2:])
            yield member["golden_id"], member["source"], self.files[member["source"], sent_on][member["row"] - 1]

    def _more_cells(self, source, person):
        """What else the source says of her. A world that is built on this one adds its columns here."""
        return {}

    def _new(self, kind):
        is_used = self._free[kind] and self.rng.random() < 0.7
        form = "p{}@example.org" if kind == "email" else "+1202555{:04}"
        return self._free[kind].pop(0) if is_used else form.format(next(self._numbers))

    def _live_a_day(self, day):
        rng = self.rng
        for person in self.people:
            event = rng.choice(["none", "none", "none", "email", "email", "phone", "city", "deletion"])
            is_up_to_date = person.heard["crm"] == (person.email, person.phone)
            lagging = [one for one in self.people if one is not person and person.email in one.in_shop]
            if event == "deletion" and self._are_deleted and is_up_to_date and not lagging:
                person.is_deleted = not person.is_deleted
                if not person.is_deleted and rng.random() < 0.4:
                    person.cid = next(self._numbers)
            elif event in ("email", "phone") and is_up_to_date and not person.is_deleted:
                setattr(person, event, self._new(event))
            elif event == "city":
                person.city = rng.choice(["Oslo", "Bonn", "Graz"])
        for _ in range(rng.randint(0, 2) if self.people else 6):
            phone = self._new("phone") if rng.random() < 0.7 else None
            self.people.append(Person(f"person{len(self.people)}", next(self._numbers), self._new("email"), phone))

    def _write_crm(self, day):
        rows = []
        for person in self.people:
            had = person.heard.get("crm")
            now = (person.email, person.phone)
            is_new_entry = not person.in_crm or person.in_crm.get("gone")
            if is_new_entry or self.rng.random() < 0.7:
                person.heard["crm"] = now
                for kind, old, new in zip(self._free, had or now, now, strict=True):
                    self._free[kind] += [old] if old and old != new else []
            row = {"cid": person.cid, "gone": "true"}
            if not person.is_deleted:
                email, phone = person.heard["crm"]
                row = {"cid": person.cid, "email": email, "phone": phone, "person": person.name, "city": person.city}
                row |= {"consent": "yes"} | self._more_cells("crm", person)
            if row != person.in_crm:
                person.in_crm = row
                is_dated = not person.is_deleted or self.rng.random() < 0.5
                rows.append(row | {"updated": next(self._numbers) if is_dated else None})
        replays = self.rng.sample(self._old_versions, min(len(self._old_versions), 2))
        self._old_versions += [row for row in rows if row["updated"]]
        self.files["crm", day] = self.rng.sample(rows + replays, len(rows + replays))

    def _write_full_feeds(self, day):
        rng = self.rng
        for person in self.people:
            is_known_to_the_crm = person.heard["crm"] == (person.email, person.phone)
            if rng.random() < 0.45 and (person.in_shop or is_known_to_the_crm):
                person.heard["shop"] = (person.email, person.phone)
            if rng.random() < (0.25 if "mail" in person.heard else 0.5):
                person.heard["mail"] = person.heard["crm"]
        shop = [
            {"account": f"S{one.name}", "email": one.heard["shop"][0], "phone": one.heard["shop"][1]}
            | {"person": one.name, "spent": day}
            | self._more_cells("shop", one)
            for one in self.people
            if "shop" in one.heard
        ]
        mail = {one.heard["mail"][0]: one for one in self.people if "mail" in one.heard}
        mail = [
            {"email": email, "list": "news", "subscriber": one.name} | self._more_cells("mail", one)
            for email, one in mail.items()
        ]
        for source, rows in (("shop", shop), ("mail", mail)):
            if rows and rng.random() < 0.85:
                self.files[source, day] = rng.sample(rows, len(rows))
        for person in self.people:
            if ("shop", day) in self.files:
                person.in_shop = person.heard.get("shop", ())
