"""However a deploy fails, the agent is under its old policy, under its new one or stopped, until the next deploy."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.lab.agents import STATE
from tests.lab.playbooks import deploy, remove
from tests.lab.replays import STRIDE, Replay, interruptions
from tests.lab.tiers import image_file, stored_images


def test_a_killed_change_can_be_taken_back(two):
    two.assert_converges("old")
    before = two.host.run(f"find {STATE} /etc/systemd/system ! -path '*/audit/*' | sort").stdout
    for _turn in interruptions(lambda _turn: two.replays["new"]):
        two.assert_converges("old")
        assert two.host.run(f"find {STATE} /etc/systemd/system ! -path '*/audit/*' | sort").stdout == before


def test_a_full_disk(two):
    for free_pages in range(0, 60, STRIDE * 2):
        two.assert_converges("old")
        two.host.run(f"cat /dev/zero >{STATE}/filler; truncate -s -{free_pages * 4096} {STATE}/filler")
        result = two.replays["new"].apply(succeeds=None)
        assert not result.get("failed") or "No space left" in result["msg"]
        assert two.assert_never_open() == "new" or result["failed"]
        two.host.run(f"rm {STATE}/filler")
    two.assert_converges("new")


def test_the_emergency_stop_works_on_a_full_disk(two):
    two.assert_converges("old")
    two.host.run(f"cat /dev/zero >{STATE}/filler; agent-sandbox stop twofold", check=False)
    assert two.host.run(f"pgrep -u {two.agent.account}", check=False).stdout == ""
    assert two.side() == "stopped"
    two.host.run(f"rm {STATE}/filler; agent-sandbox resume twofold")


def test_opposite_deploys_at_once(two):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda side: two.replays[side].apply(), ["old", "new"] * 2))
    side = two.assert_never_open()
    assert not two.replays[side].apply()["changed"]


DAMAGE = {
    "cut short": "truncate -s 50 {}",
    "emptied": ": >{}",
    "deleted": "rm {}",
    "changed": "sed -i 's/old/odd/; s/gateway/getaway/' {}",
    "hollow": """echo '{{"version": 1}}' >{}""",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_records(two, damage):
    two.assert_converges("old")
    for record in (two.agent.manifest, f"{STATE}/host.json"):
        two.host.run(DAMAGE[damage].format(record))
    two.host.run(f"echo junk >{STATE}/agents/twofold/proof.json; agent-sandbox status")
    assert two.assert_never_open() == "old"
    assert "manifest.json" in two.agent.broken()["process.launch"]
    two.assert_converges("old")
    assert two.agent.broken() == {}


def test_with_its_manifest_and_the_copy_damaged_nothing_starts(two):
    two.host.run(f"cp {two.agent.manifest} /root/backup; for file in {two.agent.manifest}*; do echo junk >$file; done")
    assert two.side() == "stopped"
    assert "Restore it from a backup" in two.replays["new"].apply(succeeds=False)["msg"]
    two.host.run(f"cp /root/backup {two.agent.manifest}")
    two.assert_converges("new")


def test_a_removal_or_a_first_deploy_that_is_killed_at_any_step(two):
    removal = Replay(two.host, "removal", partial(remove, two.host.name, "all"))
    left = f"""cat {two.agent.data}/file; getent passwd | grep agent
        find /etc/systemd /usr/local -name '*agent*sandbox*' ! -empty"""

    def forget_used_ids():
        """The recorded deploy reuses its account's id, which a removal retires."""
        removal.apply()
        assert two.host.run(left).stdout == "precious\n"
        two.host.run(f"rm -f {STATE}/host.json*")

    forget_used_ids()
    for turn in interruptions(lambda _turn: two.replays["old"]):
        assert two.assert_never_open() in ("old", "stopped")
        two.assert_converges("old")
        removal.interrupt(1 + turn * STRIDE)
        assert two.assert_never_open() in ("old", "stopped")
        forget_used_ids()


def test_planted_links_never_steer_root(two):
    """The agent plants links wherever it can. Then come a deploy with a chown, a proof, a removal and a purge."""
    two.assert_converges("new")
    two.host.run("mkdir -p /srv/victim && echo untouched >/srv/victim/file && chown -R alice: /srv/victim")
    look = "find /srv/victim -printf '%p %u %m %s %C@\\n'"
    before = two.host.run(look).stdout
    plant = """for folder in ~ "$SANDBOX_DATA"; do cd "$folder"; mkdir -p a/b; ln -s /srv/victim a/b/link
        for name in .config .local temp home data .gitconfig; do ln -s /srv/victim $name; done
        ln -s /srv/victim/file manifest.json; done"""
    two.agent.sh(plant, check=True)
    two.host.run(f"chown -Rh root: {two.agent.data}")
    two.assert_converges("old")
    assert two.agent.broken() == {}
    for purge in (False, True):
        remove(two.host.name, "all", sandbox_purge=purge)
    assert two.host.run(look).stdout == before


def test_a_killed_build_goes_with_the_next_deploy_or_the_removal(two):
    host = two.host
    host.run("cd $(mktemp -d) && mkdir usr && tar -cf /srv/bare.tar usr")
    policy = {"isolation": "chroot", "image": image_file(host, "/srv/bare.tar")}
    imaged = Replay(host, "imaged", partial(deploy, host.name, {"builder": policy}))
    native = Replay(host, "native", partial(deploy, host.name, {"builder": {}}))
    for go_on in (native.apply, partial(remove, host.name, "builder")):
        assert imaged.interrupt("sync --file-system")
        assert stored_images(host) == {"partial"}
        go_on()
        assert stored_images(host) == set()
