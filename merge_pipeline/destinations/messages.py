"""Sending a message to the places that `notify` names, through Apprise."""

import logging
import re
from typing import TYPE_CHECKING

from merge_pipeline.errors import MergeError
from merge_pipeline.spec.environment import REFERENCE, expand, expand_url

if TYPE_CHECKING:
    import apprise

_LONGEST = 1500  # which fits one message of the usual services


def service_at(written: str) -> "apprise.Apprise":
    """The URL is a secret, so no error quotes it."""
    import apprise  # which loads over a hundred plugins

    logging.getLogger("apprise").disabled = True  # Its lines quote URLs.
    url = expand(written) if REFERENCE.fullmatch(written) else expand_url(written)  # which escapes a password
    if not (service := apprise.Apprise()).add(url):
        raise MergeError(
            f"{shown(written)} is no URL that Apprise knows, such as slack://..., mailtos://... or json://..."
        )
    return service


def send(written: str, title: str, body: str, is_bad: bool) -> None:
    import apprise

    kind = apprise.NotifyType.FAILURE if is_bad else apprise.NotifyType.SUCCESS
    if not service_at(written).notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise MergeError(f"{shown(written)} could not be reached, or refused it.")


def as_plain(text: str) -> str:
    """A cause may quote a file, and chat services would take `<!channel>` or `@everyone` there as a call to all."""
    text = re.sub(r"<(?=\S)", "< ", text)
    text = re.sub(r"@(?=everyone|here|channel|all|room)", "@ ", text).replace("](", "] (")
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def shown(written: str) -> str:
    return written if REFERENCE.fullmatch(written) else "the URL under `notify`"
