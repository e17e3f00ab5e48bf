"""The rules for golden ids, a row at a time. It shares no code with the product, whose functions have the same names.

A `Merge` is one day's clusters. `keep_ids` gives each an id, from the publications around it.
"""

from dataclasses import dataclass, field, replace

NEVER = -1


@dataclass(frozen=True)
class Row:
    origin: int  # the same in every version of the row
    own_id: tuple | None  # its source and its `id`
    source: int  # 0 has the highest priority
    all_keys: tuple  # for each tier, a key or None
    born: int  # the day of the first snapshot that had it
    place: int  # in that snapshot
    last_seen: int
    is_sent: bool
    is_taken_out: bool
    left_on: int | None = None

    @property
    def keys(self):
        """A steward has said that the keys of a row that is taken out are not its own."""
        return [None if self.is_taken_out else key for key in self.all_keys]

    @property
    def key(self):
        return self.keys[0]

    @property
    def best_key(self):
        return next(filter(None, self.keys), None)

    @property
    def age(self):
        return self.born, self.source, self.place


@dataclass(eq=False)
class Entity:
    rows: list  # its members, in member order. A retired id has none
    id: int | None = None
    left: list = field(default_factory=list)  # the rows that it had
    former_key: object = None  # its first-tier key, while no member has one
    own_key: object = None  # a key that it shares with a row that was taken out
    is_merged: bool = False
    split_on: int = NEVER
    split_from: int | None = None
    lost_id: int | None = None  # one that it had, and that a late file has shown to be another's too

    @property
    def key(self):
        return next((row.key for row in self.rows if row.key), self.former_key)

    @property
    def key_seen(self):
        holder = next((row for row in self.rows if row.key), None)
        return holder.last_seen if holder else max(row.last_seen for row in self.rows or self.left)


@dataclass
class Merge:
    entities: list
    moves: list  # pairs of a key and a day

    @property
    def rows(self):
        return [row for entity in self.entities for row in entity.rows]

    def with_id(self, golden_id):
        return next((entity for entity in self.entities if entity.id == golden_id), None)


def lead_of(rows):
    """The oldest row of the first source that still sends one."""
    return min((row for row in rows if row.is_sent), key=lambda row: (row.source, row.age), default=None)


@dataclass(eq=False)
class Step:
    """A row of an old entity, and what has become of it."""

    then: Row
    now: Row
    part: Entity  # the new cluster that it is in


