"""The keys of a policy: the one source for validation, defaults, merging and the reference page."""

from __future__ import annotations

from ...module_utils._model import limits
from ...module_utils._model.controls import CONTROLS
from . import hide_values, network_values, people_values, values
from .config_values import ConfigFallbacks, ConfigFiles
from .image_values import IMAGE
from .keys import Key, Section, Several, Single, Variables
from .proxy import PROXY

NETWORK = Section(
    "",
    {
        "allow": Several(
            "The [hosts](network.md#rules) that the agent may reach. Without a port, 443.", network_values.allow_rule
        ),
        "deny": Several("Hosts that it may not reach. Without a port, all. Beats `allow`.", network_values.rule),
        "needless": Several(
            "Hosts that it asks for but works without. `denials --suggest` leaves them out.", network_values.rule
        ),
        "host_ports": Several("Ports of the host's loopback that it reaches at `localhost`.", network_values.port),
        "publish": Several("Ports of its own loopback that are shown on the host's.", network_values.agents_port),
        "system_trust": Single(
            "On a Mac, let it ask the system about certificates, as [Go programs](macos.md#go-programs-and-tls) do.",
            values.boolean,
        ),
        "learn_until": Single(
            "A time, at most 30 days ahead, until which unlisted public names pass and are logged.",
            network_values.deadline,
        ),
        "upstream_proxy": PROXY,
    },
)

CONFIG = ConfigFiles("[Files that exist only inside](#settings-files), read-only: a path, and its text or data.")
ENVIRONMENT = Variables("Variables that the agent gets.")
BRANCH_KEYS: dict[str, Key] = {
    "environment": ENVIRONMENT,
    "files": Section("", {"config": CONFIG}),
    "network": Section("", {key: NETWORK.keys[key] for key in ("allow", "needless")}),
}

CREDENTIAL = Section(
    "",
    {
        "value": Single(
            "The real key. `VAR: KEY` is short for it. A preset's credential is inactive without one.",
            network_values.key,
            secret=True,
        ),
        "upstream": Single("The one `https://` URL that gets the key.", network_values.upstream),
        "url_variable": Single(
            "The variable in which the agent gets the local URL to use instead.", values.variable_name
        ),
        "header": Single(
            "The header that carries the key. By default, `Authorization`.", network_values.header_name, secret=True
        ),
        "prefix": Single(
            "Put before the key. By default `Bearer` and a space in `Authorization`, and else nothing.",
            network_values.header_text,
        ),
        "placeholder_variable": Single(
            "The variable in which the agent gets the placeholder. By default, `VAR`.", values.variable_name
        ),
        "value_from": Single(
            "Another credential, whose key this one uses while it has no `value`.", values.variable_name, secret=True
        ),
        "username": Single(
            "Send the key as this user's password, by Basic authentication.", network_values.username, secret=True
        ),
        "git": Single(
            "Lead [git's remotes](network.md#private-git) beneath `upstream` through the local URL.", values.boolean
        ),
        "with_key": Section(
            "`environment`, `files.config`, `network.allow` and `network.needless` that apply only while it has a key.",
            BRANCH_KEYS,
        ),
        "without_key": Section("The same, for while it has none.", BRANCH_KEYS),
    },
    short="value",
)

AGENT = Section(
    "",
    {
        "command": Single(
            "What `run` and the service start: a list, or a string split into words. No shell reads it.", values.command
        ),
        "code": Single(
            "A folder on the controller, relative to `sandbox_root`. Inside it is `$SANDBOX_CODE`, read-only, and the working directory.",
            values.filled_text,
        ),
        "service": Single("Start `command` at boot, and restart it when it fails.", values.boolean, False),
        "users": Several(
            "The [people](people.md) and `%groups` who may start the agent. Root always may.", people_values.person
        ),
        "files": Section(
            "",
            {
                "read": Several("Host files and folders that the agent may read.", values.path),
                "write": Several("Host files and folders that it may read and write. Beats `read`.", values.path),
                "hide": Several(
                    "What is [hidden](hiding.md) even inside a grant: host paths, `~/` paths, and `.gitignore` patterns for checkouts.",
                    hide_values.hidden,
                    last_counts=True,
                ),
                "workspaces": Several(
                    "Folders under which a person's checkout is shared for one run. `~` is their home.",
                    people_values.place,
                ),
                "personal": Several(
                    "Paths in a person's home, shown read-only under both homes. Missing ones are skipped.",
                    people_values.personal,
                ),
                "config": CONFIG,
                "config_fallback": ConfigFallbacks(
                    "For a `config` file outside `~/` [on a Mac](macos.md#settings-files): its path, and a variable to name it or a `~/` path."
                ),
            },
        ),
        "path": Several(
            "Folders put before the system's on `PATH`. This grants nothing: also list them in `files.read` or `files.personal`.",
            people_values.search_folder,
        ),
        "git": Single(
            "`private`: the agent has [its own git directory](git.md), and its commits arrive when the run ends. `shared`: the real one.",
            values.one_of("private", "shared"),
            "private",
        ),
        "environment": ENVIRONMENT,
        "secrets": Variables(
            "Variables that it gets, and that stay out of units, command lines, diffs and Ansible's output.",
            secret=True,
        ),
        "limits": Section(
            "",
            {
                "memory": Single(
                    "For all its processes together, with no swap: `512M`, `2G`. Powers of 1024, from `32M`.",
                    limits.parse_memory,
                ),
                "cpu": Single("Processor time for all its processes together. `100%` is one core.", limits.parse_cpu),
                "tasks": Single(
                    "Processes and threads, from 4. Each run and the service use one for their parent.",
                    limits.parse_tasks,
                ),
                "disk": Single(
                    "For its homes, data and temporary files together, and [set aside](#disk) on the host: `10G`.",
                    limits.parse_disk,
                ),
            },
        ),
        "waive": Several("Ids of controls to go without on hosts that cannot enforce them.", values.one_of(*CONTROLS)),
        "presets": Several("Names of [presets](presets.md), shipped or your own.", values.filled_text),
        "inherit": Single("Whether `sandbox_defaults` lies under this agent.", values.boolean, True),
        "state": Single("`present` or `absent`.", values.one_of("present", "absent"), "present"),
        "purge": Single("With `state: absent`, also delete the agent's home and data.", values.boolean, False),
        "isolation": Single(
            "The kind of wall: one of the [tiers](tiers.md).",
            values.one_of("native", "chroot", "nspawn", "docker", "podman", "vm", "appcontainer", "windows-sandbox"),
            "native",
        ),
        "network": NETWORK,
        "credentials": Variables("", secret=True, each=CREDENTIAL),
        "image": IMAGE,
        "gpu": Single("Show the host's [GPUs](gpu.md).", values.boolean),
    },
)
