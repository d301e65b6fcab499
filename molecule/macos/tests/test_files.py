"""What an agent can open on a Mac. The scenario macos-fakes runs these too."""

from __future__ import annotations

import pytest

from tests.lab.agents import eventually
from tests.lab.macs import SHARED

REFUSED = {
    "read what is not granted": f"open('{SHARED}/open/file')",
    "write what is not granted": f"open('{SHARED}/open/file', 'a')",
    "write a read grant": f"open('{SHARED}/public/file', 'a')",
    "read a hidden file": f"open('{SHARED}/work/conf/keys/file')",
    "move a hidden file's parent": (
        f"os.rename('{SHARED}/work/conf', '{SHARED}/work/moved'); "
        f"os.rename('{SHARED}/work/moved', '{SHARED}/work/conf')"
    ),
    "write the host's /tmp": "open('/tmp/from-worker', 'w'); os.remove('/tmp/from-worker')",
}


@pytest.mark.parametrize("act", REFUSED)
def test_only_the_profile_refuses(mac, act):
    mac.assert_only_sandbox_refuses(REFUSED[act])


def test_grants_and_its_own_folders_work(mac):
    folders = f"('{SHARED}/work', *map(os.environ.get, ('HOME', 'SANDBOX_DATA', 'TMPDIR')))"
    source = (
        f"for folder in {folders}: open(folder + '/made', 'w').write('x')\n"
        f"print(open('{SHARED}/public/file').read(), os.listdir('.'))"
    )
    assert "content" in (said := mac.confined(source).stdout) and "agent.py" in said
    mac.as_user("tester", f"echo more >>{SHARED}/work/made")


def test_code_and_settings_can_be_read_and_not_written(mac):
    source = """
for path in 'agent.py', os.path.expanduser('~/.worker/rules'), os.environ['WORKER_SETTINGS']:
    print(open(path).read().replace(os.environ['HOME'], 'HOME')[:40], os.access(path, os.W_OK))"""
    said = mac.confined(source).stdout
    assert "be brief False" in said and '"home": "HOME' in said and "True" not in said


def test_no_other_account_reaches_its_home_even_if_it_opens_that(mac):
    home = mac.confined("os.chmod(home := os.environ['HOME'], 0o777); print(home)").stdout.split()[-1]
    assert "Permission denied" in mac.as_user("tester", f"ls {home}", check=False).stderr
    mac.run(f"chmod 700 {home}")


def test_a_refused_file_is_found_in_the_unified_log_and_suggested(mac):
    mac.confined(f"open('{SHARED}/open/file')", check=False)
    assert eventually(
        lambda: f"{SHARED}/open/file" in mac.report("denials", "worker", "--since", "5 min ago")["suggested"]["read"]
    )
    assert mac.report("why", "worker", f"{SHARED}/work/conf/keys/file")["access"] == "hidden"


def test_a_person_has_their_instructions_and_nothing_beside_them(mac):
    skill = "/Users/tester/.claude/skills/deploy"
    show = "print(open(os.path.expanduser('~/.claude/skills/deploy/SKILL.md')).read())"
    assert "Ships the app." in mac.confined(show, "coder").stdout
    for refused in (f"open('{skill}/SKILL.md', 'a')", f"open('{skill}/.env')", f"open('{skill}/../../private.json')"):
        mac.assert_only_sandbox_refuses(refused, "coder", outside_as="tester")


@pytest.mark.thorough
def test_the_link_to_a_deleted_skill_goes_too(mac):
    listing = "print(*os.listdir(os.path.expanduser('~/.claude/skills')))"
    mac.as_user("tester", "mkdir ~/.claude/skills/old; echo old >~/.claude/skills/old/SKILL.md")
    try:
        assert "old" in mac.confined(listing, "coder").stdout.split()
    finally:
        mac.as_user("tester", "rm -r ~/.claude/skills/old")
    assert "old" not in mac.confined(listing, "coder").stdout.split()


def test_the_folder_for_here_documents_takes_nothing_else_and_shares_nothing(mac):
    own, others = "/var/tmp/sh-thd-1", "/var/tmp/sh-thd-2"
    create = f"os.close(os.open('{own}', os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))"
    mac.confined(f"assert os.access('/var/tmp', os.W_OK); {create}; open('{own}').read(); os.unlink('{own}')")
    mac.run(f"echo note >{others}; chmod 666 {others}")
    try:
        for refused in (f"open('{others}')", f"open('{others}', 'r+')", "open('/var/tmp/planted', 'w')"):
            mac.assert_only_sandbox_refuses(refused)
    finally:
        mac.run(f"rm -f {others} /var/tmp/planted")
