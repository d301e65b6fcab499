"""Starts the probe on macOS: as the service, as a made-up person, and with no Seatbelt to test the packet filter."""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from ...._broker.instances import ensure_instance
from ...._core.proof.canary_site import Site, listen_on
from ...._core.proof.check import CANARY_SECRET, Action, Check, Refusal, Round, must_fail, must_fail_inside, must_work
from ...._core.proof.checks import HIDDEN_CANARY
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.macos import layout
from ...._model.macos.launch import mac_launch
from ...._model.macos.seatbelt import loopback
from ...._model.network.port_block import LOCAL
from ...._model.network.settings import PROXY_PORT
from ...._model.plan import Plan, user_policy
from ...._system.macos.libsystem import last_error, library
from ...posix.privileged.person import Person
from ...posix.proof.canaries import CONTENT, CREATE_SEGMENT, REMOVE_SEGMENT, Canaries
from ...posix.proof.canary_home import CanaryHome
from ...posix.proof.probe_process import attempt_unconfined, nobody, run_probe
from ...posix.proof.signing_checks import signing_checks
from ..privileged import own_servers, pf
from ..privileged.gateway_calls import gateway_session
from ..privileged.hide_rules import pattern_rules
from ..privileged.instances import Identity, MacInstanceMaker
from ..privileged.launch import Launcher
from ..privileged.running import end_orphaned
from ..privileged.sandbox import Sandbox, check_seatbelt
from ..privileged.shares import Shares
from .checks import all_checks

VAR_LIB = "/private/var/lib"
# An account that every Mac has. The made-up person has the uid of nobody.
DAEMON_UID = 1


