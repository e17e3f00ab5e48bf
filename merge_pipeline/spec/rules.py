"""How rules are written: a bare name, or `{name: argument}`."""

from dataclasses import dataclass
from functools import cached_property
from types import GenericAlias
from typing import Annotated, Any, Literal

import pydantic

from merge_pipeline.errors import suggest
from merge_pipeline.spec.base import Model
from merge_pipeline.spec.scalars import Name, Some, Text

Selection = Literal["master", "column"]
MASTER: tuple[Selection, ...] = ("master",)
COLUMN: tuple[Selection, ...] = ("column",)


class Equals(Model):
    column: Name
    value: Text


class Ranking(Model):
    column: Name
    values: Some[Text]


class Vote(Model):
    weights: dict[str, pydantic.NonNegativeFloat] = {}
    """By source."""
    default_weight: pydantic.NonNegativeFloat = 1
    half_life: pydantic.PositiveFloat | None = None
    """Days after which a value's weight has halved."""


def _function_name(name: str) -> str:
    module, _, function = name.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), function]):
        raise ValueError(f"'{name}' does not name a function. Write it as module:function.")
    return name


@dataclass(frozen=True)
class Form:
    steps: tuple[Selection, ...] = MASTER + COLUMN
    argument: Any = None

    @cached_property
    def adapter(self) -> pydantic.TypeAdapter[Any]:
        entry: Any = GenericAlias(dict, (str, self.argument))
        return pydantic.TypeAdapter(entry)


FORMS = {
    "priority": Form(),
    "latest": Form(),
    "earliest": Form(),
    "most_data": Form(),
    "modal_exact": Form(),
    "source_order": Form(argument=Some[str]),
    "rank": Form(argument=Ranking),
    "python": Form(argument=Annotated[str, pydantic.AfterValidator(_function_name)]),
    "most_filled": Form(MASTER),
    "column_max": Form(MASTER, Name),
    "column_min": Form(MASTER, Name),
    "column_equals": Form(MASTER, Equals),
    "from_master": Form(COLUMN),
    "prefer_master": Form(COLUMN),
    "weighted_vote": Form(COLUMN, Vote),
    "least_data": Form(COLUMN),
    "max": Form(COLUMN),
    "min": Form(COLUMN),
    "other_column_max": Form(COLUMN, Name),
    "other_column_min": Form(COLUMN, Name),
    "other_column_equals": Form(COLUMN, Equals),
    "sum": Form(COLUMN),
    "mean": Form(COLUMN),
    "count": Form(COLUMN),
    "collect": Form(COLUMN),
}


@dataclass(frozen=True)
class Rule:
    name: str
    argument: Any = None

    @property
    def column(self) -> str | None:
        """The field that the rule looks at, if it names one."""
        if isinstance(self.argument, Equals | Ranking):
            return self.argument.column
        return self.argument if FORMS[self.name].argument is Name else None

    @property
    def sources(self) -> list[str]:
        if self.name == "weighted_vote":
            return list(self.argument.weights)
        return list(self.argument) if self.name == "source_order" else []

    def written(self) -> Any:
        argument = self.argument.model_dump() if isinstance(self.argument, Model) else self.argument
        return self.name if argument is None else {self.name: argument}


def _parser(step: Selection) -> pydantic.PlainValidator:
    forms = {name: form for name, form in FORMS.items() if step in form.steps}

    def parse(written: Any, info: pydantic.ValidationInfo) -> Rule:
        entry = {written: None} if isinstance(written, str) else written
        if not isinstance(entry, dict) or len(entry) != 1:
            raise ValueError("a rule is a name, or one {name: argument}. Give each rule its own list item.")
        [(name, argument)] = entry.items()
        if name not in forms:
            raise ValueError(f"'{name}' is not a {step} rule. {suggest(name, forms)}")
        if forms[name].argument is None:
            if argument is not None:
                raise ValueError(f"'{name}' takes no argument. Write just its name.")
            return Rule(name)
        if argument is None and name == "weighted_vote":
            return Rule(name, Vote())
        if argument is None:
            raise ValueError(f"'{name}' needs an argument. Write {{{name}: ...}}.")
        return Rule(name, forms[name].adapter.validate_python(entry, context=info.context)[name])

    bare: Any = Literal[tuple(name for name, form in forms.items() if form.argument in (None, Vote))]
    arguments: dict[str, Any] = {name: (form.argument, None) for name, form in forms.items() if form.argument}
    as_mapping = pydantic.create_model(f"{step.title()}Rule", __base__=Model, **arguments)
    return pydantic.PlainValidator(parse, json_schema_input_type=bare | as_mapping)


MasterRule = Annotated[Rule, _parser("master"), pydantic.PlainSerializer(Rule.written)]
ColumnRule = Annotated[Rule, _parser("column"), pydantic.PlainSerializer(Rule.written)]
