"""Turns a plan's launch spec into one start: the rules, variables and files that depend on the instance or the run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.git import render_config
from ...._model.macos import layout as names
from ...._model.macos import seatbelt
from ...._model.macos.seatbelt import Rule
from ...._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ...._model.plan import Plan
from ...._state.gateway_config import proxy_token
from ...._state.manifest import Manifest
from ...._state.secrets import private_variables
from ...._system.files import make_folders
from .. import launchd
from . import pf
from .folders import put_text
from .profile_file import Profile
from .sandbox import Sandbox

GIT_CONFIG = f"{names.INSIDE_CONFIG}{layout.GIT_CONFIG}"


class Identity(NamedTuple):
    """An instance of an agent."""

    instance: str
    account: str
    number: int
    folder: str

    @classmethod
    def of_service(cls, plan: Plan) -> Identity:
        return cls(plan["name"], plan["launch"]["account"], plan["launch"]["id"], layout.instance_folder(plan["name"]))


class Furnishing:
    """Callers add to `rules`, `variables` and `git_settings` before they call start()."""

    def __init__(self, plan: Plan, identity: Identity, sandbox: Sandbox) -> None:
        self.plan, self.identity, self.sandbox = plan, identity, sandbox
        self._launch = launch = plan["launch"]
        self.groups = [identity.number, launch["id"]]
        self.home, self.data = (names.real(f"{identity.folder}/{name}") for name in ("home", "data"))
        self.temp = sandbox.make_temp(identity.number)
        config = f"{sandbox.folder}/config"
        self._places = {
            "home": self.home,
            "data": self.data,
            "config": config,
            "code": launch["code"] or f"{sandbox.folder}/code",
        }
        self._require_network()
        self.rules = self._own_rules()
        self.directory = self.placed(launch["directory"])
        # The agent does not own what it works on, which git would otherwise refuse.
        self.git_settings = [("safe.directory", "*")]
        self.variables = {
            **{
                name: self.temp if value == "/tmp" else self.placed(value)
                for name, value in launch["environment"].items()
            },
            **names.ports_of(identity.number).proxy_variables(proxy_token(identity.instance)),
            "TMPDIR": f"{self.temp}/",
            "TMPPREFIX": f"{self.temp}/zsh",
            "GIT_CONFIG_SYSTEM": self.placed(GIT_CONFIG),
        }

    def placed(self, text: str) -> str:
        """With this instance's folders and ports in place of those that a Linux sandbox has."""
        text = re.sub(
            rf"(?<![\w./-]){layout.INSIDE}/(home|data|code|config)(?![\w.-])",
            lambda found: self._places[found[1]],
            text,
        )
        return names.ports_of(self.identity.number).with_actual_urls(
            text, list(map(int, self.plan["network"]["credentials"]))
        )

    def _own_rules(self) -> list[Rule]:
        network, block = self.plan["network"], names.ports_of(self.identity.number)
        gateway = [block.actual(int(port)) for port in (PROXY_PORT, CANARY_CREDENTIAL_PORT, *network["credentials"])]
        published = network["publish"] if self.identity.number == self._launch["id"] else []
        return [
            ("read", self.sandbox.folder),
            *((kind, folder) for folder in (self.home, self.data, self.temp) for kind in ("write", "sockets")),
            *(("connect", seatbelt.loopback(port)) for port in (*gateway, *published)),
            *(("listen", seatbelt.loopback(port)) for port in published),
        ]

    def _write_files(self) -> list[Rule]:
        texts = {path: self.placed(text) for path, text in self._launch["texts"].items()}
        # The policy's own settings come last, and so win.
        texts[GIT_CONFIG] = render_config(self.git_settings) + texts.get(GIT_CONFIG, "")
        protected: list[Rule] = []
        for path, text in texts.items():
            place, relative = path.removeprefix(f"{layout.INSIDE}/").split("/", 1)
            if place == "home":
                put_text(self.home, relative, text, self.identity.number)
                protected.append(("protect", f"{self.home}/{relative}"))
            else:
                put_text(self.sandbox.folder, f"config/{relative}", text, 0)
        make_folders(self._places["code"])
        return protected

    def start(self, streams: Sequence[int], tag: str | None = None) -> None:
        """`tag` is for a start whose denials are not the agent's doing."""
        profile = Profile(**self._launch["profile"])
        if drift := profile.drift():
            raise SandboxError(f"{drift}. Deploy again.")
        rules = [*self.rules, *self._write_files(), *(("hide", path) for path in self.plan["files"]["hide"])]
        text = seatbelt.extended(
            profile.content,
            len(profile.rules),
            names.log_tag(self.plan["name"]),
            tag or names.log_tag(self.identity.instance),
            rules,
        )
        self.sandbox.start(text, [*profile.rules, *rules], self._launch["python"], self.groups, streams)

    def _require_network(self) -> None:
        if not launchd.is_loaded(label := names.gateway_label(self.identity.instance)):
            raise SandboxError(f"its gateway, {label}, is not loaded. Deploy again.")
        # A proof shows what has become of an anchor, and mends nothing.
        if self._launch["filtered"] and not (
            self.sandbox.record["purpose"] == "probe" and pf.was_loaded(self.identity.number)
        ):
            pf.enforce(self.identity.number, self.plan["name"])
            if cause := pf.unavailable():
                raise SandboxError(f"the fence is incomplete. network.filter: {cause}.")

    def admit(self, words: Sequence[str | bytes], umask: int = 0o022, job_signals: Sequence[int] = ()) -> None:
        """Starts the command, unless the fence is not there or a deploy or a stop has come meanwhile."""
        self.sandbox.require_fence()
        now = Manifest(self.plan["name"]).startable_plan()
        if (now["generation"], now.get("people")) != (self.plan["generation"], self.plan.get("people")):
            raise SandboxError("its policy changed just now. Try again.")
        secrets = self._launch["secrets"]
        private = {
            name: value if name in secrets else self.placed(value)
            for name, value in private_variables(self.plan).items()
        }
        self.release(words, {**self.variables, **private}, self.directory, umask, job_signals)

    def release(
        self,
        words: Sequence[str | bytes],
        variables: dict[str, str],
        directory: str,
        umask: int = 0o022,
        job_signals: Sequence[int] = (),
    ) -> None:
        self.sandbox.release(
            argv=list(map(os.fsdecode, words)),
            environment=variables,
            directory=directory,
            umask=umask,
            processes=self._launch["processes"],
            job_signals=list(map(int, job_signals)),
        )

    def command(self) -> list[str]:
        return list(map(self.placed, self._launch["command"]))
