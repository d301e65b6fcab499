"""A change of a secret or a config file also ends the runs in progress."""

from __future__ import annotations

from tests.lab.playbooks import deploy


def test_a_replaced_secret_and_a_new_settings_file_end_a_run(fresh, worker):
    policy = {"secrets": {"TOKEN": "first-s3cret"}}
    deploy(fresh.name, {"worker": policy})
    for change in ({"secrets": {"TOKEN": "second-s3cret"}}, {"files": {"config": {"/etc/worker.conf": "strict"}}}):
        with worker.in_background("true") as run:
            policy.update(change)
            deploy(fresh.name, {"worker": policy})
            assert run.wait(30) != 0
