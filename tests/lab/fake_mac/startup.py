"""Runs whenever Python starts on the host, even with -IS. It takes away what macOS lacks, and applies a profile.

So a profile confines Python's own calls and nothing else. The fake sandbox-exec leaves its number in a resource limit,
which every descendant inherits.
"""

import marshal
import posix
import sys

FOLDER, STATE = "/opt/fake_mac", "/run/fake-mac"
AF_UNIX = SOCK_STREAM = 1
LOOPBACK = ("127.0.0.1", b"127.0.0.1", "::1", "localhost")
LINUX_ONLY = (
    "O_PATH",
    "O_TMPFILE",
    "splice",
    "memfd_create",
    "pidfd_open",
    "pipe2",
    "setresuid",
    "getresuid",
    "getxattr",
    "listxattr",
)
LIBRARY_CALLS = {"proc_pidpath": "process-info-pidinfo", "shmget": "ipc-sysv-shm"}
PATH_EVENTS = {
    "os.listdir": "file-read-data", "os.scandir": "file-read-data", "os.remove": "file-write-unlink",
    "os.rmdir": "file-write-unlink", "os.mkdir": "file-write-create", "lstat": "file-read-metadata",
    "writable": "file-write-data",
}  # fmt: skip
# The threads that are in our own hooks, whose calls are not judged.
busy = set()


def content(path):
    fd = posix.open(path, posix.O_RDONLY)
    data = b"".join(iter(lambda: posix.read(fd, 1 << 16), b""))
    posix.close(fd)
    return data


def profile_of(pid):
    soft, hard = content(f"/proc/{pid}/limits").partition(b"Max msgqueue size")[2].split()[:2]
    return hard.decode() if soft == b"1" else None


def on_mac(path):
    import os

    path = os.path.realpath(os.fsdecode(path or "."))
    return f"/private{path}" if path.startswith(("/etc/", "/run/")) else path


def needs_of_socket(event, sock, address):
    operation, side = ("network-bind", "local") if event == "socket.bind" else ("network-outbound", "remote")
    if sock.family == AF_UNIX:
        return [(operation, on_mac(address))]
    host = "localhost" if address[0] in LOOPBACK else address[0]
    return [(operation, (side, "tcp" if sock.type == SOCK_STREAM else "udp", host, address[1]))]


def needs_of_open(path, flags):
    if not posix.access(path, posix.F_OK):
        return [("file-write-create", on_mac(path))] if flags & posix.O_CREAT else []
    operations = {
        posix.O_RDONLY: ["file-read-data"],
        posix.O_WRONLY: ["file-write-data"],
        posix.O_RDWR: ["file-read-data", "file-write-data"],
    }
    return [(operation, on_mac(path)) for operation in operations[flags & 3]]


def needs(event, arguments):
    """What Seatbelt would be asked."""
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        return needs_of_socket(event, *arguments)
    if event == "os.kill":
        return [("signal", "same-sandbox" if profile_of(abs(arguments[0])) == PROFILE else "others")]
    if event == "ctypes.dlsym":
        return [(LIBRARY_CALLS[arguments[1]], "others")] if arguments[1] in LIBRARY_CALLS else []
    if event in ("mach-lookup", "pseudo-tty"):
        return [(event, arguments[0])]
    if isinstance(arguments[0], int):
        return []
    if event == "open":
        return needs_of_open(arguments[0], arguments[2])
    if event == "os.rename":
        return [("file-write-unlink", on_mac(arguments[0])), ("file-write-create", on_mac(arguments[1]))]
    if event == "os.chmod":
        return [("file-write-setugid" if arguments[1] & 0o6000 else "file-write-mode", on_mac(arguments[0]))]
    return [(PATH_EVENTS[event], on_mac(arguments[0]))]


def confine():
    rules, judge = marshal.loads(content(f"{STATE}/profiles/{PROFILE}")), {}
    exec(content(f"{FOLDER}/judge.py").replace(b"from __future__", b"# "), judge)
    events = {*PATH_EVENTS, "open", "os.rename", "os.chmod", "os.kill", "ctypes.dlsym", "mach-lookup", "pseudo-tty"}
    events |= {"socket.connect", "socket.sendto", "socket.bind"}

    def audit(event, arguments):
        if event not in events or not hasattr(sys, "stdout") or (thread := sys.modules["_thread"].get_ident()) in busy:
            return
        busy.add(thread)
        try:
            for operation, target in needs(event, arguments):
                is_folder = event == "os.mkdir" or (isinstance(target, str) and posix.access(f"{target}/", posix.F_OK))
                allowed, message = judge["decide"](rules, operation, target, is_folder)
                if not allowed:
                    posix.write(
                        fd := posix.open(f"{STATE}/denials", posix.O_WRONLY | posix.O_APPEND),
                        f"{(operation, target, message)!r}\n".encode(),
                    )
                    posix.close(fd)
                    raise PermissionError(1, "Operation not permitted")
        except FileNotFoundError:
            pass
        finally:
            busy.discard(thread)

    def audited(function, event_of):
        return lambda *arguments, **options: sys.audit(*event_of(*arguments)) or function(*arguments, **options)

    def access(path, mode, real=posix.access, **options):
        try:
            return not (mode & posix.W_OK and sys.audit("writable", path)) and real(path, mode, **options)
        except PermissionError:
            return False

    posix.access, posix.lstat = access, audited(posix.lstat, lambda path: ("lstat", path))
    posix.openpty = audited(posix.openpty, lambda: ("pseudo-tty", ""))
    sys.addaudithook(audit)


def filter_loopback(event, arguments):
    if event != "socket.connect" or arguments[0].family == AF_UNIX or arguments[0].type != SOCK_STREAM:
        return
    sock, (host, port, *_rest) = arguments
    if host in LOOPBACK:
        busy.add(thread := sys.modules["_thread"].get_ident())
        try:
            exec(content(f"{FOLDER}/pf_inbound.py"), model := {})
            rules = eval(content(f"{STATE}/pf-rules/parsed"))
            if not model["admits"](rules, posix.fstat(sock.fileno()).st_uid, port, content):
                raise ConnectionRefusedError(111, "Connection refused")
        finally:
            busy.discard(thread)


for name in LINUX_ONLY:
    delattr(posix, name)
posix.uname = lambda real=posix.uname: posix.uname_result(("Darwin", *real()[1:]))
if PROFILE := profile_of("self"):
    confine()
# After Seatbelt's hook, which a call meets first.
sys.addaudithook(filter_loopback)