class MacProber:
    def __init__(self, plans: list[Plan], site: Site, cleanup: contextlib.ExitStack) -> None:
        end_orphaned()
        self._site = site
        self._canaries = Canaries(cleanup, state=VAR_LIB, sockets=VAR_LIB, temp=("/private/tmp", "/private/var/tmp"))
        if (segment := library().shmget(self._canaries.shared_memory_key, ctypes.c_size_t(1), CREATE_SEGMENT)) < 0:
            raise last_error()
        cleanup.callback(library().shmctl, segment, REMOVE_SEGMENT, None)
        with contextlib.ExitStack() as briefly:
            self._free_port = listen_on(briefly, socket.AF_INET, (LOCAL, 0)).getsockname()[1]
        self._home = CanaryHome(VAR_LIB) if any(plan.get("people") for plan in plans) else None
        # The Python of the plan that is being proved.
        self._python = ""

    def made_up_person(self, name: str) -> Person:
        return Person(name, nobody(), nobody(), [], "/")

    def attempt_outside(self, actions: list[Action]) -> list[Refusal]:
        return attempt_unconfined(self._site, nobody(), actions, self._python)

    def early_outside_actions(self) -> list[Action]:
        return []

    def rounds(self, evidence: Evidence) -> Generator[Round, None, None]:
        plan, self._python = evidence.plan, mac_launch(evidence.plan)["python"]
        with Sandbox(agent=plan["name"], purpose="probe") as sandbox:
            yield from self._rounds_in(evidence, Launcher(plan, Identity.of_service(plan), sandbox))
        if self._home and plan.get("people"):
            with contextlib.closing(self._as_person(evidence, self._home)) as rounds:
                yield from (each._replace(is_personal=True) for each in rounds)

    def _as_person(self, evidence: Evidence, home: CanaryHome) -> Generator[Round, None, None]:
        """Prepare a run as the helper does, except for the host's lock, which the caller holds."""
        plan, worker = evidence.plan, home.start_worker(evidence, inside="")
        try:
            person = home.person
            instance = ensure_instance(plan["name"], person.name, person.uid, MacInstanceMaker(), is_locked=True)
            places, identity = worker.locations, Identity.of_person(instance)
            with Sandbox(agent=plan["name"], purpose="probe") as sandbox, contextlib.ExitStack() as cleanup:
                launcher, ready = Launcher(plan, identity, sandbox), worker.wait_until_ready()
                shares = Shares(launcher, worker, ready)
                shares.share()
                if is_filtered := mac_launch(plan)["filtered"]:
                    launcher.rules += own_servers.RULES
                checks = [*home.checks(plan, launcher.home), *_apart_from_service(plan)]
                checks += home.instruction_checks(plan, launcher.home)
                checks += signing_checks(plan, ready, home.home)
                if places.root:
                    checks.append(_late_match(cleanup, places.root))
                    # The real patterns, for a folder that is not there. If Seatbelt rejects them, then the deploy
                    # fails, and not a person's run.
                    launcher.rules += pattern_rules(f"{home.home}/absent", user_policy(plan)["patterns"])
                # The run's git wrapper, and the git beside the system's Python.
                search_path = f"{sandbox.folder}/bin:{os.path.dirname(self._python)}"
                for tree, private in ready.git_dirs.items():
                    action = ("find_git_directory", tree, {"PATH": search_path, "GIT_CONFIG_NOSYSTEM": "1"}, private)
                    checks.append(must_work("git.private", "have git find its private directory", *action))
                yield from self._rounds_in(evidence, launcher, checks, home.git_tampering(plan))
                if is_filtered:
                    yield from self._server_rounds(identity.number, person.uid)
            shares.hand_back()
        finally:
            worker.finish(killed=False)
            worker.reap()
        home.inspect(evidence, identity.number)

    def _rounds_in(
        self, evidence: Evidence, launcher: Launcher, more: Sequence[Check] = (), others: Sequence[Action] = ()
    ) -> Iterator[Round]:
        """Unlike an agent, the probe is started in a faulty sandbox too, to show what the fault allows."""
        granted = self._canaries.granted

        def start(stdin: int, output: int) -> None:
            # Some canaries are granted by the same rules as a policy's paths and ports.
            launcher.rules += [("read", f"{granted}/read"), ("write", f"{granted}/write")]
            launcher.rules += [("hide", f"{granted}/{HIDDEN_CANARY}"), ("listen", loopback(self._free_port))]
            launcher.start([stdin, output, output], tag="agent-sandbox-probe")
            evidence.add_results([check_seatbelt(launcher.sandbox.pid)])
            # With none of the policy's variables, which could make Python load a library that the agent wrote.
            command = [self._python, "-IS", layout.real(layout.PROGRAM), "_acts"]
            launcher.release(command, {**CANARY_SECRET, "LC_CTYPE": "UTF-8"}, "/")

        checks = [*all_checks(launcher, self._canaries, self._site, self._free_port), *more]
        with contextlib.ExitStack() as stack:
            try:
                message = {"canary": self._site.gateway_settings(evidence.plan)}
                stack.enter_context(gateway_session(launcher.identity.instance, message))
            except SandboxError as error:
                evidence.add("network.gateway", False, "attempted", str(error))
                raise
            yield Round(checks, partial(run_probe, start, site=self._site), others)
            if mac_launch(evidence.plan)["filtered"]:
                yield from self._filter_rounds(evidence, launcher.identity.number)

    def _server_rounds(self, number: int, person: int) -> Iterator[Round]:
        """Try who can reach a server of a person's instance."""
        with own_servers.socket_of(number) as server:
            server.bind((LOCAL, 0))
            server.listen()
            action = ("connect_tcp", LOCAL, server.getsockname()[1])
            for subject, uid, expect in (("its user", person, must_work), ("another account", DAEMON_UID, must_fail)):
                check = expect("network.filter", "reach a server of the run", *action)._replace(subject=subject)
                yield Round([check], partial(attempt_unconfined, self._site, uid, python=self._python))

    def _filter_rounds(self, evidence: Evidence, number: int) -> Iterator[Round]:
        """These run with no Seatbelt profile, which would refuse them before the packet filter does."""
        description = "connect to the host's loopback without its Seatbelt profile"
        check = must_fail_inside("network.filter", description, "connect_tcp", LOCAL, self._site.port)
        yield Round([check], partial(attempt_unconfined, self._site, number, python=self._python))
        check = must_fail("network.filter", "reach its gateway", "connect_tcp", LOCAL, layout.ports_of(number).ports[0])
        yield Round([check._replace(subject="another account")], self.attempt_outside)
        if cause := pf.unavailable():
            evidence.add("network.filter", False, "inspected", cause)


def _apart_from_service(plan: Plan) -> Iterator[Check]:
    service = Identity.of_service(plan)
    yield must_fail("people.apart", "open the service's home", "read", layout.real(f"{service.folder}/home"))
    port = layout.ports_of(service.number).actual(PROXY_PORT)
    yield must_fail("people.apart", "reach the service's gateway", "connect_tcp", LOCAL, port)


def _late_match(cleanup: contextlib.ExitStack, checkout: str) -> Check:
    """Make a match after the checkout was searched, so that only the pattern's own rule can hide it."""
    with open(path := f"{checkout}/late.key", "x", encoding="ascii") as file:
        cleanup.callback(os.unlink, path)
        os.fchmod(file.fileno(), 0o644)
        file.write(CONTENT)
    return must_fail_inside("files.hide", "read a match of a pattern that appeared after the start", "read", path)