class Succession:
    def __init__(self, old, new, is_permanent):
        self.old, self.new, self.is_permanent = old, new, is_permanent
        self.part_of = {row: cluster for cluster in new.entities for row in cluster.rows}
        self.same_row = {row: now for row in old.rows if (now := self.find(row, by_id=True))}
        self.earlier_self = {now: then for then, now in self.same_row.items()}

    def find(self, then, by_id=False):
        with_origin = (now for now in self.new.rows if now.origin == then.origin)
        with_id = (now for now in self.new.rows if by_id and then.own_id and now.own_id == then.own_id)
        return next(with_origin, None) or next(with_id, None)

    def has_moved(self, key, one_day, other_day):
        days = [day for moved, day in self.old.moves + self.new.moves if moved == key]
        return any(min(one_day, other_day) < day <= max(one_day, other_day) for day in days)

    # Which rows count

    def steps(self, entity):
        """Its members that go on, and the rows that it had that the new merge has."""
        going_on = [(row, self.same_row.get(row)) for row in entity.rows]
        back = [(row, self.find(row)) for row in entity.left]
        return [Step(then, now, self.part_of[now]) for then, now in going_on + back if now]

    def not_following(self, entity):
        """Without the rows that only followed a moved key. A lead with an id is itself while its source leads."""
        steps = self.steps(entity)
        lead = self.lead(steps)

        def has_followed(step):
            key = step.then.best_key
            if step is lead and step.now.own_id and step.now.source == lead_of(step.part.rows).source:
                return False
            is_held = key in step.now.keys and key != entity.own_key
            return is_held and self.has_moved(key, step.then.last_seen, step.now.last_seen)

        return [step for step in steps if not has_followed(step)]

    def counting(self, entity):
        steps = self.not_following(entity)
        staying = [step for step in steps if step.then.is_taken_out or not step.now.is_taken_out]
        is_all_taken_out = not staying and len(steps) >= len(entity.rows)
        return steps if is_all_taken_out else staying

    def lead(self, steps):
        sent = [step for step in steps if step.now.is_sent]
        return min(sent, key=lambda step: (step.now.source, step.then.age), default=None)

    def is_known_by_id(self, step):
        return bool(step.now.own_id) and not self.is_permanent

    def has_another_key(self, entity, cluster):
        return bool(entity.key and cluster.key and entity.key != cluster.key)

    def vouches(self, entity, step):
        """A row with only a lower key says nothing of a cluster that has another first-tier key."""
        return bool(step.then.key) or self.is_known_by_id(step) or not self.has_another_key(entity, step.part)

    # Which cluster an entity goes on in

    def successor(self, entity):
        steps = self.counting(entity)
        if self.goes_on_whole(entity, steps):
            return steps[0].part
        with_own_ids = self.parts_with_their_own_ids(entity, steps)
        steps = [step for step in steps if step.part not in with_own_ids]
        holders = [row for row in self.new_holders(entity, entity.key) if self.part_of[row] not in with_own_ids]
        return (
            self.with_the_lead(entity, steps)
            or self.with_the_key(entity, steps, holders)
            or self.with_the_oldest_row(entity, steps)
            or (None if steps else self.with_a_lower_key(entity))
        )

    def goes_on_whole(self, entity, steps):
        is_whole = {step.then for step in steps} >= set(entity.rows) and len({step.part for step in steps}) == 1
        leaves_a_permanent_key = self.is_permanent and any(
            step.now.own_id and step.then.key and step.then.key != step.now.key for step in steps
        )
        return entity.rows and is_whole and not entity.former_key and not leaves_a_permanent_key

    def parts_with_their_own_ids(self, entity, steps):
        """When a merge comes apart, the id stays with the rows that it had before."""
        merged = [one for one in self.old.entities if entity.rows and one.is_merged]
        returning = [one for one in merged if self.successor(one) in {step.part for step in steps}]
        merged_in = {row.origin for one in merged for row in one.left}
        before = min((one.key_seen for one in returning), default=NEVER)
        own = [
            step
            for step in steps
            if step.now.origin not in merged_in and step.then.born <= before and self.vouches(entity, step)
            if not (self.is_permanent and self.has_another_key(entity, step.part))
        ]
        return {self.successor(one) for one in returning if own} - {step.part for step in own}

    def with_the_lead(self, entity, steps):
        lead = self.lead(steps)
        if not (lead and self.is_known_by_id(lead) and lead.then.key and lead.then.key != lead.now.key):
            return None
        left_behind = [step for step in steps if step.part is not lead.part and step.now.is_sent]
        known_since = min(row.born for row in entity.rows + entity.left if row.source == lead.then.source)
        if any(self.filed_on(step) < known_since for step in left_behind):
            return None
        if left_behind and self.enters_another_entity(entity, lead):
            return None
        return lead.part

    def filed_on(self, step):
        """A row that was there before its key moved has been this entity's only since."""
        moves = self.old.moves + self.new.moves
        days = [day for key, day in moves if key == step.then.best_key and day <= step.then.last_seen]
        return max([step.then.born, *days])

    def enters_another_entity(self, entity, lead):
        met = [one for one in self.old.entities if any(self.same_row.get(row) in lead.part.rows for row in one.rows)]
        others = [one for one in met if one is not entity and one.split_from != entity.id]
        leads = [self.lead(self.counting(one)) for one in others]
        return any(other and other.part is lead.part for other in leads)

    def new_holders(self, entity, key, tier=0):
        """The rows that have just come by the key. One that had another is known as another entity."""

        def is_new_to_it(row):
            then = self.earlier_self.get(row)
            return not (then and then.keys[tier]) or (self.is_permanent and then.keys[tier] != key)

        holders = [row for row in self.new.rows if key and row.keys[tier] == key and is_new_to_it(row)]
        holders = [row for row in holders if not self.has_moved(key, entity.key_seen, row.last_seen)]
        return holders if entity.rows or self.is_gone(entity) else []

    def with_the_key(self, entity, steps, holders):
        parts = {self.part_of[row] for row in holders}
        if having := [step for step in steps if step.part in parts or (entity.key and step.now.key == entity.key)]:
            return min(having, key=lambda step: step.then.age).part
        if holders and not any(map(self.is_known_by_id, steps)):
            return self.part_of[holders[0]]
        return None

    def with_the_oldest_row(self, entity, steps):
        vouching = [step for step in steps if self.vouches(entity, step)]
        return min(vouching, key=lambda step: step.then.age).part if vouching else None

    def with_a_lower_key(self, entity):
        """For an entity that never had a first-tier key, and of which no row counts any more."""
        if entity.key or not entity.rows:
            return None
        for tier in range(1, len(entity.rows[0].keys)):
            if key := next((row.keys[tier] for row in entity.rows if row.keys[tier]), None):
                parts = {self.part_of[row] for row in self.new_holders(entity, key, tier)}
                return parts.pop() if len(parts) == 1 else None
        return None

    def is_gone(self, entity):
        """Its last row has left. Any other retired id is only given to a cluster that would have none."""
        is_elsewhere = any(self.find(row) in self.earlier_self for row in entity.left)
        return not (entity.rows or entity.is_merged or is_elsewhere)

    def seniority(self, entity):
        """An id that was made for a split is no older than the split."""
        return max(min(row.age for row in entity.rows + entity.left), (entity.split_on, 0, 0))

    def parent(self, cluster):
        """The entity that some of its rows have left."""
        for entity in (entity for entity in self.old.entities if entity.rows and self.successor(entity) is not cluster):
            if any(step.part is cluster for step in self.not_following(entity)):
                return entity
        return None

    # Whether the old merge knows an id as some other entity's

    def ties(self, entity, cluster, only_by_id=False):
        steps = [step for step in self.counting(entity) if step.part is cluster]
        if only_by_id:
            return any(map(self.is_known_by_id, steps))
        return self.successor(entity) is cluster or any(self.vouches(entity, step) for step in steps)

    def has_only_followed(self, entity, cluster):
        has_rows = any(step.part is cluster for step in self.steps(entity))
        return has_rows and not any(step.part is cluster for step in self.not_following(entity))

    def has_the_same_key(self, golden_id, cluster):
        entity = self.old.with_id(golden_id)
        is_equal = entity and entity.key and entity.key == cluster.key
        return bool(is_equal) and not self.has_moved(entity.key, entity.key_seen, cluster.key_seen)

    def knows_as_another(self, golden_id, cluster, only_by_id=False):
        entity = self.old.with_id(golden_id)
        has_keys = entity and entity.key and cluster.key
        is_other = has_keys and not self.has_the_same_key(golden_id, cluster)
        return bool(is_other) and not self.ties(entity, cluster, only_by_id)

    def has_lost(self, golden_id, cluster):
        return any(one.lost_id == golden_id and self.successor(one) is cluster for one in self.old.entities)


