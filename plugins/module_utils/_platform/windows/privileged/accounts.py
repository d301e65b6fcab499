"""The local users that agents run as. Only this host knows their passwords."""

from __future__ import annotations

import os

from ...._engine.reconcile import State
from ...._model.errors import SandboxError
from ...._model.host import HOST
from ...._model.windows import layout
from ...._state.state_file import read_record, write_record
from ...._system.files import remove_if_empty, unlink
from ...._system.windows import api, security
from ...._system.windows.tokens import Token
from . import powershell

# Without it, an account cannot reach a folder unless it may enter all those above.
KEPT_PRIVILEGE = "SeChangeNotifyPrivilege"
LOGINS = f"{HOST.state}\\logins"
NO_BATCH_RIGHT = (
    f'If Group Policy sets "Log on as a batch job", it must list {layout.group("NAME")} and {layout.GATEWAY_ACCOUNT}, '
    'and "Deny log on as a batch job" must not cover them'
)


def _login_file(account: str) -> str:
    return f"{LOGINS}\\{account}.json"


def sandbox_sids() -> set[str]:
    """Return the SID of every account that this collection has made on the host."""
    files = os.listdir(LOGINS) if os.path.isdir(LOGINS) else []
    accounts = [file.removesuffix(".json") for file in files if file.endswith(".json")]
    return set(filter(None, map(security.local_sid_of, accounts)))


def sign_in(account: str) -> Token:
    try:
        token = Token.sign_in(account, read_record(_login_file(account))["password"])
        token.drop_privileges(but=KEPT_PRIVILEGE)
        return token
    except KeyError:
        raise SandboxError(f"this host has lost the password of {account}. Deploy again.") from None
    except OSError as error:
        remedy = f" {NO_BATCH_RIGHT}." if api.error_code(error) == api.ERROR_LOGON_TYPE_NOT_GRANTED else ""
        raise SandboxError(f"{account} cannot sign in as a batch job: {error.strerror}{remedy}") from None


def restore_logon_denials(account: str) -> None:
    """Give back the denials that Group Policy has taken from the account since the deploy."""
    powershell.ask("Restore-AgentLogonDenial", {"name": account})


class LocalUser(powershell.EngineResource):
    def __init__(self, name: str, groups: list[str]) -> None:
        super().__init__(f"account {name}", "AgentUser", {"name": name, "groups": groups})
        self._name = name

    def observe(self) -> State | None:
        state = super().observe()
        if not state:
            return {"password": "kept for an account that is gone"} if os.path.exists(_login_file(self._name)) else None
        return {**state, "able to sign in": self._can_sign_in()}

    def drift(self) -> str | None:
        drift = super().drift()
        return f"{drift}. {NO_BATCH_RIGHT}" if drift and "not able to sign in" in drift else drift

    def _can_sign_in(self) -> bool:
        try:
            with sign_in(self._name):
                return True
        except SandboxError:
            return False

    def desired(self) -> State:
        return {**super().desired(), "able to sign in": True}

    def apply(self, before: State | None) -> None:
        # With a new password, the account would lose what DPAPI has encrypted for it. It may only lack a right.
        if before and "able to sign in" in before:
            super().apply(before)
            if self._can_sign_in():
                return
        password = os.urandom(32).hex() + "aA1!"
        write_record(_login_file(self._name), {"password": password})
        powershell.ask("Set-AgentUser", {**self.spec(), "password": password})
        # If Windows still refuses, this raises with its reason.
        with sign_in(self._name):
            pass

    def remove(self) -> None:
        if super().observe():
            super().remove()
        unlink(_login_file(self._name))
        remove_if_empty(LOGINS)
