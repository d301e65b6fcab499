"""Turns a plan's launch spec into one start: the rules, variables and files that depend on the instance or the run."""

from __future__ import annotations

from collections.abc import Sequence

from ...._broker.run import require_confined
from ...._model import layout
from ...._model.actual_folders import with_actual_folders
from ...._model.errors import SandboxError
from ...._model.git import render_config
from ...._model.macos import layout as names
from ...._model.macos import seatbelt
from ...._model.macos.launch import mac_launch
from ...._model.macos.seatbelt import Rule
from ...._model.macos.stub_config import MacStubConfig
from ...._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...._state.gateway_config import proxy_token
from ...._state.secrets import private_variables
from ...._system.files import make_folders
from . import launchd, pf
from .folders import put_text
from .instances import Identity
from .profile_file import Profile
from .sandbox import Sandbox

GIT_CONFIG = f"{names.INSIDE_CONFIG}{layout.GIT_CONFIG}"


class Launcher:
    """Callers add to `rules`, `variables` and `git_settings` before they call start()."""

    def __init__(self, plan: Plan, identity: Identity, sandbox: Sandbox) -> None:
        self.plan, self.identity, self.sandbox = plan, identity, sandbox
        self._launch = launch = mac_launch(plan)
        self._ports = names.ports_of(identity.number)
        self._credential_ports = list(map(int, plan["network"]["credentials"]))
        self.groups = [identity.number, launch["id"]]
        self.home, self.data = (names.real(f"{identity.folder}/{name}") for name in ("home", "data"))
        self.temp = sandbox.make_temp(identity.number)
        self._folders = {
            layout.INSIDE_HOME: self.home,
            layout.INSIDE_DATA: self.data,
            layout.INSIDE_CODE: launch["code"] or f"{sandbox.folder}/code",
            names.INSIDE_CONFIG: f"{sandbox.folder}/config",
        }
        self._require_network()
        self.rules = self._own_rules()
        self.directory = self.expand(launch["directory"])
        # The agent does not own what it works on, which git would otherwise refuse.
        self.git_settings = [("safe.directory", "*")]
        self.variables = {
            **{
                name: self.temp if text == "/tmp" else self.expand(text) for name, text in launch["environment"].items()
            },
            **self._ports.proxy_variables(proxy_token(identity.instance)),
            "TMPDIR": f"{self.temp}/",
            "TMPPREFIX": f"{self.temp}/zsh",
            "GIT_CONFIG_SYSTEM": self.expand(GIT_CONFIG),
        }

    def expand(self, text: str) -> str:
        """Put this instance's folders and ports into a command, variable or config file of the policy's."""
        return self._ports.with_actual_urls(with_actual_folders(text, self._folders), self._credential_ports)

    def command(self) -> list[str]:
        return list(map(self.expand, self._launch["command"]))

    def files_in_home(self) -> list[str]:
        """Return the names of the config files that lie in the home."""
        home = f"{layout.INSIDE_HOME}/"
        return [path.removeprefix(home) for path in self._launch["texts"] if path.startswith(home)]

    def _own_rules(self) -> list[Rule]:
        gateway = map(self._ports.actual, (PROXY_PORT, CANARY_CREDENTIAL_PORT, *self._credential_ports))
        published = self.plan["network"]["publish"] if self.identity.number == self._launch["id"] else []
        return [
            ("read", self.sandbox.folder),
            *((kind, folder) for folder in (self.home, self.data, self.temp) for kind in ("write", "sockets")),
            *(("connect", seatbelt.loopback(port)) for port in (*gateway, *published)),
            *(("listen", seatbelt.loopback(port)) for port in published),
        ]

    def _require_network(self) -> None:
        if not launchd.is_loaded(label := names.gateway_label(self.identity.instance)):
            raise SandboxError(f"its gateway, {label}, is not loaded. Deploy again.")
        # A proof reports what has become of a pf anchor, and repairs nothing.
        is_proof = self.sandbox.record["purpose"] == "probe"
        if self._launch["filtered"] and not (is_proof and pf.was_loaded(self.identity.number)):
            pf.enforce(self.identity.number, self.plan["name"])
            cause = pf.unavailable()
            require_confined([CheckResult("network.filter", not cause, "pf enforces its anchor", cause or "")])

    def _write_config_files(self) -> list[Rule]:
        """Return the rules that keep those in the home read-only."""
        texts = {path: self.expand(text) for path, text in self._launch["texts"].items()}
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
        make_folders(self._folders[layout.INSIDE_CODE])
        return protected

    def start(self, streams: Sequence[int], tag: str | None = None) -> None:
        """Start the stub under the plan's rules and this start's. `tag` is for denials that are not the agent's."""
        deployed = Profile(**self._launch["profile"])
        if drift := deployed.drift():
            raise SandboxError(f"{drift}. Deploy again.")
        rules = [*deployed.rules, *self.rules, *self._write_config_files()]
        rules += [("hide", path) for path in self.plan["files"]["hide"]]
        tag = tag or names.log_tag(self.identity.instance)
        self.sandbox.start(tag, rules, self._launch["python"], self.groups, streams)

    def admit(self, argv: list[str], umask: int | None = None, job_signals: Sequence[int] = ()) -> None:
        """Start the command with the policy's variables and secrets."""
        variables = dict(self.variables)
        for name, value in private_variables(self.plan).items():
            variables[name] = value if name in self._launch["secrets"] else self.expand(value)
        self.release(argv, variables, self.directory, umask, job_signals)

    def release(
        self,
        argv: list[str],
        variables: dict[str, str],
        directory: str,
        umask: int | None = None,
        job_signals: Sequence[int] = (),
    ) -> None:
        config: MacStubConfig = {
            "argv": argv,
            "environment": variables,
            "directory": directory,
            "umask": umask,
            "processes": self._launch["processes"],
            "job_signals": list(map(int, job_signals)),
        }
        self.sandbox.release(config)
