"""Adds to Wine what it lacks: other accounts, lasting access control lists, AppContainers, and refusals.

Every Python under Program Files loads this before its program. Other Win32 calls go to Wine, and all pass through the
product's prototypes.
"""

import ctypes
import errno
import hashlib
import json
import msvcrt
import ntpath
import os
import struct
import sys
import threading
from ctypes import byref, c_uint32, c_void_p

import fake_state as state

ADVAPI, KERNEL = ctypes.WinDLL("advapi32"), ctypes.WinDLL("kernel32")
VARIABLE = "FAKE_WINDOWS_TOKEN"
FILE_EVENTS = ("open", "os.scandir", "os.listdir", "os.mkdir", "os.rename", "os.remove")
ME = (
    json.loads(os.environ[VARIABLE])
    if VARIABLE in os.environ
    else state.identity(os.environ.get("FAKE_WINDOWS_USER", "Administrator"))
)
tokens, job_settings, thread = {}, {}, threading.local()


def put(address, data):
    ctypes.memmove(address, data, len(data))
    return 1


def put_text(address, text):
    return put(address, f"{text}\0".encode("utf-16-le"))


def pointer_at(address):
    return c_void_p.from_address(address).value


def fail(code):
    ctypes.set_last_error(code)
    return 0


def sid_bytes(text):
    authority, *parts = map(int, text.split("-")[2:])
    return struct.pack(f"<BB6s{len(parts)}I", 1, len(parts), authority.to_bytes(6, "big"), *parts)


def sid_at(address):
    head = ctypes.string_at(address, 8)
    parts = struct.unpack(f"<{head[1]}I", ctypes.string_at(address + 8, 4 * head[1]))
    return "-".join(map(str, ("S-1", int.from_bytes(head[2:], "big"), *parts)))


def new_token(out, who):
    handle = KERNEL.CreateEventW(None, 0, 0, None)
    tokens[handle] = json.loads(json.dumps(who))
    return put(out, struct.pack("<Q", handle))


def process_file(process):
    times = (ctypes.c_uint64 * 4)()
    KERNEL.GetProcessTimes(c_void_p(process), *(byref(times, 8 * index) for index in range(4)))
    return f"{state.FOLDER}/processes/{KERNEL.GetProcessId(c_void_p(process))}-{times[0]}"


def register(process, who):
    with open(process_file(process), "w", encoding="utf-8") as file:
        json.dump(who, file)


def owner_of(process):
    try:
        with open(process_file(process), encoding="utf-8") as file:
            return json.load(file)
    except (OSError, ValueError):
        return state.identity("SYSTEM")


def path_of(handle):
    path = ctypes.create_unicode_buffer(2048)
    KERNEL.GetFinalPathNameByHandleW(c_void_p(handle), path, len(path), 0)
    return state.key_of(path.value)


def parts_of(descriptor):
    owner, acl, unused = c_void_p(), c_void_p(), c_uint32()
    ADVAPI.GetSecurityDescriptorOwner(c_void_p(descriptor), byref(owner), byref(unused))
    ADVAPI.GetSecurityDescriptorDacl(c_void_p(descriptor), byref(unused), byref(acl), byref(unused))
    return owner.value, acl.value


def set_list(key, owner, acl, protected):
    entries, place, before = [], acl + 8, state.descriptor(key, state.table("lists"))
    for _entry in range(ctypes.c_uint16.from_address(acl + 4).value):
        kind, flags, size, mask = struct.unpack("<BBHI", ctypes.string_at(place, 8))
        if not flags & state.INHERITED:
            entries.append([kind == 0, flags, mask, sid_at(place + 8)])
        place += size
    row = {
        "owner": sid_at(owner) if owner else before["owner"],
        "protected": protected or before["protected"],
        "entries": entries,
    }
    stock = state.descriptor(key, {}) | {"entries": state.STOCK.get(key, {}).get("entries", [])}
    state.store("lists", key, None if row == stock else row)


