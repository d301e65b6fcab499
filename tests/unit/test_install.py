"""The key `install`, its plan, and the parts of the host's work that need no sandbox."""

from __future__ import annotations

import json
import os
import random
import string
import subprocess
from urllib.parse import quote

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.revocation import revokes, revokes_from_process
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.install import satisfies
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.install import registries
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.install.copying import Copier
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.install.network import plan_network
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.platform_keys import without_missing_keys
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

from .builders import load, plan_of, policy_of

CLAUDE = {"presets": "claude-code", "install": {"version": "2.1.358"}}


def install_of(agent, **options):
    return next(spec for spec in plan_of(agent, **options)["prepare"] if spec["kind"] == "install")


def test_a_preset_without_a_version_installs_nothing():
    defaults = {"install": {"mirror": {"npm": "https://a:b@npm.example/"}, "minutes": 5}}
    policy = policy_of({"presets": "claude-code"}, sandbox_defaults=defaults)
    assert "install" not in policy.settings
    assert policy.mirror_logins == {}


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({**CLAUDE, "install": {"version": "latest"}}, "not one exact version"),
        ({**CLAUDE, "install": {"version": "2.1.x"}}, "not one exact version"),
        ({**CLAUDE, "install": {"version": "2.1"}}, "is a range to npm"),
        ({**CLAUDE, "install": {"version": 2.1}}, "Put it in quotes"),
        ({"install": {"version": "1.0.0"}}, "no preset names a package"),
        ({**CLAUDE, "presets": ["claude-code", "aider"]}, "both install.npm and install.pip"),
        ({"install": {"allow": "a.example"}}, "nothing to install"),
        ({"install": {"npm": "tool"}}, "nothing to install"),
        ({"install": {"npm": "tool@1.0.0", "version": "1.0.0"}}, "Give its name alone"),
        ({"install": {"pip": "--index-url=x", "version": "1"}}, "not a Python package"),
        ({"install": {"command": "x", "node": "^20"}}, "not a range"),
        ({"install": {"command": "x", "minutes": 0}}, "whole number of minutes"),
        ({"install": {"command": "x", "mirror": {"npm": "http://a:hunter2@b.example"}}}, "only over https"),
        ({"install": {"command": "x", "mirror": {"npm": "https://a:1/hunter2@b.example"}}}, "urlencode"),
        ({"install": {"command": "x"}, "isolation": "chroot", "image": "/srv/image"}, "chroot does not have this key"),
    ],
)
def test_bad_input_gets_one_error(agent, words):
    (message,) = load(sandbox_agents={"bot": agent})[1]
    assert words in message
    assert "hunter2" not in message


@pytest.mark.parametrize("system", ["Darwin", "Windows"])
def test_other_platforms_refuse_it_by_name(system):
    problems = Problems()
    without_missing_keys(policy_of(CLAUDE), system, problems, [])
    (message,) = problems.messages
    assert "install.version" in message


def test_only_the_install_and_the_code_that_it_reads_name_its_folder():
    own = {"install": {"command": "make"}, "code": "folder"}
    folder = install_of(own, code_digest="a")["path"]
    unrelated = {"environment": {"A": "b"}, "install": {"command": "make", "minutes": 3, "size": "1G"}}
    assert install_of({**own, **unrelated}, code_digest="a")["path"] == folder
    assert install_of(own, code_digest="b")["path"] != folder
    assert install_of({**own, "install": {"command": "make all"}}, code_digest="a")["path"] != folder
    assert install_of(CLAUDE, code_digest="a")["path"] == install_of(CLAUDE, code_digest="b")["path"]


def test_a_change_of_it_ends_no_run():
    old, new = plan_of(CLAUDE), plan_of({**CLAUDE, "install": {"version": "2.0.0", "allow": "a.example"}})
    assert old["generation"] != new["generation"]
    for pair in ((old, new), (new, old), (old, plan_of({"presets": "claude-code"}))):
        assert not revokes(*pair)
        assert not revokes_from_process(*pair)


def test_its_sandbox_has_nothing_of_the_agents_but_what_is_hidden():
    files = {
        "read": "/srv/private",
        "write": "/srv/private-too",
        "hide": "/usr/share/key",
        "config": {"/etc/a": "private"},
    }
    agent = {**CLAUDE, "files": files, "environment": {"A": "private"}, "secrets": {"PRIVATE": "x"}}
    launch = install_of(agent)["job"]["launch"]
    assert "private" not in json.dumps([launch["view"], launch["environment"], launch["secrets"]]).lower()
    assert not any(mount.get("write") for mount in launch["view"])
    assert "/usr/share/key" in [mount["path"] for mount in launch["view"] if mount["kind"] == "hide"]
    assert launch["profile"] != plan_of(agent)["launch"]["profile"]


