"""One agent's way through tiers and images. Each test goes on from the last."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, eventually, temporarily
from tests.lab.gpus import SHOWN, WITHHELD, fake_gpus
from tests.lab.playbooks import deploy
from tests.lab.tiers import FOLDER, SERVICE, image_file, marked_tarball, stored_images


@pytest.fixture
def mover(lab):
    return Agent(lab, "mover")


@pytest.fixture(scope="module")
def stored_before(lab):
    return stored_images(lab)


def test_the_engine_was_installed_and_one_image_serves_two_tiers(host, stored_before):
    assert host.package("systemd-container").is_installed
    assert len(stored_before) == 1


def test_a_download_is_checked_and_bad_images_start_nothing(lab, mover, stored_before):
    image = marked_tarball(lab, "second")
    lab.run("systemd-run -q busybox httpd -f -p 127.0.0.1:8099 -h /srv/images")
    lab.run("cd /srv/images && tar -Pcf climber.tar ../open/file")
    lab.run("mkdir -p /srv/images/loose/usr/bin && chown alice /srv/images/loose/usr/bin")
    bad = {
        "forged": ("chroot", {"file": "http://127.0.0.1:8099/busybox.tar", "sha256": "0" * 64}, "has the digest"),
        "climber": ("chroot", image_file(lab, "/srv/images/climber.tar"), "'../open/file' leads out of its folder"),
        "exposed": ("nspawn", "/srv/work", "can be changed or replaced by someone other than root"),
        "loose": ("chroot", "/srv/images/loose", "/srv/images/loose/usr/bin can be changed by someone other than root"),
    }
    agents = {name: {"isolation": tier, "image": source} for name, (tier, source, _message) in bad.items()}
    agents["mover"] = {**SERVICE, "isolation": "chroot", "image": {**image, "file": "http://127.0.0.1:8099/second.tar"}}
    outcome = deploy(lab.name, agents, succeeds=False)
    for name, (_tier, _source, message) in bad.items():
        assert message in outcome.text
        assert Agent(lab, name).run("true").returncode == 125
    assert mover.sh('cat /app/mark; echo kept >"$SANDBOX_DATA/note"').stdout == "second\n"
    assert len(stored_images(lab) - stored_before) == 1


def test_a_failed_build_leaves_the_service_as_it_was(lab, mover):
    before = mover.service_pid(), stored_images(lab)
    policy = {**SERVICE, "isolation": "chroot", "image": {**image_file(lab), "sha256": "1" * 64}}
    outcome = deploy(lab.name, {"mover": policy}, succeeds=False)
    assert "mover stays on its last good policy" in outcome.text
    assert (mover.service_pid(), stored_images(lab)) == before


def test_it_moves_with_its_data_and_hands_its_image_on(lab, mover, stored_before):
    """The heir names the image in the very deploy in which its last user lets go of it. The GPUs are fakes."""
    (second,) = stored_images(lab) - stored_before
    agents = {
        "mover": {**SERVICE, "isolation": "nspawn", "image": FOLDER, "gpu": True},
        "heir": {"isolation": "chroot", "image": image_file(lab, "/srv/images/second.tar"), "gpu": True},
    }
    lab.run(f"mkdir -p {FOLDER}/etc/OpenCL/own")
    with fake_gpus(lab):
        deploy(lab.name, agents)
        look = f"for node in {' '.join(SHOWN + WITHHELD)}; do (true <>$node) && echo $node; done"
        for name, shown in {"mover": SHOWN, "heir": SHOWN, "chroot": (), "nspawn": ()}.items():
            assert tuple(Agent(lab, name).sh(look).stdout.split()) == shown
        assert (
            mover.sh('cat /app/mark "$SANDBOX_DATA/note"; nvidia-smi; ls /etc/OpenCL; cat /opt/rocm/version').stdout
            == "image\nkept\nsmi\nown\nrocm\n"
        )
    eventually(lambda: "image" in mover.logs())
    assert second in stored_images(lab)


def test_root_opens_no_file_of_the_image_on_its_way_in(lab, mover):
    """Whoever opens one of these waits for ever."""
    traps = "etc/localtime etc/ld.so.cache usr/lib/locale/C.utf8/LC_CTYPE"
    traps += " usr/lib/locale/locale-archive usr/share/zoneinfo/UTC"
    lay = f"cd {FOLDER} && mkdir -p usr/lib/locale/C.utf8 usr/share/zoneinfo && mkfifo {traps}"
    with fake_gpus(lab), temporarily(lab, lay, f"cd {FOLDER} && rm {traps}"):
        assert mover.run("/nonesuch", timeout=60).returncode == 127


def test_an_image_goes_with_its_last_user_and_a_folder_stays(host, lab, stored_before):
    names = ("mover", "heir", "forged", "climber", "exposed", "loose", "engineless")
    deploy(lab.name, {name: {"state": "absent"} for name in names})
    assert stored_images(lab) == stored_before
    assert sorted(host.file(FOLDER).listdir()) == ["app", "bin", "etc", "usr", "var"]


@pytest.mark.thorough
def test_a_host_without_docker_is_refused_before_any_change(lab):
    outcome = deploy(lab.name, {"engineless": {"isolation": "docker", "image": image_file(lab)}}, succeeds=False)
    assert "Nothing was changed" in outcome.text and "the host has no Docker" in outcome.text
