from __future__ import annotations

import base64
import contextlib
import os

import pytest
import winrm

from tests.lab.windows.real_host import PERSON

PORT = 5985


class RealWindows:
    # A port on its loopback that answers.
    open_port = PORT
    enforces_limits = True

    def __init__(self, user):
        address = f"http://{os.environ['WINDOWS_HOST']}:{PORT}/wsman"
        self._winrm = winrm.Protocol(address, transport="ntlm", username=user, password=os.environ["WINDOWS_PASSWORD"])

    def shell(self, line, directory=None, answers=""):
        """Run a line in cmd.exe, with `answers` as all of its input."""
        shell = self._winrm.open_shell(working_directory=directory, codepage=65001)
        try:
            command = self._winrm.run_command(shell, line, console_mode_stdin=False)
            # WinRM refuses input for a command that has ended already.
            with contextlib.suppress(winrm.exceptions.WinRMError):
                self._winrm.send_command_input(shell, command, answers.encode(), end=True)
            output, errors, status = self._winrm.get_command_output(shell, command)
        finally:
            self._winrm.close_shell(shell)
        return status, (output + errors).decode(errors="replace")

    def must(self, line, directory=None):
        status, output = self.shell(line, directory)
        assert status == 0, output
        return output

    def powershell(self, script):
        encoded = base64.b64encode(f"$ProgressPreference = 'SilentlyContinue'; {script}".encode("utf-16-le")).decode()
        return self.must(f"powershell -NoProfile -OutputFormat Text -EncodedCommand {encoded}")


@pytest.fixture(scope="session")
def windows():
    return RealWindows(os.environ["WINDOWS_USER"])


@pytest.fixture(scope="session")
def alice():
    return RealWindows(PERSON)
