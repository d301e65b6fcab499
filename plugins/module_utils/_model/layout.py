"""The paths under STATE on any host, the paths inside a sandbox, and the other paths and unit names on Linux."""

from __future__ import annotations

from .host import HOST

PYTHON = "/usr/bin/python3"
PROGRAM = "/usr/local/bin/agent-sandbox"
STATE = HOST.state
RUNTIME = "/run/agent-sandbox"
# It lies beside RUNTIME, which only root can enter, because every user may connect to it.
HELPER_SOCKET = f"{RUNTIME}.sock"
LAUNCHER_SOCKET = f"{RUNTIME}/launcher.sock"
ETC_COPY = f"{RUNTIME}/etc"
REFUSALS_BYTES = 128 << 10  # The most that a refusals_file() holds.

UNIT_FOLDER = "/etc/systemd/system"
CGROUP_ROOT = "/sys/fs/cgroup"
# The folder on an agent's volume for temporary files, which are lost when the data moves to another volume.
VOLUME_TEMP = "temp"

# The same in every sandbox, so that nothing an agent stores goes stale with the next deploy.
INSIDE = "/sandbox"
INSIDE_HOME = f"{INSIDE}/home"
INSIDE_DATA = f"{INSIDE}/data"
INSIDE_CODE = f"{INSIDE}/code"
INSIDE_INSTALL = f"{INSIDE}/install"
INSIDE_GIT = f"{INSIDE}/git"
JOURNAL_SOCKETS = "/run/systemd/journal"
GIT_CONFIG = "/etc/gitconfig"
INSIDE_TEXTS = f"{RUNTIME}/texts"
INSIDE_MASKS = f"{RUNTIME}/covers"
INSIDE_PROGRAM = f"{RUNTIME}/program"
INSIDE_COMMAND = f"{RUNTIME}/command"
INSIDE_CONTROL_SOCKET = f"{RUNTIME}/door"
INSIDE_HOST_USR = f"{RUNTIME}/host/usr"
INSIDE_CANARIES = f"{RUNTIME}/canaries"
# The descriptor at which a container's supervisor holds a pidfd of its stub.
STUB_PIDFD = 100
# The programs and libraries that every sandbox sees. The rest are links into /usr on most hosts.
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# What a program needs from /etc before its first instruction.
LOADER_PATHS = ("/etc/alternatives", "/etc/ld.so.cache")
SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]

# No agent's name holds a dot, so none of these can be an agent's unit.
LAUNCHER_SOCKET_UNIT = "agent-sandbox.launcher.socket"
LAUNCHER_UNIT = "agent-sandbox.launcher.service"
HELPER_SOCKET_UNIT = "agent-sandbox.helper.socket"
HELPER_UNIT = "agent-sandbox.helper.service"
ETC_UNIT = "agent-sandbox.etc.service"
NETWORK_UNIT = "agent-sandbox.network@.service"
GATEWAY_ACCOUNT = "agent_gateway"
GATEWAY_PROFILE = "agent-sandbox-gateway"
PARENT_SLICE = "agentsandbox.slice"
UNIT_PREFIX = "agent-sandbox-"


def channel_settings(address: str) -> list[tuple[str, str]]:
    """Have systemd connect a unit to the launcher. The socket stays open both ways only if it is both streams."""
    return [("StandardInput", f"file:{address}"), ("StandardOutput", f"file:{address}"), ("StandardError", "journal")]


def account_name(agent: str) -> str:
    return f"agent-{agent}"


def account_files(agent: str, number: int, home: str = INSIDE_HOME) -> dict[str, str]:
    """Return a sandbox's /etc/passwd and /etc/group. The host's own would tell the agent who works there."""
    account = account_name(agent)
    return {
        "passwd": "root:x:0:0::/:/usr/sbin/nologin\nnobody:x:65534:65534::/:/usr/sbin/nologin\n"
        f"{account}:x:{number}:{number}:{agent}:{home}:/bin/sh\n",
        "group": f"root:x:0:\nnogroup:x:65534:\n{account}:x:{number}:\n",
    }


