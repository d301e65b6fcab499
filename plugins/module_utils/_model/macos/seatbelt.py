"""Renders Seatbelt profiles. Paths and ports are passed as parameters, so that none can change the structure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Union

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
LONGEST_PATH = 1023
# Not all of /System, which holds the data volume. A Cryptex is mounted under Preboot.
SYSTEM_PATHS = (
    "/bin", "/sbin", "/usr", "/Library/Apple", "/System/Cryptexes", "/System/Library",
    "/System/Volumes/Preboot/Cryptexes", "/opt/homebrew", "/private/etc/hosts", "/private/etc/localtime",
    "/private/etc/protocols", "/private/etc/services", "/private/etc/ssl/cert.pem", "/private/etc/ssl/certs",
    "/private/etc/ssl/openssl.cnf", "/private/etc/ssl/x509v3.cnf", "/private/etc/apache2/mime.types",
    "/private/var/db/timezone", "/private/var/db/xcode_select_link", "/private/var/select",
    "/Library/Frameworks/Python.framework",
)  # fmt: skip
# Homebrew keeps settings and databases in these. Its Node and Python do not start without those of OpenSSL.
MASKED_PATHS = ("/usr/local/etc", "/usr/local/var", "/opt/homebrew/etc", "/opt/homebrew/var")
UNMASKED_PATHS = tuple(
    f"{prefix}/etc/{name}"
    for prefix in ("/usr/local", "/opt/homebrew")
    for name in ("ca-certificates", "openssl@3/cert.pem", "openssl@3/openssl.cnf")
)

# A rule for one operation beats a later one for its wildcard.
# With each named in every rule, the last rule that matches decides.
READING = "file-read* file-read-data file-read-metadata file-read-xattr file-clone process-exec"
WRITING = "file-write* file-write-create file-write-data file-write-unlink file-link"
MOVING = "file-write-create file-write-unlink"
HERE_DOCUMENT = '(regex #"^/private/var/tmp/sh-thd-[0-9]+$") (vnode-type REGULAR-FILE)'
ANY_LOOPBACK_PORT = "localhost:*"

HEADING = "; Managed by aiagent.sandbox. Edits are undone by the next run.\n"
BASE = """\
(version 1)
(deny default {message})
; The default leaves these open.
(deny process-info* nvram* iokit-get-properties file-link)
(deny mach-lookup (xpc-service-name-prefix ""))
; F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a read-only descriptor.
(deny system-fcntl (fcntl-command 80 110))

