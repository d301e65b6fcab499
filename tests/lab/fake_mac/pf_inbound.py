"""Our model of pf's two passes over a TCP connection on loopback. startup.py applies it to Python's own calls."""


def _listener_uid(port, content):
    for table in ("tcp", "tcp6"):
        for row in map(bytes.split, content(f"/proc/net/{table}").splitlines()[1:]):
            if row[3] == b"0A" and int(row[1].rpartition(b":")[2], 16) == port:
                return int(row[7])
    return None


def _matches(rule, way, port, uid, tag):
    ports = [int(each) for each in (rule["ports"] or "0:65535").split(":")]
    is_user = rule["user"] in (None, str(uid)) or (rule["user"] == "> 0" and uid)
    return rule["way"] in (None, way) and ports[0] <= port <= ports[-1] and is_user and rule["tagged"] in (None, tag)


def admits(rules, client_uid, port, content):
    """The last rule that matches decides, or the first quick one. A tag stays on the packet."""
    tag = None
    for way, uid in (("out", client_uid), ("in", _listener_uid(port, content))):
        action = "pass"
        for rule in rules:
            if _matches(rule, way, port, uid, tag):
                action, tag = rule["action"], rule["tag"] or tag
                if rule["quick"]:
                    break
        if action != "pass":
            return False
    return True
