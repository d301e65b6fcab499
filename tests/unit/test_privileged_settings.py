from __future__ import annotations

import random

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._standalone import privileged_settings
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


@pytest.mark.parametrize("path", ["%L/app/out.log", "/var/log/%N/out.log", "%L/%p/%H.log"])
def test_a_specifier_does_not_hide_a_replaceable_file(monkeypatch, path):
    monkeypatch.setattr(
        privileged_settings,
        "output",
        lambda *words, **_options: f"StandardOutput=append:{path}" if "cat" in words else "",
    )
    monkeypatch.setattr(
        privileged_settings.systemd,
        "show",
        lambda units, *_names: {units[0]: {"Id": "app.service", "LogsDirectory": "app"}},
    )
    with pytest.raises(SandboxError, match="root use /var/log/app/"):
        privileged_settings.check_privileged_settings("alias.service", [], [], None)


def test_the_parts_of_a_units_name_are_expanded():
    expanded = privileged_settings.expand_specifiers("%p %P %j %i %I %f %%L", r"my-app@a-b\x2dc.service")
    assert expanded == r"my-app my/app app a-b\x2dc a/b-c /a/b-c %L"
