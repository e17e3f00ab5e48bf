"""Made-up firms whose truth is known, and the people who work for them. It shares no logic with the product.

A firm is a list of records, each with an id in one of two feeds. Firms take each other over, spin records off, change
their parents, close and open again. A steward links them, takes records out, and sets parents and employers.

- `crm` is a feed of changes. Its cells name a firm by its id in `crm`.
- `billing` is a full feed that misses days and rows, which are then carried. Its cells name a firm by its tax number.

The people are those of `people.py`. Their `crm` names an employer by its id in the firms' `crm`, their `shop` by its id
in `billing`, and their `mail` by its tax number. A cell can name a firm days before the firms' feeds know it.

The files must tell firms apart, so all the records of a firm are sent on a day when something happens to it. At most
one thing does in a day, and a firm that the steward has linked or parted stays as it is until that decision ends.
"""

import itertools
from dataclasses import dataclass, replace

from merge_pipeline_tests.people import FIELDS, People
from merge_pipeline_tests.project import date

FIRM_FIELDS = ["id", "tax", "size", "parent", "closed"]
EVENTS = ["none", "none", "parent", "takeover", "spin-off", "link", "take out", "closing"]


@dataclass
class Record:
    source: str
    id: str
    tax: str
    size: int  # No two have the same. Of the parents that a firm's records name, that of the largest counts.
    parent: str | None = None

    def goes_by(self, name):
        """Ids and tax numbers start with different letters, so a name says what kind it is."""
        return name in (self.id, self.tax)

    @property
    def selector(self):
        return {"source": self.source, "id": self.id}


def ids_of(firm):
    return frozenset(record.id for record in firm)


class Firms:
    def __init__(self, rng, days):
        self.rng, self.days, self.files = rng, list(range(1, days + 1)), {}
        self.on = {}  # by day: the firms that the feeds know, each as a list of its records as they were then
        self.overrides = []  # the steward's links and take-outs
        self.erased_names = set()
        self._numbers, self._open = itertools.count(1), []
        # Nothing happens to the steady firm, so there is always one that can be erased whole.
        self._steady, *others = (self._new_firm() for _ in range(16))
        self._records = [record for firm in (self._steady, *others) for record in firm]
        # The firms that the feeds do not have for now, each with the day when they will. That day may never come.
        self._away = [(1, firm) for firm in (self._steady, *others[:11])]
        self._away += [(rng.randint(2, days + 1), firm) for firm in others[11:]]
        self._decided = []  # a decision's last day, the firms that it made, and those that they were made of
        for record in self._records:
            self._choose_parent(record)
        for day in self.days:
            self._write_feeds(day, *self._live_a_day(day))
            self.on[day] = [[replace(record) for record in firm] for firm in self._open]

    def define(self, member, **more):
        sources = {
            "crm": {"mode": "changes", "id": "id", "deleted_when": "closed"},
            "billing": {"id": "id", "deleted_when": "closed", "references": {"parent": {"by": "tax"}}},
        }
        merge = {"match_on": [["tax"]], "column_selection": {"parent": [{"other_column_max": "size"}]}}
        member.define(sources, merge, fields={"size": "integer", "parent": {"refers_to": "firms.yaml"}}, **more)

    def send(self, member, source, day):
        member.feed_records(f"firms/{source}", day, self.files[source, day], FIRM_FIELDS)

    def named(self, name, day):
        """The firms that go by this id or tax number on the day."""
        return [firm for firm in self.on[day] if any(record.goes_by(name) for record in firm)]

    def keeping_to_themselves(self, day):
        """The day's firms whose records are never, on any day, in a firm with others."""
        groups = [ids_of(firm) for firms in self.on.values() for firm in firms]
        return [
            firm
            for firm in self.on[day]
            if all(group <= ids_of(firm) or group.isdisjoint(ids_of(firm)) for group in groups)
        ]

    def erase(self, firm, today):
        """It is gone from every day. The names that it has had so far are known to be its own."""
        erased = ids_of(firm)
        for day, firms in self.on.items():
            records = [record for one in firms for record in one if record.id in erased and day <= today]
            self.erased_names |= {name for record in records for name in (record.id, record.tax)}
            self.on[day] = [one for one in firms if erased.isdisjoint(ids_of(one))]

    def _new_tax(self):
        return f"T{next(self._numbers):03}"

    def _new_firm(self):
        tax, firm = self._new_tax(), []
        for source in self.rng.choice([["crm"], ["billing"], *[["crm", "billing"]] * 3, ["crm", "crm", "billing"]]):
            number = next(self._numbers)
            firm.append(Record(source, f"{source[0].upper()}{number:03}", tax, size=number))
        return firm

    def _choose_parent(self, record):
        """It may be the record's own firm, or close a circle."""
        other = self.rng.choice(self._records)
        name = other.tax if record.source == "billing" else other.id if other.source == "crm" else None
        record.parent = name if self.rng.random() < 0.7 else None

    def _live_a_day(self, day):
        """Gives the records to which something happened, and those of them that closed."""
        touched, closed = [], []
        for last_day, made, made_of in self._decided:
            if last_day == day - 1:
                self._replace(made, made_of)
                touched += made_of
        decided = [firm for last_day, made, _ in self._decided if last_day >= day for firm in made]
        free = [firm for firm in self._open if firm not in (*touched, *decided, self._steady)]
        self.rng.shuffle(free)
        while free:
            firm, event = free.pop(), self.rng.choice(EVENTS)
            if event == "parent":
                self._choose_parent(self.rng.choice(firm))
                touched.append(firm)
            elif event == "takeover" and free:
                touched += self._take_over(firm, free.pop())
            elif event == "spin-off" and len(firm) > 1:
                touched += self._spin_off(firm)
            elif event == "link" and free:
                self._link(day, firm, free.pop())
            elif event == "take out" and len(firm) > 1:
                self._take_out(day, firm)
            elif event == "closing":
                self._replace([firm], [])
                self._away.append((day + self.rng.randint(1, 4), firm))
                closed += firm
        opened = [firm for first_day, firm in self._away if first_day == day]
        self._open += opened
        return [record for firm in touched + opened for record in firm], closed

    def _replace(self, old, new):
        self._open = [firm for firm in self._open if firm not in old] + new
        return new

    def _take_over(self, firm, other):
        for record in other:
            record.tax = firm[0].tax
        return self._replace([firm, other], [firm + other])

    def _spin_off(self, firm):
        records, count, tax = self.rng.sample(firm, len(firm)), self.rng.randrange(1, len(firm)), self._new_tax()
        for record in records[:count]:
            record.tax = tax
        return self._replace([firm], [records[:count], records[count:]])

    def _link(self, day, firm, other):
        link = [self.rng.choice(one).selector for one in (firm, other)]
        self._decide(day, {"link": link}, [firm, other], [firm + other])

    def _take_out(self, day, firm):
        """The record keeps its tax number, which then names two firms."""
        record, *others = self.rng.sample(firm, len(firm))
        self._decide(day, {"take_out": record.selector}, [firm], [[record], others])

    def _decide(self, day, override, old, new):
        last_day = day + self.rng.randint(0, 2)
        self.overrides.append(override | {"from": str(date(day)), "until": str(date(last_day))})
        self._decided.append((last_day, self._replace(old, new), old))

    def _write_feeds(self, day, touched, closed):
        repeated = [record for firm in self._open for record in firm if record not in touched]
        repeated = [record for record in repeated if record.source == "billing" and self.rng.random() < 0.6]
        for source in ("crm", "billing"):
            has_news = any(record.source == source for record in touched + closed)
            rows = [vars(record) | {"closed": record in closed} for record in touched + closed + repeated]
            rows = [row for row in rows if row["source"] == source]
            if has_news or (rows and self.rng.random() < 0.5):
                self.files[source, day] = self.rng.sample(rows, len(rows))


