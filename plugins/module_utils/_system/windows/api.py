"""Every Win32 function, structure and constant that the program uses. A test compares them with the C headers."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Sized
from ctypes import c_int16, c_int32, c_int64, c_size_t, c_uint16, c_uint32, c_uint64, c_void_p, c_wchar_p
from typing import Any

GENERIC_READ, READ_CONTROL, WRITE_DAC, WRITE_OWNER, SYNCHRONIZE = 0x80000000, 0x20000, 0x40000, 0x80000, 0x100000
FILE_WRITE_DATA, FILE_READ_ATTRIBUTES, FILE_WRITE_ATTRIBUTES = 0x2, 0x80, 0x100
FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_SHARE_DELETE, OPEN_EXISTING = 1, 2, 4, 3
FILE_FLAG_OVERLAPPED, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT = 0x40000000, 0x2000000, 0x200000
FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_PERSISTENT_ACLS, DRIVE_FIXED = 0x80000, 8, 3
PIPE_ACCESS_DUPLEX, PIPE_TYPE_MESSAGE, PIPE_READMODE_MESSAGE = 3, 4, 2
PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES = 8, 255
ERROR_ALREADY_EXISTS, ERROR_PIPE_BUSY, ERROR_NO_DATA, ERROR_NONE_MAPPED = 183, 231, 232, 1332
ERROR_LOGON_TYPE_NOT_GRANTED = 1385

OWNER_SECURITY_INFORMATION, DACL_SECURITY_INFORMATION, LABEL_SECURITY_INFORMATION = 1, 4, 0x10
PROTECTED_DACL_SECURITY_INFORMATION, SDDL_REVISION_1, SE_FILE_OBJECT, SE_WINDOW_OBJECT = 0x80000000, 1, 1, 7
TOKEN_DUPLICATE, TOKEN_IMPERSONATE, TOKEN_QUERY, TOKEN_ADJUST_PRIVILEGES = 2, 4, 8, 0x20
TokenUser, TokenGroups, TokenPrivileges = 1, 2, 3
SE_GROUP_ENABLED, SE_PRIVILEGE_ENABLED, SE_PRIVILEGE_REMOVED = 4, 2, 4
LOGON32_LOGON_BATCH, LOGON32_PROVIDER_DEFAULT, PI_NOUI = 4, 0, 1

CREATE_UNICODE_ENVIRONMENT, EXTENDED_STARTUPINFO_PRESENT = 0x400, 0x80000
CREATE_NO_WINDOW, STARTF_USESTDHANDLES = 0x8000000, 0x100
PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROC_THREAD_ATTRIBUTE_SECURITY_CAPABILITIES = 0x20002, 0x20009
PROC_THREAD_ATTRIBUTE_JOB_LIST, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE = 0x2000D, 0x20016
PROCESS_TERMINATE, PROCESS_QUERY_LIMITED_INFORMATION, DUPLICATE_SAME_ACCESS = 1, 0x1000, 2
WAIT_TIMEOUT, INFINITE = 258, 0xFFFFFFFF

JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, JobObjectCpuRateControlInformation = 1, 9, 15
JOB_OBJECT_LIMIT_ACTIVE_PROCESS, JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x8, 0x200, 0x2000
JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION = 0x400
JOB_OBJECT_CPU_RATE_CONTROL_ENABLE, JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP = 1, 4

X509_ASN_ENCODING, HCCE_LOCAL_MACHINE = 1, 1

ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_PROCESSED_OUTPUT = 0x200, 1
ENABLE_VIRTUAL_TERMINAL_PROCESSING, DISABLE_NEWLINE_AUTO_RETURN = 4, 8

# ctypes.wintypes has other sizes on Linux, where the layouts are checked.
DWORD, BOOL, POINTER, TEXT = c_uint32, c_int32, c_void_p, c_wchar_p


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class SECURITY_ATTRIBUTES(ctypes.Structure):
    _fields_ = _fields((DWORD, "nLength"), (POINTER, "lpSecurityDescriptor"), (BOOL, "bInheritHandle"))


class SID_AND_ATTRIBUTES(ctypes.Structure):
    _fields_ = _fields((POINTER, "Sid"), (DWORD, "Attributes"))


class TOKEN_GROUPS(ctypes.Structure):
    _fields_ = _fields((DWORD, "GroupCount"), (SID_AND_ATTRIBUTES * 1, "Groups"))


class LUID(ctypes.Structure):
    _fields_ = _fields((DWORD, "LowPart"), (c_int32, "HighPart"))


class LUID_AND_ATTRIBUTES(ctypes.Structure):
    _fields_ = _fields((LUID, "Luid"), (DWORD, "Attributes"))


class TOKEN_PRIVILEGES(ctypes.Structure):
    _fields_ = _fields((DWORD, "PrivilegeCount"), (LUID_AND_ATTRIBUTES * 1, "Privileges"))


class PROFILEINFOW(ctypes.Structure):
    _fields_ = _fields(
        (DWORD, "dwSize dwFlags"),
        (TEXT, "lpUserName lpProfilePath lpDefaultPath lpServerName lpPolicyPath"),
        (POINTER, "hProfile"),
    )


class STARTUPINFOW(ctypes.Structure):
    _fields_ = _fields(
        (DWORD, "cb"),
        (TEXT, "lpReserved lpDesktop lpTitle"),
        (DWORD, "dwX dwY dwXSize dwYSize dwXCountChars dwYCountChars dwFillAttribute dwFlags"),
        (c_uint16, "wShowWindow cbReserved2"),
        (POINTER, "lpReserved2 hStdInput hStdOutput hStdError"),
    )


class STARTUPINFOEXW(ctypes.Structure):
    _fields_ = _fields((STARTUPINFOW, "StartupInfo"), (POINTER, "lpAttributeList"))


class PROCESS_INFORMATION(ctypes.Structure):
    _fields_ = _fields((POINTER, "hProcess hThread"), (DWORD, "dwProcessId dwThreadId"))


class SECURITY_CAPABILITIES(ctypes.Structure):
    _fields_ = _fields((POINTER, "AppContainerSid Capabilities"), (DWORD, "CapabilityCount Reserved"))


class COORD(ctypes.Structure):
    _fields_ = _fields((c_int16, "X Y"))


class JOBOBJECT_BASIC_LIMIT_INFORMATION(ctypes.Structure):
    _fields_ = _fields(
        (c_int64, "PerProcessUserTimeLimit PerJobUserTimeLimit"),
        (DWORD, "LimitFlags"),
        (c_size_t, "MinimumWorkingSetSize MaximumWorkingSetSize"),
        (DWORD, "ActiveProcessLimit"),
        (c_size_t, "Affinity"),
        (DWORD, "PriorityClass SchedulingClass"),
    )


class JOBOBJECT_EXTENDED_LIMIT_INFORMATION(ctypes.Structure):
    _fields_ = _fields(
        (JOBOBJECT_BASIC_LIMIT_INFORMATION, "BasicLimitInformation"),
        (c_uint64 * 6, "IoInfo"),
        (c_size_t, "ProcessMemoryLimit JobMemoryLimit PeakProcessMemoryUsed PeakJobMemoryUsed"),
    )


class JOBOBJECT_CPU_RATE_CONTROL_INFORMATION(ctypes.Structure):
    _fields_ = _fields((DWORD, "ControlFlags CpuRate"))


class JOBOBJECT_BASIC_ACCOUNTING_INFORMATION(ctypes.Structure):
    _fields_ = _fields(
        (c_int64, "TotalUserTime TotalKernelTime ThisPeriodTotalUserTime ThisPeriodTotalKernelTime"),
        (DWORD, "TotalPageFaultCount TotalProcesses ActiveProcesses TotalTerminatedProcesses"),
    )


class CERT_ENHKEY_USAGE(ctypes.Structure):
    _fields_ = _fields((DWORD, "cUsageIdentifier"), (POINTER, "rgpszUsageIdentifier"))


class CERT_USAGE_MATCH(ctypes.Structure):
    _fields_ = _fields((DWORD, "dwType"), (CERT_ENHKEY_USAGE, "Usage"))


class CERT_CHAIN_PARA(ctypes.Structure):
    _fields_ = _fields((DWORD, "cbSize"), (CERT_USAGE_MATCH, "RequestedUsage"))


# What a function returns, and so how it reports a failure.
RESULTS = {
    "bool": BOOL,
    "handle": POINTER,
    "error": DWORD,
    "hresult": c_int32,
    "number": DWORD,
    "pointer": POINTER,
    "void": None,
}
# The letters of the prototypes below. p is any pointer or handle.
ARGUMENTS = {"p": POINTER, "t": TEXT, "d": DWORD, "z": c_size_t, "c": COORD}
# By library: each function's result, name and arguments.
FUNCTIONS = {
    "kernel32": """
        bool CloseHandle p; bool DuplicateHandle ppppddd; pointer LocalFree p;
        pointer GetCurrentProcess; pointer GetCurrentThread; number GetCurrentThreadId; bool GetComputerNameW pp;
        handle CreateFileW tddpddp; bool CreateDirectoryW tp; number GetFinalPathNameByHandleW ppdd;
        number GetDriveTypeW t; bool GetVolumeInformationW tpdppppd;
        handle CreateNamedPipeW tddddddp; bool SetNamedPipeHandleState pppp; bool GetNamedPipeClientProcessId pp;
        handle CreateJobObjectW pt; bool SetInformationJobObject pdpd; bool QueryInformationJobObject pdpdp;
        bool TerminateJobObject pd; void DeleteProcThreadAttributeList p;
        bool InitializeProcThreadAttributeList pddp; bool UpdateProcThreadAttribute pdzpzpp;
        bool CreateProcessW tpppddptpp; number WaitForSingleObject pd; bool GetExitCodeProcess pp;
        bool K32EnumProcesses pdp; handle OpenProcess ddd; bool TerminateProcess pd;
        hresult CreatePseudoConsole cppdp; hresult ResizePseudoConsole pc; void ClosePseudoConsole p;
        bool GetConsoleMode pp; bool SetConsoleMode pd; bool ReadConsoleW ppdpp; bool WriteConsoleW ppdpp""",
    "advapi32": """
        bool ConvertStringSidToSidW tp; bool ConvertSidToStringSidW pp;
        bool LookupAccountNameW ttppppp; bool LookupAccountSidW tpppppp;
        bool ConvertStringSecurityDescriptorToSecurityDescriptorW tdpp;
        bool ConvertSecurityDescriptorToStringSecurityDescriptorW pddpp;
        bool GetSecurityDescriptorOwner ppp; bool GetSecurityDescriptorDacl pppp; bool GetSecurityDescriptorSacl pppp;
        error GetSecurityInfo pddppppp; error SetSecurityInfo pddpppp; bool SetKernelObjectSecurity pdp;
        bool LogonUserW tttddp; bool OpenProcessToken pdp; bool OpenThreadToken pddp;
        bool GetTokenInformation pdpdp;
        bool LookupPrivilegeValueW ttp; bool LookupPrivilegeNameW tppp; bool AdjustTokenPrivileges pdpdpp;
        bool ImpersonateNamedPipeClient p; bool ImpersonateLoggedOnUser p; bool RevertToSelf;
        bool CreateProcessAsUserW ptpppddptpp""",
    "crypt32": """
        handle CertCreateCertificateContext dpd; bool CertFreeCertificateContext p;
        bool CertGetCertificateChain pppppdpp; void CertFreeCertificateChain p""",
    "userenv": """
        bool LoadUserProfileW pp; bool UnloadUserProfile pp;
        bool GetUserProfileDirectoryW ppp; bool GetProfilesDirectoryW pp;
        bool CreateEnvironmentBlock ppd; bool DestroyEnvironmentBlock p;
        hresult CreateAppContainerProfile tttpdp""",
    "user32": "handle GetProcessWindowStation; handle GetThreadDesktop d",
}
PROTOTYPES = {
    name: (library, result, "".join(arguments))
    for library, listed in FUNCTIONS.items()
    for result, name, *arguments in map(str.split, listed.split(";"))
}
INVALID_HANDLE = c_void_p(-1).value
LONGEST_PATH = 32768

# These parts of ctypes exist only on Windows.
_windows: Any = ctypes


@functools.cache
def _bind(name: str) -> Any:
    library, result, arguments = PROTOTYPES[name]
    function = _windows.WinDLL(f"{library}.dll", use_last_error=True)[name]
    function.restype, function.argtypes = RESULTS[result], [ARGUMENTS[letter] for letter in arguments]
    return function


def call(name: str, *arguments: object) -> Any:
    """Call a Win32 function. Raise OSError, with `winerror`, if it fails."""
    value, result = _bind(name)(*arguments), PROTOTYPES[name][1]
    if (result == "bool" and not value) or (result == "handle" and value in (None, INVALID_HANDLE)):
        raise _windows.WinError(_windows.get_last_error())
    if (result == "error" and value) or (result == "hresult" and value < 0):
        is_wrapped_error = value & 0xFFFF0000 == 0x80070000
        raise _windows.WinError(value & 0xFFFF if is_wrapped_error else value)
    return value


def length_of(buffer: Sized) -> object:
    """Return a pointer to a buffer's length, for a function that takes it as an in-out argument."""
    return ctypes.byref(DWORD(len(buffer)))


def error_code(error: OSError) -> int | None:
    return getattr(error, "winerror", None)


def descriptor_of(handle: int) -> int:
    """Return a descriptor, in binary mode, that owns the handle."""
    return int(importlib.import_module("msvcrt").open_osfhandle(handle, 0))


def handle_of(fd: int) -> int:
    return int(importlib.import_module("msvcrt").get_osfhandle(fd))


def take_text(pointer: c_void_p) -> str:
    """Read a string that Windows allocated, and free it."""
    try:
        return ctypes.wstring_at(pointer)
    finally:
        call("LocalFree", pointer)
