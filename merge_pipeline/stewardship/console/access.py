"""Who is asking, and what they may do.

served                       the user is                     and may
on loopback                  whoever runs the console        do everything
with the secret              whoever they say they are       do everything
behind a sign-in proxy       the one that its header names   read, and more if a list has them
"""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from starlette.datastructures import Headers

SECRET_VARIABLE = "MERGE_PIPELINE_CONSOLE_SECRET"
SHORTEST_SECRET = 16


@dataclass(frozen=True)
class User:
    name: str
    is_signed_in: bool  # If not, nobody vouches for the name.
    may_decide: bool
    may_reveal: bool


@dataclass(frozen=True)
class Access:
    secret: str | None = None
    is_read_only: bool = False
    user_header: str | None = None
    groups_header: str | None = None
    # Names, patterns such as *@example.org, or group:NAME.
    stewards: Sequence[str] = ()
    may_reveal: Sequence[str] = ()
    base_path: str = ""  # such as /mdm, where a proxy serves the console under that

    def user(self, headers: Headers) -> User | None:
        """For a request that has shown the secret. None, if the proxy has not said just one name."""
        if not self.user_header:
            name = "(whoever has the secret)" if self.secret else getpass.getuser()
            return User(name, is_signed_in=False, may_decide=not self.is_read_only, may_reveal=True)
        # A proxy that adds its header to the browser's own, and does not replace it, would let anyone choose a name.
        names = [_decoded(name).strip() for name in headers.getlist(self.user_header)]
        if len(names) != 1 or not names[0]:
            return None
        listed = _decoded(",".join(headers.getlist(self.groups_header))) if self.groups_header else ""
        groups = {group.strip() for group in listed.split(",")} - {""}

        def is_among(allowed: Sequence[str]) -> bool:
            by_group = (one.removeprefix("group:") for one in allowed if one.startswith("group:"))
            by_name = (one for one in allowed if not one.startswith("group:"))
            return not groups.isdisjoint(by_group) or any(fnmatchcase(names[0].lower(), one.lower()) for one in by_name)

        return User(names[0], True, is_among(self.stewards) and not self.is_read_only, is_among(self.may_reveal))


def _decoded(header: str) -> str:
    """Proxies send UTF-8, and the server has read it as Latin-1."""
    return header.encode("latin-1").decode(errors="replace")
