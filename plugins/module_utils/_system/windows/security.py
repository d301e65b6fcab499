"""SIDs and security descriptors, both as text."""

from __future__ import annotations

import contextlib
import ctypes
import os
import string
from collections.abc import Iterator
from ctypes import byref, c_void_p

from ..portable import is_link
from . import api
from .api import BOOL, DWORD, call, length_of

OWNER_AND_DACL = api.OWNER_SECURITY_INFORMATION | api.DACL_SECURITY_INFORMATION
SHARE_ALL = api.FILE_SHARE_READ | api.FILE_SHARE_WRITE | api.FILE_SHARE_DELETE
LONG_PATH_PREFIX = "\\\\?\\"


@contextlib.contextmanager
def binary_sid(sid: str) -> Iterator[c_void_p]:
    pointer = c_void_p()
    call("ConvertStringSidToSidW", sid, byref(pointer))
    try:
        yield pointer
    finally:
        call("LocalFree", pointer)


def sid_text(sid: object) -> str:
    text = c_void_p()
    call("ConvertSidToStringSidW", sid, byref(text))
    return api.take_text(text)


def sid_of_alias(alias: str) -> str:
    with binary_sid(alias) as binary:
        return sid_text(binary)


def sid_of(name: str) -> str | None:
    """Return the SID of a local or domain user or group, or None if there is none of that name."""
    sid, domain = ctypes.create_string_buffer(68), ctypes.create_unicode_buffer(512)
    try:
        call("LookupAccountNameW", None, name, sid, length_of(sid), domain, length_of(domain), byref(DWORD()))
    except OSError as error:
        if api.error_code(error) != api.ERROR_NONE_MAPPED:
            raise
        return None
    return sid_text(sid)


def local_sid_of(name: str) -> str | None:
    """Like sid_of(), for this computer's own accounts. A bare name that it lacks would be asked of the domain."""
    computer = ctypes.create_unicode_buffer(256)
    call("GetComputerNameW", computer, length_of(computer))
    return sid_of(f"{computer.value}\\{name}")


def name_of(sid: str) -> str:
    name, domain = ctypes.create_unicode_buffer(512), ctypes.create_unicode_buffer(512)
    with binary_sid(sid) as binary:
        call("LookupAccountSidW", None, binary, name, length_of(name), domain, length_of(domain), byref(DWORD()))
    return str(name.value)


@contextlib.contextmanager
def descriptor(sddl: str) -> Iterator[c_void_p]:
    pointer = c_void_p()
    call("ConvertStringSecurityDescriptorToSecurityDescriptorW", sddl, api.SDDL_REVISION_1, byref(pointer), None)
    try:
        yield pointer
    finally:
        call("LocalFree", pointer)


@contextlib.contextmanager
def attributes(sddl: str) -> Iterator[object]:
    with descriptor(sddl) as pointer:
        yield byref(api.SECURITY_ATTRIBUTES(ctypes.sizeof(api.SECURITY_ATTRIBUTES), pointer, False))


def make_folder(path: str, sddl: str) -> None:
    """Create a folder with its final ACL, so that it never exists with another."""
    with attributes(sddl) as given:
        call("CreateDirectoryW", LONG_PATH_PREFIX + path, given)


def read_object(handle: int, kind: int) -> str:
    pointer, text = c_void_p(), c_void_p()
    call("GetSecurityInfo", handle, kind, OWNER_AND_DACL, None, None, None, None, byref(pointer))
    try:
        function = "ConvertSecurityDescriptorToStringSecurityDescriptorW"
        call(function, pointer, api.SDDL_REVISION_1, OWNER_AND_DACL, byref(text), None)
    finally:
        call("LocalFree", pointer)
    return api.take_text(text)