def test_the_words_of_its_command_stay_words(tmp_path):
    chance = random.Random(1)
    words = ["".join(chance.choices(string.printable, k=chance.randrange(12))) for _word in range(200)]
    script = install_of({"install": {"command": ["printf", r"%s\0", *words]}})["job"]["launch"]["command"][2]
    printed = subprocess.run(["sh", "-ec", script.partition("\n")[2]], cwd=tmp_path, capture_output=True, check=True)
    assert printed.stdout.decode().split("\0")[:-1] == words


def test_a_mirrors_password_reaches_only_the_gateway():
    chance = random.Random(2)
    for _round in range(5):
        password = "pass" + "".join(chance.choices(string.punctuation + string.ascii_letters, k=16))
        mirror = f"https://:{quote(password, safe='')}@npm.example/path/"
        agent = {**CLAUDE, "install": {"version": "1.0.0", "mirror": {"npm": mirror}}}
        job = install_of(agent)["job"]
        network = plan_network(job, registries.find_registries(job["settings"], policy_of(agent).mirror_logins), {})
        assert [each["key"] for each in network.gateway["credentials"].values()] == [password]
        assert network.gateway["allow"] == ["GET,HEAD https://npm.example:443/*"]
        shown = json.dumps([plan_of(agent), network.mounts, network.variables])
        assert json.dumps(password)[1:-1] not in shown
        assert quote(password, safe="") not in shown


@pytest.mark.parametrize(
    ("text", "login"),
    [
        ("//npm.example/:_authToken=t", "Bearer t"),
        ('\ufeff//npm.example/a/:_authToken = "t;u" \r\n//npm.example/:_authToken=other', "Bearer t;u"),
        ("//npm.example/a:_auth=YTpi== ; a comment", "Basic YTpi=="),
        ("//npm.example/:username=a\n//npm.example/:_password=Yg==", "Basic YTpi"),
        ("//npm.example/:_authToken=${LAB_TOKEN}", "Bearer from-variable"),
        ("; //npm.example/:_authToken=t\n//npm.example/b/:_authToken=t\n//npm.example.evil/:_authToken=t", None),
    ],
)
def test_npms_login_is_that_of_the_registrys_longest_path(monkeypatch, text, login):
    monkeypatch.setenv("LAB_TOKEN", "from-variable")
    assert registries.npm_login(registries.parse_npmrc(text), "https://npm.example/a/") == login


def test_versions_are_compared_by_number():
    assert [satisfies(each, ">=3.10,<3.13") for each in ("3.9.2", "3.10.0", "3.12.9", "3.13.0")] == [0, 1, 1, 0]


def copy(source, most_bytes=1 << 20):
    parent = os.open(source.parent, os.O_RDONLY)
    try:
        Copier(most_bytes).copy_folder(parent, source.name, f"{source}.copy")
    finally:
        os.close(parent)
    return source.with_suffix(".copy")


def test_the_copy_has_no_set_id_bit_and_follows_no_link(tmp_path):
    (source := tmp_path / "left").mkdir()
    (source / "program").write_text("text")
    (source / "program").chmod(0o6777)
    os.link(source / "program", source / "same")
    (source / "up").symlink_to(tmp_path)
    os.mkfifo(source / "pipe")
    made = copy(source)
    assert {path.name: path.lstat().st_mode for path in made.iterdir()} == {
        "program": 0o100755,
        "same": 0o100755,
        "up": 0o120777,
    }
    assert (made / "same").samefile(made / "program")
    assert (made / "same").stat().st_mtime_ns == (source / "same").stat().st_mtime_ns


def test_the_copy_is_bounded(tmp_path):
    for name in ("sparse", "many", "deep"):
        (tmp_path / name).mkdir()
    with open(tmp_path / "sparse/file", "wb") as file:
        file.truncate(1 << 32)
    for number in range(200):
        (tmp_path / f"many/{number}").touch()
    (tmp_path / "deep" / ("d/" * 101)).mkdir(parents=True)
    for name, words in (("sparse", "install.size"), ("many", "install.size"), ("deep", "100 deep")):
        with pytest.raises(SandboxError, match=words):
            copy(tmp_path / name, most_bytes=150 << 10)