class Fakes:
    """Each takes the raw arguments. `real` is Wine's own function of the same name."""

    def __init__(self, real):
        self.real = real

    def LogonUserW(self, name, _domain, password, kind, _provider, out):
        user = state.table("users").get(name)
        if not user or user["Password"] != password or not user["Enabled"]:
            return fail(1326)
        who, table = state.identity(name), state.table("rights")
        rights = [right for sid in (who["sid"], *who["groups"]) for right in table.get(sid, [])]
        if kind != 4 or "SeBatchLogonRight" not in rights or "SeDenyBatchLogonRight" in rights:
            return fail(1385)
        return new_token(out, who)

    def OpenProcessToken(self, process, _access, out):
        return new_token(out, ME if process == c_void_p(-1).value else owner_of(process))

    def ImpersonateNamedPipeClient(self, pipe):
        KERNEL.GetNamedPipeClientProcessId(c_void_p(pipe), byref(pid := c_uint32()))
        thread.who = owner_of(process := KERNEL.OpenProcess(0x1000, 0, pid))
        return KERNEL.CloseHandle(process)

    def ImpersonateLoggedOnUser(self, token):
        thread.who = tokens[token]
        return 1

    def RevertToSelf(self):
        thread.who = ME
        return 1

    def OpenThreadToken(self, _thread, _access, _as_self, out):
        return new_token(out, thread.who)

    def GetTokenInformation(self, token, kind, buffer, size, needed):
        who = tokens[token]
        if kind == 3:
            data = struct.pack("<I", len(who["privileges"])) + b"".join(
                luid(name) + bytes(4) for name in who["privileges"]
            )
        else:
            sids, head = ([who["sid"]], b"") if kind == 1 else (who["groups"], struct.pack("<Q", len(who["groups"])))
            first = (buffer or 0) + len(head) + 16 * len(sids)
            data = head + b"".join(struct.pack("<QQ", first + 68 * index, 4) for index in range(len(sids)))
            data += b"".join(sid_bytes(sid).ljust(68, b"\0") for sid in sids)
        put(needed, struct.pack("<I", len(data)))
        return put(buffer, data) if size >= len(data) else fail(122)

    def AdjustTokenPrivileges(self, token, _all, wanted, *_rest):
        if c_uint32.from_address(wanted + 12).value == 4:
            tokens[token]["privileges"] = [
                name for name in tokens[token]["privileges"] if luid(name) != ctypes.string_at(wanted + 4, 8)
            ]
        return 1

    def LookupAccountNameW(self, _system, name, sid, *_rest):
        """A name that is not the computer's own goes to the domain, which a test can make unreachable."""
        computer, _slash, bare = name.lower().rpartition("\\")
        is_for_here, settings = computer == os.environ["COMPUTERNAME"].lower(), state.table("settings")
        found = {known.lower(): each for known, each in state.sids_by_name().items()}.get(bare)
        if found and (is_for_here or not computer):
            return put(sid, sid_bytes(found))
        return fail(1789 if settings.get("domain_is_away") and not is_for_here else 1332)

    def LookupAccountSidW(self, _system, sid, name, *_rest):
        found = {each: known for known, each in state.sids_by_name().items()}.get(sid_at(sid))
        return put_text(name, found) if found else fail(1332)

    def GetUserProfileDirectoryW(self, token, path, _size):
        return put_text(path, f"C:\\users\\{tokens[token]['name']}")

    def LoadUserProfileW(self, token, _profile):
        state.store("profiles", tokens[token]["sid"], {"SID": tokens[token]["sid"], "Loaded": False})
        return 1

    def CreateEnvironmentBlock(self, out, _token, inherit):
        ADVAPI.OpenProcessToken(c_void_p(-1), 8, byref(own := c_void_p()))
        return self.real(out, own, inherit)

    def CreateProcessAsUserW(self, token, *arguments):
        return start(tokens[token], *arguments)

    def CreateProcessW(self, *arguments):
        return start({**ME, "container": vars(thread).pop("container", ME["container"])}, *arguments)

    def UpdateProcThreadAttribute(self, attributes, flags, attribute, value, *rest):
        if attribute != 0x20009:
            return self.real(attributes, flags, attribute, value, *rest)
        package, listed, count = struct.unpack("<QQI", ctypes.string_at(value, 20))
        thread.container = [sid_at(package), *(sid_at(pointer_at(listed + 16 * index)) for index in range(count))]
        return 1

    def CreateAppContainerProfile(self, name, *rest):
        parts = struct.unpack("<7I", hashlib.sha256(name.lower().encode("utf-16-le")).digest()[:28])
        return not ADVAPI.ConvertStringSidToSidW("-".join(map(str, ("S-1-15-2", *parts))), c_void_p(rest[-1]))

    def SetInformationJobObject(self, job, kind, information, size):
        """Wine takes the limits, but neither enforces them nor gives them back."""
        job_settings[job, kind] = ctypes.string_at(information, size)
        return kind == 15 or self.real(job, kind, information, size)

    def QueryInformationJobObject(self, job, kind, information, *rest):
        return (
            put(information, job_settings[job, kind]) if kind in (9, 15) else self.real(job, kind, information, *rest)
        )

    def GetDriveTypeW(self, root):
        return self.real(root) if root == "C:\\" else 1

    def CreateFileW(self, path, access, *rest):
        guarded = access & (state.WRITE_DAC | state.WRITE_OWNER)
        # A test names paths here whose lists nobody can change.
        if guarded and state.key_of(path) in state.table("settings").get("unchangeable", []):
            return fail(5)
        if guarded and not state.may(getattr(thread, "who", ME), path, guarded):
            return fail(5)
        return self.real(path, access, *rest) or 0

    def CreateDirectoryW(self, path, attributes):
        if made := self.real(path, None):
            # What lay here before has gone, and its lists with it.
            for key in state.table("lists"):
                if key.startswith(f"{state.key_of(path)}\\"):
                    state.store("lists", key, None)
            set_list(state.key_of(path), *parts_of(pointer_at(attributes + 8)), True)
        return made

    def GetSecurityInfo(self, handle, kind, *rest):
        if kind != 1:
            return self.real(handle, kind, *rest)
        found = state.descriptor(path_of(handle), state.table("lists"))
        names = {state.FILES: "OI", state.FOLDERS: "CI", state.NOT_HERE: "IO", state.INHERITED: "ID"}
        text = f"O:{found['owner']}D:{'PAI' if found['protected'] else 'AI'}"
        for allows, flags, mask, sid in found["entries"]:
            inheritance = "".join(name for bit, name in names.items() if flags & bit)
            text += f"({'A' if allows else 'D'};{inheritance};{mask:#x};;;{sid})"
        return not ADVAPI.ConvertStringSecurityDescriptorToSecurityDescriptorW(text, 1, c_void_p(rest[-1]), None)

    def SetSecurityInfo(self, handle, kind, parts, owner, _group, acl, _label):
        if kind == 1:
            # A test names paths here that a faulty Windows would let go on inheriting.
            is_ignored = path_of(handle).endswith(tuple(state.table("settings").get("unprotectable", ())))
            set_list(path_of(handle), owner, acl, bool(parts & 0x80000000) and not is_ignored)
        return 0

    def SetKernelObjectSecurity(self, handle, _parts, descriptor):
        set_list(path_of(handle), *parts_of(descriptor), False)
        return 1


