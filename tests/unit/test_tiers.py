"""The tier record, and the tables and stored plans that must agree with it."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.tiers import TIERS, tier_of
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.images.store import FORMATS
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged.tiers import engines, hooks
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.plan import BACKENDS

from tests.import_graph import reachable_from, under

from .builders import plan_of

TARBALL = {"file": "/srv/root.tar", "sha256": "ab" * 32}
ON_LINUX = [tier for tier in TIERS.values() if "Linux" in tier.platforms]


def launch_in(name):
    return plan_of({"isolation": name, **({"image": TARBALL} if TIERS[name].image_format else {})})["launch"]


def test_every_tier_has_the_code_that_its_record_calls_for():
    compiled = {(platform, kind) for platform, backend in BACKENDS.items() for kind in backend.compile_agent}
    assert {(platform, tier.kind) for tier in TIERS.values() for platform in tier.platforms} == compiled
    assert {tier.kind for tier in ON_LINUX} == hooks.HOOKS.keys()
    assert {tier.image_format for tier in ON_LINUX if tier.image_sources} == FORMATS.keys()
    assert {tier.name for tier in ON_LINUX if tier.kind == "container"} == engines.ENGINE_COMMANDS.keys()


@pytest.mark.parametrize("tier", ON_LINUX, ids=lambda tier: tier.name)
def test_a_launch_gives_its_tier_back(tier):
    assert tier_of(launch_in(tier.name)) is tier


def test_a_container_keeps_the_image_folder_and_the_command_that_0_2_0_gave_it():
    launch = launch_in("podman")
    assert launch["image"].endswith("/images/podman-43709627c9e5577779c6032d")
    arguments = ["_keep", "podman", launch["image"], "bot", str(launch["id"]), launch["profile"]]
    assert hooks.hooks_for(launch).start_command(launch)[3:] == arguments


def test_a_native_run_imports_none_of_the_other_tiers_code():
    tier_code = under("_platform/linux/privileged/tiers", "_model/linux/images", "_state/image_record")
    assert reachable_from(["_platform/linux/privileged/helper_service"]) & tier_code == set()
    assert reachable_from(["_cli/linux"]) >= tier_code
