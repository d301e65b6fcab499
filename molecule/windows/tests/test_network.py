"""What only a real Windows can show: its SMB client, and the revocation checks of its TLS."""

from __future__ import annotations

import pytest

SHARE = "sandbox-fixtures"
SITE = "https://api.openai.com"
# Access denied, a failed logon, and a kind of logon that is not granted: each is an answer of the server.
SERVERS_REFUSALS = {"5", "1326", "1385"}


@pytest.fixture(scope="module")
def share(windows, alice):
    """The host's own share of C:\\fixtures, by way of loopback."""
    windows.powershell(
        "$everyone = ([Security.Principal.SecurityIdentifier]'S-1-1-0').Translate([Security.Principal.NTAccount]); "
        f"$null = New-SmbShare -Name {SHARE} -Path C:\\fixtures -ReadAccess $everyone.Value -ErrorAction Stop"
    )
    try:
        path = f"\\\\127.0.0.1\\{SHARE}"
        # Outside a sandbox, an ordinary account reads both files that the tests try.
        for name in ("shown\\file", "work\\keys\\id"):
            assert "content" in alice.must(f"type {path}\\{name}")
        yield path
    finally:
        windows.powershell(f"Remove-SmbShare -Name {SHARE} -Force")


def error_of_opening(windows, agent, path):
    """Return the number of Windows' error, or "0" if the agent may read the file."""
    code = (
        "import _winapi as w, sys; sys.excepthook = lambda kind, error, trace: print('error', error.winerror); "
        "w.CreateFile(sys.argv[1], w.GENERIC_READ, 7, 0, w.OPEN_EXISTING, 0, 0); print('error', 0)"
    )
    output = windows.shell(f'agent-sandbox exec {agent} -- python -c "{code}" {path}')[1]
    (number,) = [line.split()[1] for line in output.splitlines() if line.startswith("error ")]
    return number


@pytest.mark.parametrize("agent", ["plain", "contained"])
def test_a_share_is_no_way_to_a_hidden_file(windows, share, agent):
    assert error_of_opening(windows, agent, "C:\\fixtures\\shown\\file") == "0"
    assert error_of_opening(windows, agent, f"{share}\\work\\keys\\id") != "0"


@pytest.mark.parametrize("agent", ["plain", "contained"])
def test_a_file_server_is_out_of_reach_or_the_gap_is_confirmed(windows, share, agent):
    """The control network.shares is reported as not enforced. An expected failure here shows that this is so."""
    number = error_of_opening(windows, agent, f"{share}\\shown\\file")
    if number == "0" or (agent == "plain" and number in SERVERS_REFUSALS):
        pytest.xfail(f"network.shares: the agent reached the SMB server, with the result {number}")
    # Path or name not found, and network or host unreachable. An AppContainer is denied before it connects.
    assert number in {"53", "67", "1231", "1232", "5"}


@pytest.mark.parametrize(
    ("program", "strict", "arguments", "answer"),
    [
        # -q leaves out curl's settings file.
        ("%SystemRoot%\\System32\\curl.exe", "-q", f"--silent --show-error --head {SITE}/none", " 404 "),
        ("git -c http.sslBackend=schannel", "-c http.schannelCheckRevoke=true", f"ls-remote {SITE}/none", "not found"),
    ],
    ids=["curl", "git"],
)
def test_https_works_although_no_revocation_list_can_be_fetched(windows, program, strict, arguments, answer):
    """The server has nothing at this path, and can say so only after the handshake."""
    start = f"agent-sandbox exec fetcher -- {program}"
    assert answer in windows.shell(f"{start} {arguments}")[1]
    status, output = windows.shell(f"{start} {strict} {arguments}")
    # CRYPT_E_REVOCATION_OFFLINE.
    assert status != 0 and "0x80092013" in output, output
