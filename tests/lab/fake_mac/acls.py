"""What chmod and ls do with ACLs, on top of POSIX ones."""

from __future__ import annotations

import os
import re
import subprocess
import sys

# From chmod(1).
WORDS = {
    "delete", "readattr", "writeattr", "readextattr", "writeextattr", "readsecurity", "writesecurity", "chown", "list",
    "search", "add_file", "add_subdirectory", "delete_child", "read", "write", "append", "execute", "file_inherit",
    "directory_inherit", "limit_inherit", "only_inherit",
}  # fmt: skip


def mac_chmod(no_follow, verb, entries, *paths):
    status = 0
    for path in paths:
        sys.audit("writable", path)
    for entry in entries.splitlines():
        kind, name, rights = re.fullmatch(r"(user|group):(\S+) allow (\S+)", entry).groups()
        if no_follow != "-h" or (rights := set(rights.split(","))) - WORDS:
            return f"chmod: Invalid permission type in '{entry}'"
        letters = "r" * ("list" in rights) + "w" * ("add_file" in rights) + "X"
        change = ["-m", f"{kind}:{name}:{letters}"] if verb == "+a" else ["-x", f"{kind}:{name}"]
        status |= subprocess.call(["setfacl", *change, "--", *paths])
        if "file_inherit" in rights and (folders := list(filter(os.path.isdir, paths))):
            status |= subprocess.call(["setfacl", "-d", *change, "--", *folders])
    return status


def mac_ls(_options, *paths):
    listing = subprocess.run(["getfacl", "-aEp", "--", *paths], stdout=subprocess.PIPE, text=True, check=False)
    for path, entries in re.findall(r"^# file: (.*)\n((?:.+\n)*)", listing.stdout, re.MULTILINE):
        print(f"drwxr-xr-x+ 2 somebody staff 64 Jan  1 00:00 {path}")
        words = ("list", "add_file", "search") if os.path.isdir(path) else ("read", "write", "execute")
        for position, (kind, name, letters) in enumerate(
            re.findall(r"^(user|group):([^:]+):(...)$", entries, re.MULTILINE)
        ):
            print(
                f" {position}: {kind}:{name} allow "
                f"{','.join(word for word, letter in zip(words, letters) if letter != '-')}"
            )
    return listing.returncode
