"""Moves logins out of an agent's homes, when a deploy first has the gateway keep them.

This happens only while a plan is still on record under which the agent could use any token at the provider, so it
gives an agent nothing that it did not have. Tokens are stored before their files are rewritten, so a deploy that was
cut short can be repeated.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from typing import Any

from .._engine.reconcile import Change
from .._model import layout
from .._model.login_tokens import (
    KINDS,
    account_in,
    field_at,
    is_token,
    new_sign_in,
    parse_placeholder,
    placeholder_for,
)
from .._model.logins import HeldLogin
from .._model.network.login_rules import sites_of
from .._model.network.settings import planned_settings
from .._model.plan import Plan
from .._model.policy import Login
from .._state.instances import ACCOUNT_HOLDERS, instances_of
from .._state.manifest import Manifest
from .._state.state_file import read_or_empty, write_record
from .._state.stores import Stores
from .._system import agent_files
from .editor import HostEditor

LARGEST_FILE = 16 << 20
MOST_FILES_IN_FOLDER = 16


class LoginMoves:
    def __init__(self, editor: HostEditor, manifest: Manifest, plan: Plan) -> None:
        self._editor, self._agent = editor, plan["name"]
        self._logins = plan["network"].get("logins", {})
        # The logins that the gateway has ever kept. What lies in a home after that, the agent may have planted.
        self._record = f"{layout.agent_folder(self._agent)}/kept-logins.json"
        self._kept: list[str] = read_or_empty(self._record).get("names", [])
        # An agent that a failed deploy has stopped has no plan in force.
        earlier = [manifest.current] if manifest.current else manifest.others
        self.due = {
            name: login
            for name, login in self._logins.items()
            if name not in self._kept and login.get("files") and any(_was_open(each, login) for each in earlier)
        }

    def carry_out(self) -> list[str]:
        """Call this before the plan is in force, and if any move is due, with the agent stopped. Return notices."""
        notices = []
        for name, login in self.due.items():
            for person, home, stores in self._homes():
                what = f"{name} of {person} for {self._agent}"
                is_moved, faults = _move(name, login, home, stores, self._editor.check_mode)
                notices += [f"{what} could not be moved out of {fault}. They must sign in again." for fault in faults]
                if is_moved:
                    self._editor.reconciler.changes.append(Change(what, {"place": "home"}, {"place": "gateway"}))
                    if stores.instance and not self._editor.check_mode:
                        self._editor.platform.end_gateway(stores.instance)
        if not self._editor.check_mode and not self._logins.keys() <= set(self._kept):
            write_record(self._record, {"names": sorted({*self._kept, *self._logins})})
        return notices

    def _homes(self) -> Iterator[tuple[str, str, Stores]]:
        yield "the service", f"{layout.instance_folder(self._agent)}/home", Stores.of(self._agent, None)
        for each in instances_of(self._agent):
            if each.number and each.person not in ACCOUNT_HOLDERS:
                yield each.person, f"{each.folder}/home", Stores(self._agent, each.key, each.name, each.person)


def _was_open(plan: Plan, login: Login) -> bool:
    """Return True if the agent could sign in under this plan, and use the login unchecked."""
    rules, url = planned_settings(plan["network"]).rules, login["token_url"]
    # A plan of 0.2.0 lacks the `upstreams` from which the rules learn of its credentials.
    checked = {
        *rules.opened_sites(),
        *((each["host"], each["port"]) for each in plan["network"]["credentials"].values()),
    }
    return rules.decide(url["host"], url["port"], 0).passes and checked.isdisjoint(sites_of(login))


def _files_of(login: Login, home: str) -> Iterator[tuple[str, str]]:
    """Yield each path as the policy has it, which notices show, and as it is in the home. `/*` is a folder's files."""
    for path in login["files"]:
        relative = path.removeprefix("~/")
        if relative.endswith("/*"):
            with contextlib.suppress(OSError), os.scandir(f"{home}/{relative[:-2]}") as entries:
                for entry in itertools.islice(entries, MOST_FILES_IN_FOLDER):
                    yield path, relative[:-1] + entry.name
        else:
            yield path, relative


def _move(name: str, login: Login, home: str, stores: Stores, check_mode: bool) -> tuple[bool, list[str]]:
    """Return whether the home had a login, and each file that could not be read or rewritten, with the cause."""
    faults, files, found = [], [], {}
    with contextlib.ExitStack() as stack:
        for path, relative in _files_of(login, home):
            try:
                file = stack.enter_context(agent_files.opened(home, relative, LARGEST_FILE))
                data = json.loads(file.content or "{}")
                fields = login["files"][path]
                found.update({key: value for key, field in fields.items() if (value := field_at(data, field))})
                files.append((path, file, data))
            except FileNotFoundError:
                continue
            except OSError as error:
                faults.append(f"{path}: {error.strerror or error}")
            except (ValueError, RecursionError):
                faults.append(f"{path}: it is not JSON")
        tokens = {kind: str(found[kind]) for kind in KINDS if is_token(found.get(kind))}
        tokens = {kind: token for kind, token in tokens.items() if not parse_placeholder(token)}
        if not tokens or check_mode:
            return bool(tokens), faults
        sign_in = _store(name, login, stores, tokens, found)["sign_ins"][0]
        placeholders = {token: placeholder_for(sign_in, kind, login["prefixes"]) for kind, token in tokens.items()}
        # Backups first: once the file with a token is rewritten, a repeated deploy no longer knows that token.
        for path, file, data in sorted(files, key=lambda each: bool(login["files"][each[0]])):
            try:
                if (replaced := _replaced(data, placeholders)) != data:
                    # Indenting a deeply nested file would take root's memory.
                    file.rewrite(json.dumps(replaced).encode())
            except (OSError, RecursionError) as error:
                faults.append(f"{path}: {getattr(error, 'strerror', error)}")
    return True, faults


def _store(name: str, login: Login, stores: Stores, tokens: dict[str, str], found: dict[str, object]) -> HeldLogin:
    with stores.locked():
        entries, sign_in = stores.read("logins"), new_sign_in(tokens)
        # A deploy that was cut short may have put its placeholders into one of several files.
        for earlier in entries.get(name, {}).get("sign_ins", []):
            sign_in.update({"id": earlier["id"], "tokens": {**earlier["tokens"], **tokens}})
        held: HeldLogin = {
            "epoch": os.urandom(8).hex(),
            "server": login["token_url"]["host"],
            "account": account_in(found, login["account"]),
            "shown": account_in(found, [login.get("account_name", "")])[0],
            "sign_ins": [sign_in],
        }
        stores.write("logins", {**entries, name: held})
    return held


def _replaced(data: Any, placeholders: dict[str, str]) -> Any:
    if isinstance(data, dict):
        return {name: _replaced(item, placeholders) for name, item in data.items()}
    if isinstance(data, list):
        return [_replaced(item, placeholders) for item in data]
    return placeholders.get(data, data) if isinstance(data, str) else data