class Employees(People):
    """People who change employer. Each of their feeds hears of that in its own time."""

    def __init__(self, rng, firms):
        self.firms = firms
        self._jobs = {}  # by person: what each source calls her employer
        self._cells = {}  # by person and source: what the source has heard
        super().__init__(rng, len(firms.days))

    def define(self, member, **more):
        sources = {
            "crm": {"mode": "changes", "id": "cid", "modified_at": "updated", "deleted_when": "gone"},
            "shop": {"id": "account", "references": {"employer": {"source": "billing"}}},
            "mail": {"references": {"employer": {"by": "tax"}}},
        }
        fields = {"updated": "integer", "employer": {"refers_to": "firms.yaml"}}
        member.define(sources, {"match_on": [["email"], ["phone"]]}, fields=fields, **more)

    def send(self, member, source, day):
        member.feed_records(f"people/{source}", day, self.files[source, day], [*FIELDS[source], "employer"])

    def _live_a_day(self, day):
        super()._live_a_day(day)
        for person in self.people:
            if person.name not in self._jobs or self.rng.random() < 0.2:
                self._jobs[person.name] = self._new_job(day)

    def _new_job(self, day):
        """It is with a firm of today, or with one of another day, which may be gone or still to come."""
        firm = self.rng.choice(self.firms.on[self.rng.choice([day, self.rng.choice(self.days)])])
        ids = {record.source: record.id for record in self.rng.sample(firm, len(firm))}
        return {"crm": ids.get("crm"), "shop": ids.get("billing"), "mail": self.rng.choice(firm).tax}

    def _more_cells(self, source, person):
        if (person.name, source) not in self._cells or self.rng.random() < 0.6:
            self._cells[person.name, source] = self._jobs[person.name][source]
        return {"employer": self._cells[person.name, source]}
