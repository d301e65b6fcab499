from __future__ import annotations

import random

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._standalone.privileged_settings import replaceable_path


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("{ path=/srv/app/run ; argv[]=/srv/app/run", "/srv/app/run"),
        ("/bin/sh -c '. /srv/app/a/b'", "/srv/app/a/b"),
        ("append:/srv/app/log", "/srv/app/log"),
        ("/srv/app/hidden /srv/app/open", "/srv/app/open"),
        ("/bin/mkdir -p /srv/app /srv/app/", None),
        ("/srv/app/hidden/key (ignore_errors=no)", None),
        ("/srv/application/run /old/srv/app/run", None),
    ],
)
def test_only_what_the_service_can_replace_is_found(value, found):
    assert replaceable_path(value, ["/srv/app"], ["/srv/app/hidden"]) == found


def test_a_granted_file_can_be_rewritten(tmp_path):
    (script := tmp_path / "script").touch()
    assert replaceable_path(f"/bin/sh {script}", [str(script)], []) == str(script)


def test_a_grant_is_found_whatever_its_name():
    chance = random.Random(13)
    for _round in range(300):
        grant = "/srv/a" + "".join(chance.choices("ab .*+$\\([é%", k=chance.randint(0, 8)))
        assert replaceable_path(f"/bin/sh {grant}/run now", [grant], []) == f"{grant}/run"
        assert replaceable_path(f"/bin/sh {grant}x/run now", [grant], []) is None
