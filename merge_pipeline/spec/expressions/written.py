"""How expressions are written. Their types are checked later, once the columns are known."""

from typing import Annotated

from pydantic import AfterValidator

from merge_pipeline.spec.expressions.syntax import parse
from merge_pipeline.spec.scalars import Text

OF_AN_ITEM = ("kind", "tier", "score", "rows")


def _of_one_row(sql: str) -> str:
    for reference in parse(sql).references:
        if len(reference) > 1:
            raise ValueError(f"'{'.'.join(reference)}' is not a field. Write a field's name alone.")
    return sql.strip()


def _of_two_rows(sql: str) -> str:
    for reference in parse(sql).references:
        if len(reference) != 2 or reference[0] not in ("a", "b"):
            field = reference[-1]
            raise ValueError(f"'{'.'.join(reference)}' does not say which row it means. Write a.{field} or b.{field}.")
    return sql.strip()


def about_an_item(sql: str) -> str:
    for reference in parse(sql).references:
        if reference[:-1] not in (("a",), ("b",)) and ".".join(reference) not in OF_AN_ITEM:
            raise ValueError(
                f"'{'.'.join(reference)}' is not known here. An item has {', '.join(OF_AN_ITEM)}, and its rows have "
                f"fields, such as a.{reference[-1]} and b.{reference[-1]}."
            )
    return sql.strip()


Expression = Annotated[Text, AfterValidator(_of_one_row)]
PairExpression = Annotated[Text, AfterValidator(_of_two_rows)]
ItemExpression = Annotated[Text, AfterValidator(about_an_item)]
