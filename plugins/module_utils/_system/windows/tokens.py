"""Access tokens: who a process or a caller is, and signing an account in."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from ctypes import byref, c_void_p
from typing import Any

from . import api, security
from .api import DWORD, call


class Token:
    def __init__(self, handle: c_void_p) -> None:
        self.handle = handle
        self._profile: int | None = None

    @classmethod
    def of_process(cls, process: int | None = None, access: int = api.TOKEN_QUERY) -> Token:
        handle = c_void_p()
        call("OpenProcessToken", process or call("GetCurrentProcess"), access, byref(handle))
        return cls(handle)

    @classmethod
    def of_caller(cls, pipe: int) -> Token:
        """Return the token of whoever wrote the message that was last read from the pipe."""
        handle = c_void_p()
        call("ImpersonateNamedPipeClient", pipe)
        try:
            access = api.TOKEN_QUERY | api.TOKEN_IMPERSONATE | api.TOKEN_DUPLICATE
            call("OpenThreadToken", call("GetCurrentThread"), access, True, byref(handle))
        finally:
            _revert()
        return cls(handle)

    @classmethod
    def sign_in(cls, account: str, password: str) -> Token:
        handle = c_void_p()
        call("LogonUserW", account, ".", password, api.LOGON32_LOGON_BATCH, api.LOGON32_PROVIDER_DEFAULT, byref(handle))
        return cls(handle)

    def __enter__(self) -> Token:
        return self

    def __exit__(self, *_details: object) -> None:
        if self._profile:
            with contextlib.suppress(OSError):
                call("UnloadUserProfile", self.handle, self._profile)
        call("CloseHandle", self.handle)

    def _information(self, kind: int) -> Any:
        size = DWORD()
        with contextlib.suppress(OSError):
            call("GetTokenInformation", self.handle, kind, None, 0, byref(size))
        # from_buffer() needs at least the size of the structure, which has room for one entry.
        buffer = ctypes.create_string_buffer(max(size.value, 64))
        call("GetTokenInformation", self.handle, kind, buffer, size.value, byref(size))
        return buffer

    def user(self) -> str:
        buffer = self._information(api.TokenUser)
        return security.sid_text(api.SID_AND_ATTRIBUTES.from_buffer(buffer).Sid)

    def groups(self, enabled_only: bool) -> list[str]:
        """Return the groups' SIDs. An administrator who is not elevated has Administrators, but disabled."""
        buffer = self._information(api.TokenGroups)
        count = api.TOKEN_GROUPS.from_buffer(buffer).GroupCount
        entries = (api.SID_AND_ATTRIBUTES * count).from_buffer(buffer, api.TOKEN_GROUPS.Groups.offset)
        return [
            security.sid_text(entry.Sid)
            for entry in entries
            if entry.Attributes & api.SE_GROUP_ENABLED or not enabled_only
        ]

    def privileges(self) -> list[str]:
        """Return the privileges' names. Disabled ones count, since the process may enable them."""
        buffer, names = self._information(api.TokenPrivileges), []
        count = api.TOKEN_PRIVILEGES.from_buffer(buffer).PrivilegeCount
        for entry in (api.LUID_AND_ATTRIBUTES * count).from_buffer(buffer, api.TOKEN_PRIVILEGES.Privileges.offset):
            name = ctypes.create_unicode_buffer(128)
            call("LookupPrivilegeNameW", None, byref(entry.Luid), name, api.length_of(name))
            names.append(name.value)
        return names

    def adjust(self, privilege: str, attributes: int) -> None:
        """Enable or remove a privilege. One that the token does not hold is ignored."""
        wanted = api.TOKEN_PRIVILEGES(1)
        wanted.Privileges[0].Attributes = attributes
        call("LookupPrivilegeValueW", None, privilege, byref(wanted.Privileges[0].Luid))
        call("AdjustTokenPrivileges", self.handle, False, byref(wanted), 0, None, None)

    def drop_privileges(self, but: str) -> None:
        """Remove privileges permanently. Even ordinary users have some, such as shutting a workstation down."""
        for name in set(self.privileges()) - {but}:
            self.adjust(name, api.SE_PRIVILEGE_REMOVED)

    def home(self) -> str:
        path = ctypes.create_unicode_buffer(api.LONGEST_PATH)
        call("GetUserProfileDirectoryW", self.handle, path, api.length_of(path))
        return str(path.value)

    def load_profile(self, account: str) -> None:
        """Load the account's profile, which Windows makes at first use. It stays loaded until the token is closed."""
        profile = api.PROFILEINFOW(ctypes.sizeof(api.PROFILEINFOW), api.PI_NOUI, account)
        call("LoadUserProfileW", self.handle, byref(profile))
        self._profile = profile.hProfile

    def environment(self) -> dict[str, str]:
        block, found = c_void_p(), {}
        call("CreateEnvironmentBlock", byref(block), self.handle, False)
        address = block.value or 0
        while entry := ctypes.wstring_at(address):
            address += len(entry.encode("utf-16-le", "surrogatepass")) + 2
            name, _equals, value = entry.partition("=")
            found[name.upper()] = value
        call("DestroyEnvironmentBlock", block)
        return {name: value for name, value in found.items() if name}

    @contextlib.contextmanager
    def impersonated(self) -> Iterator[None]:
        """Act with this token's rights, in the calling thread only."""
        call("ImpersonateLoggedOnUser", self.handle)
        try:
            yield
        finally:
            _revert()


def _revert() -> None:
    try:
        call("RevertToSelf")
    except OSError:
        os._exit(1)  # The thread must not go on as the wrong account.


def enable_privileges(*names: str) -> None:
    with Token.of_process(access=api.TOKEN_ADJUST_PRIVILEGES) as token:
        for name in names:
            token.adjust(name, api.SE_PRIVILEGE_ENABLED)
