"""One policy in every form that Ansible reads. Once the clean one is deployed, no other may change anything.

Each form is a host of one inventory, and all lead to the same lab host.
"""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.lab.playbooks import CONNECTION, ansible_playbook, remove, run_playbook

FORMS = Path(__file__).parents[1] / "forms"
PASSWORD, SECRET = "made-up-password", "made-up-4711"
CLEAN = (FORMS / "clean.yml").read_text()
AGENTS = yaml.safe_load(CLEAN)["sandbox_agents"]


def encrypted(text):
    return VaultLib().encrypt(text, VaultSecret(PASSWORD.encode())).decode()


def vaulted(text):
    return f"!vault {json.dumps(encrypted(text))}"


def from_notepad(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def from_survey(answer):
    """Mark values as unsafe, as AWX does with survey answers so that Ansible does not template them."""
    return f"sandbox_agents: !unsafe {json.dumps(answer)}\n"


SAME = {
    **{path.name: path.read_text() for path in FORMS.iterdir()},
    "notepad.yml": from_notepad((FORMS / "loose.yml").read_text()),
    "notepad-json.json": from_notepad(json.dumps({"sandbox_agents": AGENTS}, indent=2)),
    "vaulted-file.yml": encrypted(CLEAN).replace("\n", "\r\n"),
    "vaulted-values.yml": CLEAN.replace(SECRET, vaulted(SECRET))
    .replace("/srv/notes", vaulted("/srv/notes\n"))
    .replace("2G", vaulted("2G\n")),
    "vaulted-variable.yml": f"sandbox_agents: {vaulted(yaml.safe_dump(AGENTS))}\n",
    "vaulted-alias.yml": CLEAN.replace(SECRET, '"{{ token }}"') + f"token: {vaulted(SECRET)}\n",
    "vaulted-in-alias.yml": CLEAN.replace(SECRET, vaulted(SECRET)).replace("sandbox_agents:", "mine:")
    + 'sandbox_agents: "{{ mine }}"\n',
    "survey-json.yml": from_survey(json.dumps(AGENTS, indent="\t").replace("\n", "\r\n")),
    "survey-yaml.yml": from_survey(yaml.safe_dump(AGENTS)),
}
# Without this one, the others' "no change" could mean that they were not read.
DIFFERENT = {"another-secret.yml": CLEAN.replace(SECRET, vaulted(f"{SECRET}-2"))}
REFUSED = {
    "misspelt.yml": (CLEAN + "sandbox_default: {network: {deny: [paste.example]}}\n", "Did you mean sandbox_defaults?"),
    "blank-survey.yml": (from_survey(""), "sandbox_agents: it is empty or omitted, and the deploy would remove typed"),
    "list-as-text.yml": (
        CLEAN.replace("[11434]", '"11434, 8080"'),
        # The newest ansible-core masks the first port, which a vaulted file has too.
        ", 8080' is text, which is not split into entries",
    ),
    "undefined.yml": (
        CLEAN.replace("/srv/out", '"{{ outbox }}"'),
        "sandbox_agents.typed.files.write[0]: 'outbox' is undefined",
    ),
    "undefined-in-alias.yml": (
        CLEAN.replace("sandbox_agents:", "mine:").replace("/srv/out", '"{{ outbox }}"')
        + 'sandbox_agents: "{{ mine | combine({}) }}"\n',
        "sandbox_agents: 'outbox' is undefined",
    ),
    "loop.yml": (
        CLEAN.replace("/srv/out", '"{{ one }}"') + 'one: "{{ other }}"\nother: "{{ one }}"\n',
        "sandbox_agents.typed.files.write[0]: its value cannot be templated",
    ),
    "other-vault.yml": (
        CLEAN.replace(SECRET, f"!vault {json.dumps(VaultLib().encrypt(SECRET, VaultSecret(b'other')).decode())}"),
        "sandbox_agents.typed.secrets.TOKEN: its value cannot be templated or decrypted",
    ),
    "cut-survey.yml": (
        from_survey(json.dumps(AGENTS)[:-1]),
        "sandbox_agents: it came as text, which is not plain YAML",
    ),
    "templated-survey.yml": (
        from_survey(json.dumps(AGENTS).replace("2G", "{{ 1 + 1 }}G")),
        "that Ansible does not template",
    ),
}


@pytest.fixture(scope="module")
def deploy(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inventory")
    files = {**SAME, **DIFFERENT, **{name: text for name, (text, _cause) in REFUSED.items()}}
    (folder / "host_vars").mkdir()
    for name, text in files.items():
        (folder / "host_vars" / name).write_bytes(text.encode())
    hosts = dict.fromkeys(["extra-vars", *(Path(name).stem for name in files)])
    (folder / "hosts.yml").write_text(
        from_notepad(yaml.safe_dump({"all": {"hosts": hosts, "vars": {**CONNECTION, "ansible_host": lab.name}}}))
    )
    (folder / "password").write_text(PASSWORD)
    shutil.copytree(FORMS.parents[1] / "shared/agent", folder / "files/agent")
    lab.run("install -d -o alice /srv/notes /srv/notes/private /srv/out")

    def run(*options, succeeds=True):
        inventory = ["-i", folder / "hosts.yml", "--vault-password-file", folder / "password"]
        return ansible_playbook(*inventory, "aiagent.sandbox.deploy", *options, succeeds=succeeds)

    assert run("--limit", "clean").changed
    yield run
    remove(lab.name, "all", sandbox_purge=True)


@pytest.fixture(scope="module")
def everything(deploy):
    return deploy("--check", "--diff", "--limit", "!extra-vars", succeeds=False)


def recap(outcome, name):
    """The newest ansible-core masks each value of a vaulted file wherever it occurs, a count of 3 included."""
    return re.search(
        rf"^{Path(name).stem} +: ok=\S+ +changed=(\d+) +unreachable=0 +failed=(\d+)", outcome.output, re.MULTILINE
    ).groups()


@pytest.mark.parametrize("name", SAME)
def test_a_form_is_the_clean_policy(everything, name):
    assert recap(everything, name) == ("0", "0"), everything.output
    assert f"ok: [{Path(name).stem}]" in everything.output.partition("Apply the policy")[2].partition("TASK")[0]


def test_another_vaulted_value_is_another_policy(everything):
    assert recap(everything, "another-secret") == ("1", "0")


@pytest.mark.parametrize("name", REFUSED)
def test_an_invalid_form_is_refused_with_its_cause(everything, name):
    [line] = [line for line in everything.output.splitlines() if line.startswith(f"fatal: [{Path(name).stem}]")]
    assert REFUSED[name][1] in line


def test_a_surveys_answer_is_never_templated(lab, tmp_path):
    answer = json.dumps({"typed": {"state": f"{{{{ lookup('pipe', 'touch {tmp_path}/ran') }}}}"}})
    (tmp_path / "survey.yml").write_text(from_survey(answer))
    for playbook in ("deploy", "verify"):
        run_playbook(f"aiagent.sandbox.{playbook}", lab.name, {}, "-e", f"@{tmp_path}/survey.yml", succeeds=None)
    assert not (tmp_path / "ran").exists()


def test_no_form_shows_the_secret(everything):
    assert SECRET not in everything.output


def test_json_on_the_command_line_is_the_clean_policy(deploy):
    # Ansible takes one level of backslashes out of NAME=VALUE.
    text = json.dumps(AGENTS).replace("\\", "\\\\")
    outcome = deploy("--limit", "extra-vars", "-e", f"sandbox_agents='{text}'")
    assert not outcome.changed
    assert "ok: [extra-vars]" in outcome.output.partition("Apply the policy")[2].partition("TASK")[0]
