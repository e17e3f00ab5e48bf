"""Where each file lies within one spec's folder of a store. docs/store.md describes the layout."""

import datetime as dt

STORE_FORMAT = "format.json"
OWNER = "owner.json"
ERASURES = "erased.json"
STATUSES = "status.json"

# These folders have a file or a folder for each day.
MANIFESTS = "manifests"
PRUNED = "pruned"
DRAFTS = "drafts"
RUNNING = "running"
NOTES = "days"
GOLDEN = "golden"
REPORTS = "reports"
RETIRED = "retired"

# These have a folder for each source.
SNAPSHOTS = "snapshots"
STATES = "state"

# The tables in these are named by their checksums, and shared by the days that need them.
PUBLICATIONS = "publications"
AUDIT = "audit"
PRUNED_IDS = f"{PRUNED}/ids"

ALERTS = "alerts"
CACHE = "cache"
CHILDREN = "children"
EVENTS = "events"
LOG = "log"
SCRATCH = "tmp"


def manifest(day: dt.date) -> str:
    return f"{MANIFESTS}/{day}.json"


def pruned(day: dt.date) -> str:
    return f"{PRUNED}/{day}.json"


def draft(day: dt.date) -> str:
    return f"{DRAFTS}/{day}.json"


def running(day: dt.date) -> str:
    return f"{RUNNING}/{day}.json"


def golden(day: dt.date) -> str:
    return f"{GOLDEN}/date={day}/data.parquet"


def report(day: dt.date) -> str:
    return f"{REPORTS}/{day}.html"


def retired(day: dt.date, nanoseconds: int) -> str:
    return f"{RETIRED}/{day}_{nanoseconds}.arrow"


def notes(day: dt.date) -> str:
    """The folder of what a day's steps leave for its later ones, which may be another run's."""
    return f"{NOTES}/{day}"


def source_note(day: dt.date, source: str) -> str:
    return f"{notes(day)}/source.{source}.json"


def clusters_note(day: dt.date) -> str:
    return f"{notes(day)}/clusters.json"


def golden_note(day: dt.date) -> str:
    return f"{notes(day)}/exposed.json"


def sql_note(day: dt.date) -> str:
    return f"{notes(day)}/sent.json"


def failure(day: dt.date) -> str:
    return f"{notes(day)}/failure.json"


def snapshots(source: str) -> str:
    return f"{SNAPSHOTS}/{source}"


def states(source: str) -> str:
    return f"{STATES}/{source}"


def cache(name: str) -> str:
    return f"{CACHE}/{name}"


def checksums(source: str) -> str:
    return f"checksums/{source}.json"


def child(name: str) -> str:
    return f"{CHILDREN}/{name}.json"


def logged(nanoseconds: int) -> str:
    return f"{LOG}/{nanoseconds}.json"


def latest(number: int) -> str:
    return f"{EVENTS}/{number:08}.json"


def events(number: int) -> str:
    return f"{EVENTS}/{number:08}.arrow"


def events_table(name: str) -> str:
    """It says that an SQL table has this store's events."""
    return f"{EVENTS}/table.{name}"


def alert(day: dt.date | None, trouble: str) -> str:
    """Without a day, it is about the spec."""
    return f"{ALERTS}/{day or 'spec'}.{trouble}"


def scratch(name: str) -> str:
    return f"{SCRATCH}/{name}"


def is_record(name: str) -> bool:
    return name.endswith(".json")


def is_in(name: str, *folders: str) -> bool:
    return name.startswith(tuple(f"{folder}/" for folder in folders))


def day_of(name: str) -> str:
    """Of a file under MANIFESTS, NOTES or RETIRED, as YYYY-MM-DD."""
    return name.split("/")[1][:10]
