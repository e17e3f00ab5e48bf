"""A made-up car lot whose truth is known. It shares no logic with the product or with model.py.

Cars are born, with or without a VIN. They change, gain a VIN, give up their stock number, are sold and come back, and
a free stock number is soon used again. Three feeds describe them, and every row says which car it is really about.

- `lot` is a full feed without row ids. It marks a sold car, and sometimes forgets a VIN for a day.
- `crm` is a feed of changes, with deletions, several versions in a file, and old versions that come late.
- `ads` is a full feed that knows a car by its stock number alone.
"""

import itertools
from dataclasses import dataclass, field

from merge_pipeline_tests.project import date

FIELDS = {
    "lot": ["vin", "stock", "car", "price", "status"],
    "crm": ["row_id", "vin", "stock", "car", "price", "updated", "gone"],
    "ads": ["stock", "car", "price"],
}


@dataclass
class Car:
    name: str
    vin: str | None
    stock: str | None
    price: int = 100
    is_sold: bool = False
    # The feeds that have been accepted with its present VIN and stock number.
    known_to: set = field(default_factory=set)


class World:
    def __init__(self, rng, days):
        self.rng, self.days, self.cars = rng, list(range(1, days + 1)), []
        self.free_stock = [f"S{n}" for n in range(7)]
        self.files = {}  # by source and day: the rows of the true file
        self.refused = set()  # the sources and days whose file has a bad row
        self._ticks, self._in_crm, self._old_versions, self._last_in_lot = itertools.count(1), {}, [], {}
        for day in self.days:
            self._live_a_day()
            self._write_lot(day)
            self._write_crm(day)
            self._write_ads(day)
        self.has_permanent_vins = len(self.cars) % 2 == 0  # no row here changes its VIN, so it must make no difference

    def define(self, project, **more):
        sources = {
            "lot": {"filter": {"status": {"not_in": ["sold"]}}},
            "crm": {"mode": "changes", "id": "row_id", "modified_at": "updated", "deleted_when": "gone"},
            "ads": {"forget_after": self.rng.choice([None, 0, 1])},
        }
        names = self.rng.sample(list(sources), 3)
        refusing = [{"range": {"field": "price", "min": 0}, "blocking": True}]
        project.define(
            {name: sources[name] for name in names},
            {"match_on": [["vin"], ["stock"]]},
            fields={"price": "integer", "updated": "integer", "vin": {"permanent": self.has_permanent_vins}},
            checks=dict.fromkeys(names, refusing),
            end_date=str(date(self.days[-1])),
            **more,
        )

    def send(self, project, source, day, rows=None):
        project.feed_records(source, day, self.files[source, day] if rows is None else rows, FIELDS[source])

    def accepted(self, source, day):
        return [d for d in self.days if d <= day and (source, d) in self.files and (source, d) not in self.refused]

    def live_cars(self, source, day):
        """The cars that `lot` or `crm` has, by all that it had sent and had accepted up to the day."""
        rows = [row for d in self.accepted(source, day) for row in self.files[source, d]]
        last = {row["car"]: row for row in sorted(rows, key=lambda row: row.get("updated", 0))}
        return {car for car, row in last.items() if row.get("status") != "sold" and not row.get("gone")}

    def _live_a_day(self):
        rng = self.rng
        for car in self.cars:
            event = rng.choice(["none", "none", "price", "vin", "stock", "sale"])
            # A key's next holder can be told from its last only if that one's VIN was seen with it.
            may_let_go = car.vin and "lot" in car.known_to
            if event == "price":
                car.price += 1
            elif event == "vin" and not car.vin and not car.is_sold:
                car.vin, car.known_to = f"V{car.name}", set()
            elif event == "stock" and not car.stock and not car.is_sold and self.free_stock:
                car.stock, car.known_to = self.free_stock.pop(0), set()
            elif event == "stock" and car.stock and may_let_go:
                self.free_stock.insert(0, car.stock)
                car.stock = None
            elif event == "sale":
                car.is_sold = not car.is_sold
        for _ in range(rng.randint(0, 2) if self.cars else 4):
            if self.free_stock:
                name = f"car{len(self.cars)}"
                self.cars.append(Car(name, f"V{name}" if rng.random() < 0.6 else None, self.free_stock.pop(0)))

    def _write_lot(self, day):
        if day > 1 and self.rng.random() < 0.1:
            return
        rows = [
            {"vin": car.vin, "stock": car.stock, "car": car.name, "price": car.price}
            | {"status": "sold" if car.is_sold else "here"}
            for car in self.rng.sample(self.cars, len(self.cars))
        ]
        if self._is_refused("lot", day, rows):
            return
        unchanged = [row for row in rows if self._last_in_lot.get(row["car"]) == row and row["status"] == "here"]
        self._last_in_lot = {row["car"]: dict(row) for row in rows}
        for row in unchanged:
            if row["stock"] and self.rng.random() < 0.1:
                row["vin"] = None
        for car in self.cars:
            if not car.is_sold:
                car.known_to.add("lot")

    def _write_crm(self, day):
        """It hears of a car's keys from the lot."""
        rows = []
        for car in self.cars:
            row = {"row_id": f"r{car.name}", "car": car.name, "gone": "TRUE"}
            if not car.is_sold:
                row |= {"vin": car.vin, "stock": car.stock, "price": car.price, "gone": None}
            if row != self._in_crm.get(car.name) and (car.is_sold or "lot" in car.known_to):
                self._in_crm[car.name] = row
                rows += [row | {"updated": next(self._ticks)} for _ in range(self.rng.randint(1, 2))]
        late = self.rng.sample(self._old_versions, min(len(self._old_versions), 2))
        self._old_versions += rows
        rows = rows + late
        self.rng.shuffle(rows)
        self.files["crm", day] = rows

    def _write_ads(self, day):
        cars = [car for car in self.cars if car.stock and not car.is_sold and "lot" in car.known_to]
        if self.rng.random() < 0.85:
            self._is_refused("ads", day, [{"stock": car.stock, "car": car.name, "price": car.price} for car in cars])

    def _is_refused(self, source, day, rows):
        self.files[source, day] = rows
        if day > 1 and self.rng.random() < 0.12:
            rows.append({"stock": "BAD", "car": "bad", "price": -1})
            self.refused.add((source, day))
        return (source, day) in self.refused