def write_object(handle: int, kind: int, sddl: str, flags: int = 0) -> None:
    """Set those of the owner, the DACL and the integrity label that `sddl` has."""
    owner, dacl, label = c_void_p(), c_void_p(), c_void_p()
    with descriptor(sddl) as pointer:
        call("GetSecurityDescriptorOwner", pointer, byref(owner), byref(BOOL()))
        call("GetSecurityDescriptorDacl", pointer, byref(BOOL()), byref(dacl), byref(BOOL()))
        call("GetSecurityDescriptorSacl", pointer, byref(BOOL()), byref(label), byref(BOOL()))
        parts = {
            api.OWNER_SECURITY_INFORMATION: owner,
            api.DACL_SECURITY_INFORMATION: dacl,
            api.LABEL_SECURITY_INFORMATION: label,
        }
        for flag, part in parts.items():
            if part:
                flags |= flag
        call("SetSecurityInfo", handle, kind, flags, owner, None, dacl, label)


def open_handle(path: str, access: int) -> int:
    """Open a file, a folder or a link itself with these rights. The caller closes the handle."""
    flags = api.FILE_FLAG_BACKUP_SEMANTICS | api.FILE_FLAG_OPEN_REPARSE_POINT
    try:
        return int(
            call("CreateFileW", LONG_PATH_PREFIX + path, access, SHARE_ALL, None, api.OPEN_EXISTING, flags, None)
        )
    except OSError as error:
        error.filename = path
        raise


def is_at(handle: int, path: str) -> bool:
    """Return True if the open file has this very path, so that no link has led to it."""
    real = ctypes.create_unicode_buffer(api.LONGEST_PATH)
    call("GetFinalPathNameByHandleW", handle, real, len(real), 0)
    return real.value.lower() == (LONG_PATH_PREFIX + path).lower()


class Secured:
    """A handle for a file's or a folder's ACL. The path leads through no link, and cannot be swapped afterwards."""

    def __init__(self, path: str, change_dacl: bool = False, change_owner: bool = False) -> None:
        access = api.READ_CONTROL | api.FILE_READ_ATTRIBUTES
        access |= (api.WRITE_DAC if change_dacl else 0) | (api.WRITE_OWNER if change_owner else 0)
        self._handle = open_handle(path, access)
        if not is_at(self._handle, path) or is_link(os.lstat(LONG_PATH_PREFIX + path)):
            self.__exit__()
            raise NotADirectoryError(f"{path} is a link, or leads through one or through a short name")

    def __enter__(self) -> Secured:
        return self

    def __exit__(self, *_details: object) -> None:
        call("CloseHandle", self._handle)

    def read(self) -> str:
        return read_object(self._handle, api.SE_FILE_OBJECT)

    def write(self, sddl: str, protect: bool = False) -> None:
        """Write the ACL. Windows propagates its inheritable entries to everything beneath, which takes time."""
        write_object(self._handle, api.SE_FILE_OBJECT, sddl, api.PROTECTED_DACL_SECURITY_INFORMATION if protect else 0)

    def write_here(self, dacl: str, owner: str = "") -> None:
        """Write the ACL without propagating it."""
        # Windows keeps the flag AI only if AR asks for it.
        flags, bracket, entries = dacl.partition("(")
        dacl = flags.replace("AI", "ARAI") + bracket + entries
        sddl, parts = (f"O:{owner}{dacl}", OWNER_AND_DACL) if owner else (dacl, api.DACL_SECURITY_INFORMATION)
        with descriptor(sddl) as pointer:
            call("SetKernelObjectSecurity", self._handle, parts, pointer)


def drives_with_acls() -> list[str]:
    found = []
    for root in (f"{letter}:\\" for letter in string.ascii_uppercase):
        flags = DWORD()
        if call("GetDriveTypeW", root) == api.DRIVE_FIXED:
            with contextlib.suppress(OSError):
                call("GetVolumeInformationW", root, None, 0, None, None, byref(flags), None, 0)
        if flags.value & api.FILE_PERSISTENT_ACLS:
            found.append(root)
    return found


def profiles_folder() -> str:
    path = ctypes.create_unicode_buffer(api.LONGEST_PATH)
    call("GetProfilesDirectoryW", path, length_of(path))
    return str(path.value)