def keep_ids(new, day, is_permanent, unused_id, same_day, earlier, later, last, is_last_outdated):
    """Gives the merge with its ids, and with the retired ids that it must remember."""
    around = (same_day, earlier, later, last)
    same_day, earlier, later, last = (old and Succession(old, new, is_permanent) for old in around)

    def is_disputed(golden_id, cluster, offering):
        """A late file can show that one id has stood for two entities. It stays with the one that has it now."""
        was_anothers = earlier and offering is not earlier and earlier.knows_as_another(golden_id, cluster)
        has_moved_unseen = was_anothers and is_last_outdated and earlier.old.with_id(golden_id).key == cluster.key
        if was_anothers and (has_moved_unseen or not (last and last.has_the_same_key(golden_id, cluster))):
            return True
        return last and last.old is not offering.old and is_anothers_now(golden_id, cluster, offering)

    def is_anothers_now(golden_id, cluster, offering):
        if last.knows_as_another(golden_id, cluster) and last.has_lost(golden_id, cluster):
            return True
        has_had_it = any(
            one.has_the_same_key(golden_id, cluster) or one.ties(one.old.with_id(golden_id), cluster, only_by_id=True)
            for one in (same_day, offering)
            if one and one.old.with_id(golden_id)
        )
        return is_last_outdated and not has_had_it and last.knows_as_another(golden_id, cluster, only_by_id=True)

    def is_spoken_for(golden_id, cluster):
        entity = last and last.old.with_id(golden_id)
        is_in_use = any(merge and merge.with_id(golden_id) for merge in (new, *around[:2]))
        return is_in_use or (entity and not last.ties(entity, cluster))

    def minted(cluster):
        return min(cluster.rows, key=lambda row: row.age).origin

    def successor(offering, entity):
        """Where the day's own publication comes apart, the day before says which part is the entity."""
        cluster = offering.successor(entity)
        before = offering is same_day and earlier and earlier.old.with_id(entity.id)
        part = before and earlier.successor(before)
        cluster = part if cluster and part and offering.ties(entity, part) else cluster
        has_lost_its_key = cluster and entity.key and not cluster.key
        has_come_apart = not offering.goes_on_whole(entity, offering.counting(entity))
        return (
            None
            if before and has_lost_its_key and has_come_apart and earlier.has_only_followed(before, cluster)
            else cluster
        )

    def accept(offering, entities):
        for entity in sorted(entities, key=offering.seniority):
            cluster = successor(offering, entity)
            is_free = cluster and not cluster.id and not new.with_id(entity.id)
            if is_free and not is_disputed(entity.id, cluster, offering):
                cluster.id = entity.id

    if same_day:
        accept(same_day, [one for one in same_day.old.entities if one.rows])
    if memory := earlier or same_day:
        accept(memory, [one for one in memory.old.entities if one.rows or memory.is_gone(one)])
        accept(memory, memory.old.entities)
    unknown = new.entities
    for offering in (later, last) if later else ():
        # A later day that has met a cluster's minted id followed on from this day, and has nothing to add.
        unknown = [cluster for cluster in unknown if not offering.old.with_id(minted(cluster))]
        accept(offering, [one for one in offering.old.entities if one.rows and offering.successor(one) in unknown])
    for cluster in (cluster for cluster in new.entities if not cluster.id):
        cluster.id = unused_id(cluster) if is_spoken_for(minted(cluster), cluster) else minted(cluster)
    return remember(new, day, same_day, earlier)


