"""Templates, in which all data is escaped."""

import functools
from importlib import resources

import jinja2

from merge_pipeline.wording import counted

_OURS = "merge_pipeline.stewardship.report"


@functools.cache
def templates(*more_packages: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in (_OURS, *more_packages)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"as": format, "counted": counted}
    return environment


def asset(name: str, package: str = _OURS) -> str:
    return resources.files(package).joinpath("templates", name).read_text("utf-8")
