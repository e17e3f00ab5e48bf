"""The semantics a row at a time, written for plainness. It shares no code with the engine."""

import dataclasses
import datetime as dt
import itertools
from collections import Counter

AGGREGATES = ("sum", "mean", "count", "collect")


def values_of(row, field):
    """A row that has several values has them as a list."""
    values = row.get(field)
    return [value.lower() for value in ([] if values is None else values if isinstance(values, list) else [values])]


def key_of(rows, tier):
    """That of the first row that has it whole, or else each field's first value."""
    for row in rows:
        if all(values_of(row, field) for field in tier):
            return tuple(values_of(row, field)[0] for field in tier)
    parts = [next((value for row in rows for value in values_of(row, field)), None) for field in tier]
    return None if None in parts else tuple(parts)


def best_tier(row, tiers):
    return next((t for t, tier in enumerate(tiers) if key_of([row], tier)), None)


def in_member_order(rows):
    return sorted(rows, key=lambda row: row["last_seen"], reverse=True)


@dataclasses.dataclass
class Matcher:
    tiers: list
    fall_through: bool = True
    several: tuple = ()  # the fields that have several values
    unless: dict = dataclasses.field(default_factory=dict)  # by tier, a function of two rows
    unique: tuple = ()  # sources

    def match(self, sources):
        """The clusters, as lists of rows. Each row gets its `outcome`, and `bridge` if it is one."""
        clusters, keyless = [], []
        for rows in map(in_member_order, sources.values()):
            keyless += [[row] for row in rows if best_tier(row, self.tiers) is None]
            for t in range(len(self.tiers)):
                wave = [row for row in rows if best_tier(row, self.tiers) == t]
                clusters += self.place(self.groups(wave, t), clusters)
        for [row] in keyless:
            row["outcome"] = "keyless"
        return clusters + keyless

    def keys(self, rows, t):
        tier = self.tiers[t]
        of_members = (key for row in rows for key in itertools.product(*(values_of(row, name) for name in tier)))
        return {key_of(rows, tier), *(of_members if set(tier) & set(self.several) else ())} - {None}

    def vetoes(self, a, b, t):
        unless = self.unless.get(t, lambda a, b: False)
        return a is not b and (
            (a["source"] == b["source"] and a["source"] in self.unique) or unless(a, b) or unless(b, a)
        )

    def clash(self, one, other, t):
        higher = [(self.keys(one, h), self.keys(other, h)) for h in range(t)]
        differ = any(ours and theirs and not ours & theirs for ours, theirs in higher)
        return differ or any(self.vetoes(a, b, t) for a in one for b in other)

    def shared_keys(self, group, cluster, t):
        return set() if self.clash(group, cluster, t) else self.keys(group, t) & self.keys(cluster, t)

    def groups(self, wave, t):
        connected = []
        for row in wave:
            sharing = [group for group in connected if self.keys(group, t) & self.keys([row], t)]
            connected = [group for group in connected if group not in sharing] + [[*itertools.chain(*sharing), row]]
        groups = {}
        for number, group in enumerate(connected):
            for row in sorted(group, key=lambda row: row["order"]):
                vetoed_by = tuple(self.vetoes(row, other, t) for other in group)
                groups.setdefault((number, vetoed_by), []).append(row)
        return list(groups.values())

    def place(self, groups, clusters):
        outcome, home = {}, {}
        for t in range(len(self.tiers)):
            for g, own in home.items():
                if any(cluster is not own and self.shared_keys(groups[g], cluster, t) for cluster in clusters):
                    groups[g][0]["bridge"] = True
            found = {
                g: {(c, key) for c, cluster in enumerate(clusters) for key in self.shared_keys(group, cluster, t)}
                for g, group in enumerate(groups)
                if g not in outcome and (self.fall_through or not any(key_of(group, tier) for tier in self.tiers[:t]))
            }
            wanted_by = Counter(one for some in found.values() for one in some)
            alone = {g: {c for c, _ in some} for g, some in found.items() if all(wanted_by[one] == 1 for one in some)}
            alone = {g: candidates.pop() for g, candidates in alone.items() if len(candidates) == 1}
            outcome |= {g: "ambiguous" for g, some in found.items() if some}
            for g, c in alone.items():
                if not any(h != g and alone[h] == c and self.clash(groups[g], groups[h], t) for h in alone):
                    outcome[g], home[g] = "joined", clusters[c]
                    home[g] += groups[g]
                    home[g].sort(key=lambda row: (row["source"], best_tier(row, self.tiers), row["order"]))
        for g, group in enumerate(groups):
            for row in group:
                row["outcome"] = outcome.get(g, "founded")
        return [list(group) for g, group in enumerate(groups) if g not in home]


