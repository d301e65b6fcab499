"""The files on the controller that a deploy is made from."""

from __future__ import annotations

import os

from .._policy.load import Policy
from .._policy.problems import Problems
from .code import Archive, code_archive, is_read_as_inventory
from .secret_copies import brokered_keys


class Sources:
    def __init__(self, root: str, inventories: list[str], policies: list[Policy], presets_folder: str) -> None:
        self._presets = [presets_folder] if os.path.isdir(presets_folder) else []
        self._inventories = [os.path.realpath(source) for source in inventories if os.path.exists(source)]
        self._keys = brokered_keys(policies)
        self._folders = {
            policy.name: os.path.realpath(os.path.join(root, os.path.expanduser(policy.settings["code"])))
            for policy in policies
            if "code" in policy.settings
        }

    def read_code(self, policies: list[Policy], problems: Problems, for_windows: bool = False) -> dict[str, Archive]:
        by_folder: dict[str, Archive] = {}
        archives = {}
        for policy in policies:
            if folder := self._folders.get(policy.name):
                try:
                    if folder not in by_folder:
                        by_folder[folder] = code_archive(folder, self._inventories, for_windows, self._keys)
                    archives[policy.name] = by_folder[folder]
                except ValueError as error:
                    problems.add_value(f"{policy.where}.code", policy.settings["code"], str(error))
        return archives

    def notices(self) -> list[str]:
        return [
            f"{folder} lies in an inventory folder, where Ansible reads, and may run, every file. "
            "Move it out, or give -i the hosts file."
            for folder in self._presets
            if any(is_read_as_inventory(folder, inventory) for inventory in self._inventories)
        ]

    def not_to_grant(self) -> dict[str, list[str]]:
        """Return, by mode, the paths that no agent may be granted if the host is the controller itself."""
        beside = [os.path.dirname(source) for source in self._inventories if not os.path.isdir(source)]
        variables = [os.path.join(folder, name) for folder in beside for name in ("group_vars", "host_vars")]
        policy = self._inventories + self._presets + variables
        return {"read": policy, "write": [*self._folders.values(), *policy]}