def instance_name(agent: str, number: int | str | None) -> str:
    """Name one person's instance by its account's id. The service's instance has the agent's own name."""
    return f"{agent}.{number}"


def install_instance(agent: str) -> str:
    """Name the network and the gateway of an agent's install, which exist only while it runs."""
    return instance_name(agent, "install")


def agent_of(instance: str) -> str:
    return instance.partition(".")[0]


def instance_account(number: int) -> str:
    return f"agent_{number}"


def shortcut(agent: str) -> str:
    """Return the path of a link to the program, by which it runs this agent."""
    return f"{PROGRAM}-{agent}"


def run_record(unit: str) -> str:
    return f"{RUNTIME}/runs/{unit}.json"


def agent_folder(agent: str) -> str:
    return f"{STATE}/agents/{agent}"


def store_file(agent: str, store: str) -> str:
    """`store` is "secrets", which the agent gets, or "keys", which only its gateway does."""
    return f"{agent_folder(agent)}/{store}.json"


def stores_folder(agent: str) -> str:
    """This has a folder for each person, and one for the service. See _state/stores.py."""
    return f"{agent_folder(agent)}/stores"


def approvals_log(agent: str) -> str:
    return f"{agent_folder(agent)}/approvals.log"


def audit_folder() -> str:
    return f"{STATE}/audit"


def seed_file(agent: str) -> str:
    return f"{agent_folder(agent)}/placeholder.seed"


def data_folder(agent: str) -> str:
    return f"{STATE}/data/{agent}"


def halt_file(agent: str) -> str:
    """A stop lies beside the data, so that it lasts as long, and not in the data, whose disk the agent can fill."""
    return data_folder(f".{agent}.halt")


def instance_folder(agent: str) -> str:
    """This holds the home and data of the instance that the service and root's runs share."""
    return f"{data_folder(agent)}/service"


def log_namespace(agent: str) -> str:
    return f"agent-{agent}"


def service_unit(agent: str) -> str:
    return f"{UNIT_PREFIX}{agent}.service"


def transient_unit(agent: str, purpose: str = "*", generation: str = "*", serial: str = "*") -> str:
    """Name the unit of a run or a probe. With an argument left out, the result is a glob pattern."""
    return f"{UNIT_PREFIX}{agent}.{purpose}.{generation}.{serial}.service"


def slice_unit(agent: str) -> str:
    # A dash would nest the slice of a-b in that of a.
    return f"agentsandbox-{agent.replace('-', '.')}.slice"


def slice_cgroup(agent: str) -> str:
    return f"/{PARENT_SLICE}/{slice_unit(agent)}"


def network_unit(instance: str) -> str:
    return NETWORK_UNIT.replace("@", f"@{instance}")


def network_namespace(instance: str) -> str:
    return f"{RUNTIME}/network/{instance}"


def gateway_unit(instance: str, kind: str = "service") -> str:
    return f"agent-sandbox.gateway@{instance}.{kind}"


def gateway_socket(instance: str) -> str:
    return f"{network_namespace(instance)}.sock"


def fake_ips_file(instance: str) -> str:
    return f"{network_namespace(instance)}.names"


def refusals_file(instance: str) -> str:
    return f"{network_namespace(instance)}.refusals"


def install_gateway_file(instance: str) -> str:
    return f"{network_namespace(instance)}.settings"


def pause_pid_file(instance: str) -> str:
    return f"{network_namespace(instance)}.anchor"


def network_needs(instance: str) -> list[tuple[str, str]]:
    return [
        (relation, f"{network_unit(instance)} {gateway_unit(instance, 'socket')}") for relation in ("Requires", "After")
    ]


def publisher_unit(agent: str, port: int | str, kind: str) -> str:
    return f"{UNIT_PREFIX}{agent}.publish-{port}.{kind}"