def score(rule, row, candidates, fields, master, is_master_rule):
    """Higher is better, and None never wins."""
    [(name, argument)] = rule.items() if isinstance(rule, dict) else [(rule, None)]
    name = name.removeprefix("other_")
    values = [row.get(field) for field in fields]
    has_value = any(value is not None for value in values)
    length = sum(len(str(value)) for value in values if value is not None)
    if name == "modal_exact" and is_master_rule:
        counts = [Counter(other[field] for other in candidates if other.get(field) is not None) for field in fields]
        return sum(count[value] == max([2, *count.values()]) for count, value in zip(counts, values, strict=True))
    if name == "modal_exact":
        return sum([other.get(field) for field in fields] == values for other in candidates) if has_value else None
    if name in ("max", "min", "column_max", "column_min"):
        value = row.get(argument or fields[0])
        return value if value is None or name.endswith("max") else -value
    if name == "column_equals":
        return row.get(argument["column"]) == argument["value"]
    if name in ("rank", "source_order"):
        value, order = (
            (row.get(argument["column"]), argument["values"]) if name == "rank" else (row["source"], argument)
        )
        return None if value is None else -order.index(value) if value in order else -len(order)
    return {
        "priority": row is candidates[0],
        "latest": row["last_seen"].toordinal(),
        "earliest": -row["last_seen"].toordinal(),
        "from_master": row is master,
        "prefer_master": row is master and has_value,
        "most_filled": sum(value is not None for value in values),
        "most_data": length,
        "least_data": -length if has_value else None,
    }[name]


def narrow(candidates, rules, fields, master=None, filtering=False):
    for rule in rules:
        scores = [score(rule, row, candidates, fields, master, master is None) for row in candidates]
        best = max((one for one in scores if one is not None), default=None)
        if filtering and isinstance(rule, dict) and "other_column_equals" in rule:
            best = True
        candidates = [row for row, one in zip(candidates, scores, strict=True) if one == best]
    return candidates


def golden(cluster, merge, fields, day):
    """Each field's value, and the rows that gave it."""
    members = sorted(cluster, key=lambda row: (row["source"], row["order"]))
    master = narrow(members, merge.get("master_selection", []), fields)[0]
    stale, record = merge.get("coalesce", {}).get("evict_stale", []), {}
    for field in fields:
        entry = entry_for(field, merge)
        group, rules = entry["fields"], entry["rules"]
        candidates = [
            row
            for row in members
            if any(row.get(one) is not None for one in group)
            or (
                any(one in row for one in group)
                and (entry.get("keep_empty") or (rules[0] == "from_master" and row is master))
            )
        ]
        candidates = [row for row in candidates if row["last_seen"] == day or not set(group) & set(stale)]
        if rules[-1] in AGGREGATES:
            rows = [row for row in narrow(candidates, rules[:-1], group, master, True) if row.get(field) is not None]
            record[field] = aggregate(rules[-1], [row[field] for row in rows]), rows
        else:
            rows = narrow(candidates, rules, group, master)[:1]
            record[field] = (rows[0].get(field) if rows else None), rows
    return record


def entry_for(field, merge):
    for name, entry in merge.get("column_selection", {}).items():
        if field in entry.get("fields", [name]):
            return {"fields": [name]} | entry
    coalesce = merge.get("coalesce", {})
    if field in coalesce.get("use_latest", []):
        return {"fields": [field], "rules": ["latest"]}
    if field in coalesce.get("evict_stale", []) or any(field in tier for tier in merge["match_on"]):
        return {"fields": [field], "rules": ["priority"]}
    default = ["from_master"] if merge.get("master_selection") else ["priority"]
    return {"fields": [field], "rules": merge.get("default_rules", default)}


def aggregate(name, values):
    if name == "count":
        return len(values)
    if not values:
        return None
    return list(dict.fromkeys(values)) if name == "collect" else sum(values) / (len(values) if name == "mean" else 1)


def alike(one, other, tiers):
    def values(row):
        keys = {field for tier in tiers for field in tier}
        return {field: value.lower() for field, value in row["values"].items() if field not in keys and value}

    return len(values(one)) >= 2 and values(one) == values(other)


def carry(old, new, tiers, day, previous, forget_after=None):
    """A source's rows after the snapshot `new` of `day`. Forgotten ones stay in the list, since they may come back."""

    def is_remembered(row, on):
        return forget_after is None or (on - row["last_seen"]).days <= forget_after

    def is_free(row, side):
        return not any(row is pair[side] for pair in pairs)

    new = [
        row | {"values": row, "place": f"{day.day}.{n}", "first_seen": day, "last_seen": day}
        for n, row in enumerate(new, 1)
    ]
    pairs = []
    for has_departed in (False, True):
        for t, tier in enumerate(tiers):
            takers = [row for row in new if is_free(row, 1) or not has_departed]
            pairs += [
                (before, after, [])
                for before in old
                if best_tier(before, tiers) == t and is_remembered(before, previous) != has_departed
                for after in takers
                if key_of([after], tier) == key_of([before], tier)
            ]
    for t, tier in enumerate(tiers):
        yesterday = day - dt.timedelta(1)
        olds = [
            row for row in old if row["last_seen"] == previous and is_remembered(row, yesterday) and is_free(row, 0)
        ]
        news = [row for row in new if is_free(row, 1)]
        for key in {key_of([row], tier) for row in olds} - {None}:
            before, after = ([row for row in side if key_of([row], tier) == key] for side in (olds, news))
            if len(before) == len(after) == 1 and alike(before[0], after[0], tiers):
                pairs.append((before[0], after[0], [field for higher in tiers[:t] for field in higher]))
    for before, after, higher in pairs:
        after["first_seen"] = min(after["first_seen"], before["first_seen"])
        after.update({field: before.get(field) for field in higher if after.get(field) is None})
    return new + [row for row in old if best_tier(row, tiers) is not None and is_free(row, 0)]