(allow process-fork)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem)
(allow ipc-posix-shm-read-data (ipc-posix-name "apple.shm.notification_center"))
(allow mach-lookup
  (global-name "com.apple.logd")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo"))
; Not kern.proc or kern.procargs2, which tell of other processes.
(allow sysctl-read
  (sysctl-name-prefix "hw.")
  (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max")
  (sysctl-name-prefix "sysctl.proc_")
  (sysctl-name "kern.argmax")
  (sysctl-name "kern.boottime")
  (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel")
  (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version")
  (sysctl-name "vm.loadavg"))

(allow file-read-data file-read-metadata (literal "/"))
(allow file-read-metadata (literal "/etc") (literal "/tmp") (literal "/var") (subpath "/dev"))
; ttyname() lists /dev.
(allow file-read-data (literal "/dev") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read-data file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read-data file-write-data file-ioctl (literal "/dev/tty") (literal "/dev/ptmx") \
(literal "/dev/dtracehelper"))
; The kernel issues this extension for each terminal that the sandbox makes.
(allow pseudo-tty)
(allow file-read-data file-write-data (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
"""

# What each kind of rule says about its one value.
RULES = {
    "read": (f"(allow {READING} (subpath {{value}}))", "(allow file-read-metadata (path-ancestors {value}))"),
    "write": (
        f"(allow {READING} {WRITING} (subpath {{value}}))",
        "(allow file-read-metadata (path-ancestors {value}))",
        f"(deny {MOVING} (literal {{value}}) {{message}})",
    ),
    # A folder above a protected path could otherwise be renamed, and take the path out from under its rule.
    "protect": (
        f"(deny {WRITING} (subpath {{value}}) {{message}})",
        f"(deny {MOVING} (path-ancestors {{value}}) {{message}})",
    ),
    "hide": (
        f"(deny {READING} {WRITING} (subpath {{value}}) {{message}})",
        f"(deny {MOVING} (path-ancestors {{value}}) {{message}})",
    ),
    "notice": ("(allow file-read-metadata (literal {value}) (path-ancestors {value}))",),
    "terminal": ("(allow file-read-data file-write-data (literal {value}))",),
    "sockets": (
        "(allow system-socket (socket-domain AF_UNIX))",
        "(allow network-bind network-inbound (local unix-socket (subpath {value})))",
        "(allow network-outbound (remote unix-socket (subpath {value})))",
    ),
    "connect": ("(allow network-outbound (remote tcp {value}))",),
    "listen": ("(allow network-bind network-inbound (local tcp {value}))",),
    "service": ("(allow mach-lookup (global-name {value}))",),
    # cfprefsd answers only for the domains and the files that the caller's own profile allows.
    "preferences": (
        '(allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple.cfprefs."))',
        '(allow mach-lookup (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.cfprefsd.agent") '
        '(local-name "com.apple.cfprefsd.agent"))',
        "(allow user-preference-read (preference-domain {value}))",
    ),
    # Apple's bash ignores TMPDIR for here-documents, and uses this folder if access() calls it writable. A file there
    # cannot be opened if its mode lets every account read or write it.
    "here_documents": (
        "(allow file-read-metadata file-write-data (literal {value}))",
        f"(allow file-write-create file-write-unlink file-read-metadata (require-all {HERE_DOCUMENT}))",
        f"(allow file-read-data file-write-data (require-all {HERE_DOCUMENT} "
        "(require-not (file-mode #o0004)) (require-not (file-mode #o0002))))",
    ),
    # These two are a gateway's alone.
    "calls": ("(allow network-inbound (local unix-socket (literal {value})))",),
    "internet": (
        "(allow network-outbound (remote ip {value}))",
        "(allow network-bind network-inbound (local ip {value}))",
        "(allow system-socket (socket-domain AF_UNIX) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))",
        '(allow network-outbound (literal "/private/var/run/mDNSResponder"))',
        '(allow mach-lookup (global-name "com.apple.dnssd.service") '
        '(global-name "com.apple.SystemConfiguration.DNSConfiguration"))',
    ),
}
# The same for a rule whose value is a Filter.
FILTER_RULES: dict[str, tuple[str, ...]] = {
    "hide": (f"(deny {READING} {WRITING} {{value}} {{message}})",),
    "pin": ("(deny file-write-unlink {value} {message})",),
}
# Not file-write-flags: Python's shutil.copy2 sets flags on every file, and fails if it may not.
ENDING = "(deny file-write-setugid file-write-acl)\n"
TRUST_SERVICES = ("com.apple.trustd.agent", "com.apple.trustd")


class Filter(NamedTuple):
    """A test of a path, such as `regex` with its value or `require-all` with its parts."""

    name: str
    value: str = ""
    parts: tuple[Filter, ...] = ()

    def values(self) -> list[str]:
        return [self.value] if self.value else [value for part in self.parts for value in part.values()]

    def text(self, terms: Iterator[str]) -> str:
        """Render the filter. `terms` yields the text for each of values()."""
        arguments = [next(terms)] if self.value else [part.text(terms) for part in self.parts]
        return f"({' '.join([self.name, *arguments])})"


# A kind and its value. Where rules overlap, the later one wins.
Rule = Union[Sequence[str], tuple[str, Filter]]

# What agents and their tools need, and a gateway does not. docs/macos.md says what each one gives away.
TOOL_RULES: tuple[Rule, ...] = (
    # Codex exits unless it can read its managed settings.
    ("preferences", "com.openai.codex"),
    # Without it, watching a folder fails with EMFILE.
    ("service", "com.apple.FSEvents"),
    # Rust's older HTTP clients panic if they cannot ask it for the proxy settings.
    ("service", "com.apple.SystemConfiguration.configd"),
    ("here_documents", "/private/var/tmp"),
)


def loopback(port: int) -> str:
    return f"localhost:{int(port)}"


def path_error(path: str) -> str | None:
    if len(path.encode(errors="replace")) > LONGEST_PATH:
        return f"is longer than the {LONGEST_PATH} bytes that macOS allows. Shorten it"
    return None


def system_rules(tools: Iterable[str] = ()) -> list[Rule]:
    """`tools` holds interpreters and compilers: Apple's are not under /usr."""
    return [
        *(("read", path) for path in (*SYSTEM_PATHS, *tools)),
        *(("hide", path) for path in MASKED_PATHS),
        *(("read", path) for path in UNMASKED_PATHS),
    ]


def _parameters(position: int, kind: str, value: str | Filter) -> list[tuple[str, str]]:
    """Return the name and the value of each parameter of a rule."""
    name = f"{kind.upper()}_{position}"
    if isinstance(value, Filter):
        return [(f"{name}_{number}", text) for number, text in enumerate(value.values())]
    return [(name, value)]


def _message(tag: str) -> str:
    if not re.fullmatch(r"[\w.-]+", tag, re.ASCII):
        raise ValueError(f"{tag!r} cannot be a profile's tag")
    return f'(with message "{tag}")'


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def profile_text(tag: str, rules: Sequence[Rule], inline: bool = False) -> str:
    """`tag` marks the profile's denials in the unified log. With `inline` it needs no parameters, for use by hand."""
    message = _message(tag)
    text = HEADING + BASE.format(message=message)
    for position, (kind, value) in enumerate(rules):
        parameters = _parameters(position, kind, value)
        terms = [_quoted(literal) if inline else f'(param "{name}")' for name, literal in parameters]
        if isinstance(value, Filter):
            forms, term = FILTER_RULES[kind], value.text(iter(terms))
            text += "\n"
        else:
            forms, term = RULES[kind], terms[0]
            # The comment gives a reader the parameter's value.
            text += f"\n; {kind} {json.dumps(value)}\n"
        text += "".join(form.format(value=term, message=message) + "\n" for form in forms)
    return f"{text}\n{ENDING}"


def parameter_options(rules: Sequence[Rule]) -> list[str]:
    options = []
    for position, (kind, value) in enumerate(rules):
        for name, text in _parameters(position, kind, value):
            options += ["-D", f"{name}={text}"]
    return options
