"""A fake pfctl, which parses the part of pf.conf(5) that we write.

nftables enforces the outbound rules. It cannot tell who listens on a port, so pf_inbound.py has the inbound ones.
"""

from __future__ import annotations

import os
import re
import sys

from .state import UNTIL_REBOOT, publish, stored

RULE = re.compile(
    r"(?P<action>pass|block return)( (?P<way>in|out))?(?P<quick> quick)?( on (?P<interface>lo0))?( inet)? proto "
    r"(?P<protocols>tcp|\{ tcp, udp \})"
    r" from any to (any|(?P<address>[0-9.]+))( port (?P<ports>[0-9]+(:[0-9]+)?))?( user (?P<user>(> )?[0-9]+))?"
    r"( flags S/SA no state)?( tag (?P<tag>[\w.]{1,63}))?( tagged (?P<tagged>[\w.]{1,63}))?"
)
AT_BOOT = {
    "main": 'scrub-anchor "com.apple/*" all fragment reassemble\nanchor "com.apple/*" all\n',
    "anchors": {},
    "tokens": [],
    "on": False,
}
MATCHES = {
    "interface": 'oifname "lo"',
    "protocols": "meta l4proto {}",
    "address": "ip daddr {}",
    "ports": "th dport {}",
    "user": "meta skuid {}",
}


def _enforce(state):
    import subprocess

    lines = ["ct state established,related accept", "tcp flags rst accept"]
    is_hooked = state["on"] and '\nanchor "com.apple/*"' in state["main"]
    rules = [
        RULE.fullmatch(line).groupdict()
        for name, text in sorted(state["anchors"].items())
        if is_hooked and re.fullmatch("com.apple/[^/]{1,63}", name)
        for line in text.splitlines()
    ]
    publish(f"{UNTIL_REBOOT}/pf-rules", {"parsed": repr(rules)})
    for rule in rules:
        if rule["way"] != "in" and rule["quick"]:
            matches = [match.format(rule[key].replace(":", "-")) for key, match in MATCHES.items() if rule[key]]
            lines.append(" ".join([*matches, "accept" if rule["action"] == "pass" else "reject"]))
    table = "\n".join(
        [
            "table inet pf",
            "delete table inet pf",
            "table inet pf { chain out { type filter hook output priority 0",
            *lines,
            "}",
            "}",
            "",
        ]
    )
    subprocess.run(["nft", "-f", "-"], input=table, text=True, check=True)


def _shown(state):
    return {
        "rules": state["main"],
        "References": "".join(f"77  pfctl  {token}  0 days 00:00:01\n" for token in state["tokens"])
        or "No pf starter references held\n",
        "info": f"Status: {'Enabled' if state['on'] else 'Disabled'} for 0 days\n",
        # The real one rewords rules too.
        **{name.replace("/", "_"): text.replace("user ", "user = ") for name, text in state["anchors"].items()},
    }


def pfctl(*argv):
    anchor, (option, *values) = (argv[1], argv[2:]) if argv[0] == "-a" else (None, argv)
    sys.stderr.write("No ALTQ support in kernel\n")
    with stored(f"{UNTIL_REBOOT}/pf.json", AT_BOOT) as state:
        if option == "-E":
            state.update(on=True, tokens=[*state["tokens"], token := str(int.from_bytes(os.urandom(7), "big"))])
            sys.stderr.write(f"pf enabled\nToken : {token}\n")
        elif option in ("-X", "-d"):
            state["tokens"] = [token for token in state["tokens"] if values and token != values[0]]
            state["on"] = bool(state["tokens"])
        elif [option, *values] == ["-F", "rules"]:
            state["anchors"].pop(anchor, None) if anchor else state.update(main="")
        elif [option, *values] == ["-f", "/etc/pf.conf"]:
            state["main"] = AT_BOOT["main"]
        elif (
            [option, *values] == ["-f", "-"]
            and anchor
            and all(map(RULE.fullmatch, (text := sys.stdin.read()).splitlines()))
        ):
            state["anchors"][anchor] = text
        else:
            return "pfctl: Syntax error in config file: pf rules not loaded"
        _enforce(state)
        publish(f"{UNTIL_REBOOT}/pf", _shown(state))
    return 0
