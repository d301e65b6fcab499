"""launchctl, on top of systemd. Like launchd, it ends no process that has left a job's own group."""

from __future__ import annotations

import os

from .state import LASTING, UNTIL_REBOOT, publish, stored

# From launchd.plist(5).
KEYS = {
    "Label": str, "ProgramArguments": list, "ProcessType": str, "StandardErrorPath": str, "RunAtLoad": bool,
    "KeepAlive": dict, "ExitTimeOut": int, "ThrottleInterval": int, "AbandonProcessGroup": bool,
    "StartCalendarInterval": dict, "Sockets": dict, "SuccessfulExit": bool, "Hour": int, "Minute": int,
    "SockPathName": str, "SockPathMode": int, "SockFamily": str, "SockNodeName": str, "SockServiceName": str,
}  # fmt: skip
JOBS = f"{UNTIL_REBOOT}/jobs"


def _sockets(job):
    return [
        (name, each)
        for name, value in job.get("Sockets", {}).items()
        for each in (value if isinstance(value, list) else [value])
    ]


def plist_errors(job):
    mappings = [
        job,
        job.get("KeepAlive", {}),
        job.get("StartCalendarInterval", {}),
        *(each for _name, each in _sockets(job)),
    ]
    return [key for mapping in mappings for key, value in mapping.items() if not isinstance(value, KEYS.get(key, ()))]


def _start(job, unit):
    import subprocess

    settings = [
        "KillMode=process",
        "StartLimitIntervalSec=0",
        f"StandardError=append:{job['StandardErrorPath']}",
        "StandardOutput=null",
    ]
    settings += [f"TimeoutStopSec={job.get('ExitTimeOut', 5)}", "LimitNOFILE=256:524288"]
    settings += ["Restart=on-failure", "RestartSec=1"] if job.get("KeepAlive") == {"SuccessfulExit": False} else []
    options = [f"--property={setting}" for setting in settings]
    for _name, each in _sockets(job):
        listen = [
            f"ListenStream={each.get('SockPathName') or each['SockNodeName'] + ':' + each['SockServiceName']}",
            "TriggerLimitBurst=0",
        ]
        listen += [f"SocketMode={each['SockPathMode']:o}"] if "SockPathMode" in each else []
        options += [f"--socket-property={setting}" for setting in listen]
    options.append(f"--setenv=SOCKET_NAMES={':'.join(name for name, _each in _sockets(job))}")
    return subprocess.call(
        ["systemd-run", "--quiet", "--collect", f"--unit={unit}", *options, "--", *job["ProgramArguments"]]
    )


def _bootstrap(path):
    import plistlib

    with open(path, "rb") as file, stored(f"{LASTING}/disabled.json", {}) as disabled:
        job, found = plistlib.load(file), os.stat(path)
    label, unit = job["Label"], f"mac-{os.urandom(6).hex()}"
    if (
        plist_errors(job)
        or found.st_uid
        or found.st_mode & 0o022
        or disabled.get(label)
        or os.path.lexists(f"{JOBS}/{label}")
    ):
        return f"Bootstrap failed: 5: Input/output error {plist_errors(job)}"
    os.symlink(unit, f"{JOBS}/{label}")
    return _start(job, unit) if {"Sockets", "KeepAlive", "RunAtLoad"} & set(job) else 0


def launchctl(verb, target, *rest):
    if (verb, target) == ("bootstrap", "system"):
        return _bootstrap(*rest)
    label = target.removeprefix("system/")
    if verb in ("enable", "disable"):
        with stored(f"{LASTING}/disabled.json", {}) as disabled:
            disabled[label] = verb == "disable"
            lines = (f'\t\t"{each}" => {"disabled" if is_off else "enabled"}\n' for each, is_off in disabled.items())
            publish(f"{LASTING}/launchd", {"disabled": "".join(lines)})
        return 0
    if verb != "bootout" or label == target:
        return f"Unrecognized subcommand or target: {verb} {target}"
    if not os.path.lexists(link := f"{JOBS}/{label}"):
        return f'Could not find service "{label}" in domain for system'
    os.system(f"for kind in socket service; do systemctl stop {os.readlink(link)}.$kind 2>/dev/null; done")
    os.unlink(link)
    return 0
