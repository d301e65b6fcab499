"""The ACL entries that open a person's files to an agent's group on macOS."""

from __future__ import annotations

from typing import NamedTuple

READ = "list,search,readattr,readextattr,readsecurity"
WRITE = f"{READ},add_file,add_subdirectory,delete_child,delete,writeattr,writeextattr,writesecurity"
INHERIT = "file_inherit,directory_inherit"
RIGHTS = {"pass": "search", "read": f"{READ},{INHERIT}", "write": f"{WRITE},{INHERIT}"}


class Access(NamedTuple):
    path: str
    # pass (through one folder), read or write
    level: str
    group: str
    # The account whose files these are, and with whose rights they are changed.
    owner: str