def remember(new, day, same_day, earlier):
    held = {row.key for row in new.rows}
    for cluster in new.entities:
        for succession in filter(None, (same_day, earlier)):
            if before := succession.old.with_id(cluster.id):
                cluster.split_on, cluster.split_from = before.split_on, before.split_from
                if before.key and not succession.goes_on_whole(before, succession.counting(before)):
                    cluster.former_key = None if before.key in held else before.key
                cluster.own_key, cluster.lost_id = before.own_key, before.lost_id
        if any(row.key for row in cluster.rows):
            cluster.former_key = None
        cluster.own_key = own_key(cluster, new, day)

        if earlier:
            note_split(cluster, day, earlier)
            for entity in (one for one in earlier.old.entities if one.rows and one.id != cluster.id):
                if earlier.successor(entity) is cluster and (
                    new.with_id(entity.id) or not earlier.old.with_id(cluster.id)
                ):
                    cluster.lost_id = entity.id

    retired = []
    memory = earlier or same_day
    for before in memory.old.entities if memory else ():
        now = new.with_id(before.id)
        gone = [row for row in before.rows if memory is earlier and not (now and row in memory.same_row)]
        left = [row for row in before.left if not (now and memory.find(row))]
        left += [replace(row, left_on=day) for row in gone]
        if now:
            now.left = left
        elif left:
            survivor = memory.successor(before) if gone else None
            keys = [row.key for row in survivor.rows] if survivor and not any(row.own_id for row in gone) else []
            key = before.key or next(filter(None, keys), None)
            is_merged = bool(survivor) if gone else before.is_merged
            retired.append(Entity([], before.id, left, key, None, is_merged, before.split_on))
    retired.sort(key=lambda entity: entity.left[0].left_on)
    return Merge(new.entities + retired, new.moves)


def note_split(cluster, day, earlier):
    """A new id for rows that were there before is as young as a split's, whatever became of their old one."""
    before = earlier.old.with_id(cluster.id)
    parent = earlier.parent(cluster)
    in_doubt = [one for one in earlier.old.entities if not earlier.goes_on_whole(one, earlier.counting(one))]
    has_old_rows = any(earlier.same_row.get(row) in cluster.rows for one in in_doubt for row in one.rows)
    if not before and (parent or has_old_rows):
        cluster.split_on = day
    if parent and not (before and before.rows):
        cluster.split_from = parent.id


def own_key(cluster, new, day):
    """A key stays the entity's own, through one move, if its only holder in some source was taken out."""
    for row in (row for row in cluster.rows if row.best_key):
        for stranger in (one for one in new.rows if one.is_taken_out and row.best_key in one.all_keys):
            days = sorted((row.last_seen, stranger.last_seen))
            has_moved = any(key == row.best_key and days[0] < moved_on <= days[1] for key, moved_on in new.moves)
            if stranger.own_id and not has_moved and not any(one.source == stranger.source for one in cluster.rows):
                return row.best_key
    holders = [row for row in cluster.rows if row.best_key == cluster.own_key]
    moved_on = max((moved_on for key, moved_on in new.moves if key == cluster.own_key), default=NEVER)
    return cluster.own_key if any(row.last_seen < moved_on or moved_on < row.born for row in holders) else None