def luid(name):
    ADVAPI.LookupPrivilegeValueW(None, name, value := ctypes.create_string_buffer(8))
    return value.raw


def start(who, program, line, _process, _thread, inherits, flags, block, directory, startup, started):
    variables = [f"{VARIABLE}={json.dumps(who)}"]
    while entry := ctypes.wstring_at(block):
        if not entry.startswith(VARIABLE):
            variables.append(entry)
        block += 2 * len(entry) + 2
    block = ctypes.create_unicode_buffer("\0".join(variables) + "\0")
    create = ctypes.WinDLL("kernel32", use_last_error=True).CreateProcessW
    if made := create(
        program, c_void_p(line), None, None, inherits, flags, block, directory, c_void_p(startup), c_void_p(started)
    ):
        register(pointer_at(started), who)
    return made


class Function:
    def __init__(self, real, fake):
        self.real, self.fake = real, fake

    def __call__(self, *arguments):
        self.real.restype, self.real.argtypes = self.restype, self.argtypes
        prototype = ctypes.WINFUNCTYPE(self.restype, *self.argtypes)
        return prototype(lambda *raw: self.fake(Fakes(self.real), *raw))(*arguments)


def look_up(library, name):
    fake = vars(Fakes).get(name)
    real = ctypes.CDLL.__getitem__(library, name)
    return Function(real, fake) if fake and library._name.endswith(".dll") else real


def refuse(event, arguments):
    """Enforce the fake ACLs and filters. As an audit hook, this sees only what Python itself opens."""
    if event in ("socket.connect", "socket.sendto"):
        is_allowed = state.may_connect(ME, os.fsdecode(arguments[1][0]), arguments[1][1], event == "socket.connect")
    elif event not in FILE_EVENTS or not isinstance(arguments[0], (str, bytes)):
        return
    elif event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT and not os.path.exists(arguments[0])):
        is_allowed = state.may(ME, ntpath.dirname(state.key_of(arguments[0])), 4 if event == "os.mkdir" else 2)
    elif event in ("os.rename", "os.remove"):
        is_allowed = not os.path.exists(arguments[0]) or state.may_delete(ME, arguments[0])
    else:
        rights = 2 if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) else 1
        is_allowed = not os.path.exists(arguments[0]) or state.may(ME, arguments[0], rights)
    if not is_allowed:
        raise PermissionError(13, "Access is denied")


def locking(*arguments, real=msvcrt.locking):
    """Microsoft's _locking sets EACCES when another handle holds the lock. Wine's leaves errno as it was."""
    try:
        real(*arguments)
    except OSError:
        raise PermissionError(errno.EACCES, "Permission denied") from None


register(-1, ME)
msvcrt.locking = locking
ctypes.WinDLL.__getitem__ = look_up
if state.ADMINISTRATORS not in ME["groups"]:
    sys.addaudithook(refuse)
