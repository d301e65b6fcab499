"""Proves a plan on a Mac: attempts from inside, through the real launcher, and each again from outside."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator

from ...._core.proof.check import SECRET_VARIABLE, Act, Check, refusal_of
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.macos import layout
from ...._model.network.port_block import LOCAL
from ...._model.network.settings import PROXY_PORT
from ...._model.plan import Plan
from ...posix.proof.canary_files import CONTENT, PREFIX
from ...posix.proof.canary_home import CanaryHome
from ...posix.proof.conversation import attempt_outside, converse
from ...posix.proof.unauthorised_user import nobody
from ..network import telling
from ..privileged import pf
from ..privileged.hide_rules import pattern_rules
from ..privileged.launch import Furnishing, Identity
from ..privileged.people import Loan, provide
from ..privileged.sandbox import Sandbox, fence_fact
from ..running import end_deserted
from .canaries import OURS, Canaries
from .checks import WAYS_OUT, canary_checks, policy_checks


class Prover:
    """One set of canaries, tried once from outside, serves any number of agents."""

    def __init__(self, canaries: Canaries, plans: list[Plan]) -> None:
        self._canaries = canaries
        self._home = CanaryHome(f"{OURS}/{PREFIX}person", nobody()) if any(plan["people"] for plan in plans) else None
        self._outside: dict[Act, str | None] = {}

    def probe(self, evidence: Evidence) -> None:
        plan = evidence.plan
        try:
            with Sandbox(agent=plan["name"], purpose="probe") as sandbox:
                self._try(evidence, Furnishing(plan, Identity.of_service(plan), sandbox))
            if self._home and plan["people"]:
                self._try_for_person(evidence, self._home)
        except (SandboxError, OSError) as error:
            evidence.add("process.launch", False, "attempted", str(error))
            return
        evidence.probed = True
        evidence.add("process.launch", True, "attempted", "start a command through the launcher: worked")

    def _try_for_person(self, evidence: Evidence, home: CanaryHome) -> None:
        """As the helper would, but for the lock, which the caller holds."""
        plan, steward = evidence.plan, home.steward(evidence, inside="")
        try:
            places, identity = steward.locations, provide(plan, home.person, contextlib.nullcontext)
            with Sandbox(agent=plan["name"], purpose="probe") as sandbox, contextlib.ExitStack() as cleanup:
                furnishing = Furnishing(plan, identity, sandbox)
                loan = Loan(
                    furnishing, home.person, places, opening := steward.opening(), home.terms_of(plan)["patterns"]
                )
                loan.lend()
                shared = Identity.of_service(plan)
                more = [
                    Check("people.apart", "open the service's home", ("read", layout.real(f"{shared.folder}/home"))),
                    Check(
                        "people.apart",
                        "reach the service's gateway",
                        ("connect_tcp", LOCAL, layout.ports_of(shared.number).actual(PROXY_PORT)),
                    ),
                ]
                if places.root:
                    more.append(_late_match(cleanup, places.root))
                    # For a folder that is not there. If Seatbelt rejects them, the deploy fails, and not a person's run.
                    furnishing.rules += pattern_rules(f"{home.home}/absent", plan["people"]["patterns"])
                for tree, private in opening.git_dirs.items():
                    # The script, and the git beside the system's Python.
                    search_path = f"{sandbox.folder}/bin:{os.path.dirname(plan['launch']['python'])}"
                    act = ("find_git_directory", tree, {"PATH": search_path, "GIT_CONFIG_NOSYSTEM": "1"}, private)
                    more.append(Check("git.private", "have git find its private directory", act, must_work=True))
                self._try(evidence, furnishing, [*home.checks_with(plan, furnishing.home), *more], home.plantings(plan))
            loan.hand_back()
        finally:
            steward.finish(killed=False)
        home.inspect(evidence, identity.number)

    def _try(
        self,
        evidence: Evidence,
        furnishing: Furnishing,
        more_checks: Iterable[Check] = (),
        more_acts: Iterable[Act] = (),
    ) -> None:
        """Unlike an agent, the probe is let into a faulty fence, to show what the fault allows."""
        site, secret, python = self._canaries.site, os.urandom(8).hex(), evidence.plan["launch"]["python"]
        checks = [*canary_checks(self._canaries, furnishing), *policy_checks(furnishing, secret), *more_checks]
        if twins := list({check.twin: None for check in checks if check.twin and check.twin not in self._outside}):
            self._outside.update(zip(twins, attempt_outside(twins, site, nobody(), python)))
        if self._outside["find_service", WAYS_OUT[0]]:
            evidence.add(
                "process.ipc",
                False,
                "attempted",
                f"{WAYS_OUT[0]} cannot be looked up outside either, so its refusal shows nothing",
            )

        def start(questions: int, answers: int) -> None:
            furnishing.rules += self._canaries.rules()
            furnishing.start([questions, answers, answers], tag="agent-sandbox-probe")
            evidence.add_results([fence_fact(furnishing.sandbox.pid)])
            # With none of the policy's variables, which could make Python load a library that the agent wrote.
            furnishing.release(
                [python, "-IS", layout.real(layout.PROGRAM), "_acts"],
                {SECRET_VARIABLE: secret, "LC_CTYPE": "UTF-8"},
                "/",
            )

        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(telling(furnishing.identity.instance, {"canary": site.gateway_settings()}))
            except SandboxError as error:
                evidence.add("network.gateway", False, "attempted", str(error))
                raise
            for check, refusal in zip(checks, converse(start, [*(check.act for check in checks), *more_acts], site)):
                check.weigh(evidence, refusal, self._outside)
            if evidence.plan["launch"]["filtered"]:
                self._try_filter(evidence, furnishing.identity.number, python)

    def _try_filter(self, evidence: Evidence, number: int, python: str) -> None:
        """With no Seatbelt, which would refuse these first."""
        site = self._canaries.site
        for account, check in (
            (
                number,
                refusal_of(
                    "network.filter",
                    "connect from the agent's account, outside its profile",
                    "connect_tcp",
                    LOCAL,
                    site.port,
                ),
            ),
            (
                nobody(),
                Check(
                    "network.filter",
                    "reach its gateway from another account",
                    ("connect_tcp", LOCAL, layout.ports_of(number).ports[0]),
                ),
            ),
        ):
            check.weigh(evidence, attempt_outside([check.act], site, account, python)[0], self._outside)
        if cause := pf.unavailable():
            evidence.add("network.filter", False, "inspected", cause)


def _late_match(cleanup: contextlib.ExitStack, checkout: str) -> Check:
    """Makes a match after the checkout was searched, so that only the pattern's own rule can hide it."""
    with open(path := f"{checkout}/late.key", "x", encoding="ascii") as file:
        cleanup.callback(os.unlink, path)
        os.fchmod(file.fileno(), 0o644)
        file.write(CONTENT)
    return refusal_of("files.hide", "read a match of a pattern that appeared after the start", "read", path)


@contextlib.contextmanager
def proving(plans: list[Plan]) -> Iterator[Prover]:
    end_deserted()
    with contextlib.ExitStack() as cleanup:
        yield Prover(Canaries(cleanup), plans)
