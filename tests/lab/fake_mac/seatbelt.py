"""sandbox-exec, and the log of its denials."""

from __future__ import annotations

import marshal
import os
import resource

from .sbpl import Rejected, compile_profile

STATE = "/run/fake-mac"


def sandbox_exec(*argv):
    argv, text, parameters = list(argv), None, {}
    while argv[0] in ("-p", "-f", "-D"):
        option, value, *argv = argv
        if option == "-D":
            parameters.update([value.split("=", 1)])
        elif option == "-p":
            text = value
        else:
            with open(value) as file:
                text = file.read()
    try:
        rules = compile_profile(text, parameters)
    except Rejected as error:
        return f"sandbox-exec: {error}"
    # A test leaves words here for what a faulty Seatbelt would let through.
    if os.path.exists(f"{STATE}/lax"):
        with open(f"{STATE}/lax") as file:
            if (lax := file.read().split()) == ["everything"]:
                os.execvp(argv[0], argv)
        rules.append((True, lax, [], None))
    while os.path.exists(path := f"{STATE}/profiles/{(number := 2 + int.from_bytes(os.urandom(3), 'big') % 800000)}"):
        pass
    with open(path, "xb") as file:
        marshal.dump(rules, file)
    resource.setrlimit(resource.RLIMIT_MSGQUEUE, (1, number))
    return os.execvp(argv[0], argv)


def log(verb, *argv):
    import ast
    import json
    import re
    import time

    options = dict(zip(argv[::2], argv[1::2]))
    wanted = re.fullmatch(r'processIdentifier == 0 AND eventMessage CONTAINS "(.*)"', options["--predicate"])
    if (
        verb != "show"
        or options["--style"] != "ndjson"
        or not wanted
        or not time.strptime(options["--start"], "%Y-%m-%d %H:%M:%S")
    ):
        return f"log: not understood: {argv}"
    with open(f"{STATE}/denials") as file:
        for operation, target, tag in map(ast.literal_eval, file):
            place = target if isinstance(target, str) else f"{target[0]}:*:{target[3]}"
            if wanted[1] in (
                message := f"Sandbox: Python(4711) deny(1) {operation} {place}" + (f"\n{tag}" if tag else "")
            ):
                print(
                    json.dumps(
                        {
                            "timestamp": time.strftime("%Y-%m-%d %H:%M:%S.000000%z"),
                            "processID": 0,
                            "eventMessage": message,
                        }
                    )
                )
    print(json.dumps({"count": 0, "finished": 1}))
    return 0
