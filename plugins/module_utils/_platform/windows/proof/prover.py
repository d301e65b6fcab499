"""Proves a plan on Windows: attempts from inside, through the helper's own launcher, and inspection from outside."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from ...._core.proof.canary_site import Site
from ...._core.proof.check import SECRET_VARIABLE, Act, Check, refusal_of
from ...._core.proof.loopback_checks import network_checks
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.network.port_block import LOCAL
from ...._model.network.settings import PROXY_PORT
from ...._model.paths import is_within
from ...._model.plan import Plan
from ...._model.resources import ResourceSpec
from ...._model.results import CheckResult
from ...._model.windows import layout
from ...._state.access import manifest_for
from ...._state.gateway_config import proxy_token
from ...._state.instances import PROBE
from ...._system.windows import messages
from .. import world_access
from ..helper_client import Call
from ..privileged import windows_sandbox
from ..privileged.firewall import firewall_error
from ..privileged.people import Person, WindowsInstance, person_instance, service_instance
from . import checks
from .canaries import canary_site, datagram_echo

PATIENCE = 300


def _attempt(verb: str, acts: list[Act], **request: object) -> tuple[list[str | None], dict[str, Any]]:
    """For each act None, or how it was refused; and the helper's last answer, with the time that the start took."""
    said, text = bytearray(), json.dumps(acts).encode()
    began = time.monotonic()
    with Call(verb, **request) as call:
        # Hanging up ends a probe that hangs.
        timer = threading.Timer(PATIENCE, call.__exit__)
        timer.start()
        try:
            call.answer(said.extend, said.extend)
            start_seconds = time.monotonic() - began
            call.feed(
                messages.INPUT + text[start : start + messages.CHUNK]
                for start in range(0, len(text) + messages.CHUNK, messages.CHUNK)
            )
            answer = call.answer(said.extend, said.extend)
        finally:
            timer.cancel()
    with contextlib.suppress(ValueError, IndexError):
        if isinstance(refusals := json.loads(said.splitlines()[-1]), list) and len(refusals) == len(acts):
            return refusals, {**answer, "start_seconds": start_seconds}
    raise SandboxError(
        f"the probe gave no result: {said.decode(errors='replace').strip()[-500:] or 'it ended with status ' + str(answer['status'])}"
    )


class Prover:
    def __init__(self, site: Site, echo_port: int) -> None:
        self._site, self._echo_port = site, echo_port

    def probe(self, evidence: Evidence) -> None:
        plan = evidence.plan
        if not plan["launch"]["account"]:
            windows_sandbox.inspect(evidence)
            return
        try:
            evidence.add_results(_host_facts(plan))
            udp = refusal_of(
                "network.direct", "exchange UDP with the host's loopback", "exchange_datagram", LOCAL, self._echo_port
            )
            shared = [*checks.canary_checks(plan), udp]
            self._try(evidence, service_instance(plan), shared, [])
            if plan["people"]:
                instance = person_instance(plan, PROBE, 0, is_locked=True)
                lent, own = checks.people_checks(plan, instance)
                port = layout.gateway_ports(plan["launch"]["id"]).actual(PROXY_PORT)
                own.append(
                    Check(
                        "people.apart", "connect to the gateway of the service's account", ("connect_tcp", LOCAL, port)
                    )
                )
                self._try(evidence, instance, shared + own, lent)
        except (SandboxError, OSError) as error:
            evidence.add("process.launch", False, "attempted", str(error))
            return
        evidence.probed = True
        evidence.add("process.launch", True, "attempted", "start a command through the launcher: worked")

    def _try(self, evidence: Evidence, instance: WindowsInstance, given: list[Check], lent: list[ResourceSpec]) -> None:
        plan, secret = evidence.plan, os.urandom(8).hex()
        network = network_checks(self._site, layout.gateway_ports(instance.number), proxy_token(instance.name))
        every = [*given, *checks.policy_checks(plan, instance, secret), *network]
        twins = list({check.twin: None for check in every if check.twin})
        outside = dict(zip(twins, _attempt("outside", twins)[0]))
        request = {
            "plan": plan,
            "seat": instance,
            "lent": lent,
            "canary": self._site.gateway_settings(),
            "variables": {SECRET_VARIABLE: secret},
        }
        refusals, answer = _attempt("probe", [check.act for check in every], **request)
        evidence.boot_seconds = answer["start_seconds"]
        evidence.add_results(CheckResult(*fact) for fact in answer["facts"])
        for check, refusal in zip(every, refusals):
            check.weigh(evidence, refusal, outside)


def _host_facts(plan: Plan) -> Iterator[CheckResult]:
    fault = firewall_error()
    yield CheckResult(
        "network.direct", not fault, f"its firewall rules are enforced{f', because {fault}' if fault else ''}"
    )
    if plan["network"]["publish"]:
        yield CheckResult(
            "network.publish", not fault, "its filters let it listen on the published ports, for loopback alone"
        )
    closed = {
        (spec["path"].lower(), mode) for spec in plan["prepare"] if spec["kind"] == "access" for mode in spec["modes"]
    }
    granted = plan["files"]["write"] + plan["files"]["hide"]
    for control, things, found in (
        ("files.write", "shared folder", world_access.open_to_changes(plan["launch"]["contained"])),
        ("files.profiles", "profile", world_access.open_profiles(plan["launch"]["contained"])),
    ):
        granted += plan["files"]["read"] * (control == "files.profiles")
        left = [
            path
            for path, mode in found.items()
            if (path.lower(), mode) not in closed and not any(is_within(path, each) for each in granted)
        ]
        yield CheckResult(
            control, not left, f"no {things} is open to it{''.join(f', since {path} is' for path in left[:1])}"
        )


@contextlib.contextmanager
def proving(_plans: list[Plan]) -> Iterator[Prover]:
    with canary_site() as site, datagram_echo() as echo_port:
        yield Prover(site, echo_port)


def try_as_unauthorised_user(evidence: Evidence) -> None:
    """No stranger can be signed in, so the helper's own rule is asked about one."""
    try:
        manifest_for(evidence.plan["name"], Person("a stranger", 0, ["S-1-0-0"], ""))
    except SandboxError:
        evidence.add("people.access", True, "inspected", "somebody who is not listed is refused")
    else:
        evidence.add("people.access", False, "inspected", "somebody who is not listed is let in")
