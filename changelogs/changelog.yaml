---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: >-
        Deploys, proves and removes agents on Linux, with file grants, limits, listed hosts and brokered API keys.
  0.2.0:
    changes:
      release_summary: Policies and hosts of 0.1.0 keep working. Install this release, and deploy.
      major_changes:
        - People run agents in their own checkouts, with presets for Claude Code, Codex, Gemini CLI and Aider.
        - The playbooks ``report``, ``stop`` and ``resume``. Each host proves itself daily and after a boot.
        - "``isolation`` offers chroot, nspawn, Docker, Podman and a virtual machine."
        - Backends for macOS and Windows, which have run only against fakes.
      minor_changes:
        - The keys ``limits.disk``, ``files.config`` and ``gpu``.
        - A JSON Schema of the policy, and a Molecule example.
  0.3.0:
    changes:
      release_summary: >-
        Keys work at services' real URLs, and can be limited to methods, paths, branches and a budget. People can bring
        their own keys and logins, approve a host, and undo a run. A deploy can install and schedule agents, and every
        host keeps an audit trail. Several unsafe defaults have changed. Before the first deploy, read the breaking
        changes, and run the ``preflight`` playbook and ``deploy --check --diff``. They show what a host or a policy
        must change, and which agents would be removed.
      breaking_changes:
        # Deploying and verifying
        - >-
          The first deploy restarts services and cuts open connections. Runs go on, except on Windows and where a login
          is moved, as below. On Windows, deploy all agents of a host together: one with a write grant that
          ``sandbox_only`` leaves out cannot start until it is deployed.
        - >-
          A deploy removes an agent that the policy no longer lists, and keeps its data. A play that deploys only some
          of a host's agents must set ``sandbox_only``. ``sandbox_agents: {}`` removes all. With no value, it fails the
          deploy on a host that has agents.
        - >-
          ``verify`` fails, and the report lists a problem, where a host lacks an agent of its policy, has one more,
          differs from the policy, or was last deployed by another release. Deploy first, and give both playbooks the
          deploy's vault password and ``sandbox_root``. ``verify`` also fails if no host has an agent or a policy. In
          its artifacts, the status ``undeployed`` is now ``failed``. The report has the new status ``differs``.
        - >-
          The proof fails for a ``command`` that the host lacks, and for a service that crashes or was stopped by hand.
          Install the tool before you deploy, and pause services with the ``stop`` playbook. It also fails where the
          host's firewall lets root reach the name servers, but not the account ``agent_gateway``. Allow that account.
        - >-
          An agent with a credential, a login or a request rule, as the ``github`` preset has, gets certificates that
          only a deploy renews. Deploy at least every four months. A run that started before the upgrade must be started
          again to reach those hosts at their real URLs. Java may print a line about ``JAVA_TOOL_OPTIONS``.
        - >-
          A deploy refuses more hosts, such as one whose ``resolv.conf`` not everybody may read, or whose fapolicyd
          reads no trust files. ``gpu: true`` fails on an NVIDIA host without ``/dev/nvidia-uvm``. The ``preflight``
          playbook gives each remedy.
        - >-
          A deploy refuses a workspace on SMB or FUSE, so name a local folder. On RHEL with homes on NFS, enable EPEL
          first, for ``bindfs``. If a directory lists no accounts and has homes on NFS outside ``/home``, install
          ``bindfs`` yourself.
        - >-
          A policy change ends live runs unless it is known to take nothing away. That now includes ``isolation``,
          ``image``, ``files.config``, a removed waiver and a replaced secret. Make such changes when people can restart
          their runs.
        - >-
          The ``deploy`` role turns pipelining on. Where sudo demands a terminal, set ``ansible_ssh_pipelining: false``.
        - >-
          A stop of all agents holds the host, so an agent that is first deployed afterwards stays stopped until
          ``resume``. On a host that 0.1.0 last deployed, ``stop`` ends the processes but fails. Deploy to it, and the
          stop holds.
        - >-
          ``systemctl stop`` is refused for a run's unit, and lets a gateway's connections finish. Use ``agent-sandbox
          stop``.
        - >-
          Messages, the proof's evidence and the text of ``status`` are reworded. In scripts, match on ``--json``,
          ``error_code`` and control ids. A deploy's ``--diff`` shows new files and the whole policy only with ``-v``.
        - >-
          Every host keeps an audit trail in ``/var/lib/agent-sandbox/audit``, with each run's command line. No removal
          deletes it, and a run does not start if it cannot be written. Tell the people who run agents, and delete the
          folder when you no longer need it.
        - >-
          The report searches people's homes for known agents, by names and paths. ``sandbox_report_bare: false`` turns
          that off.
        - >-
          In a copy of ``examples/company``, copy the last two tasks of ``local.yml`` again, and ``sandbox_root`` in
          ``verify.yml`` and ``report.yml``. Install this release on each laptop, whose pull would otherwise deploy the
          old one. For AWX, rebuild your image, or use a stock one with ``collections/requirements.yml``, which replaces
          ``awx/execution-environment.yml``. The example now installs Claude Code, unless ``claude_version`` is ``""``.
        - >-
          On Windows, if Group Policy sets "Log on as a batch job", add the groups ``agent-sandbox.accounts.NAME`` and
          the account ``agent_gateway`` to it.
        - >-
          ``systemd_confinement`` checks the running service, and refuses a unit in which root uses a file that the
          service can replace. Move such a file, or add it to ``hide``. Each service restarts once, and each
          ``apparmor_profile`` reloads once.
        # Policies
        - >-
          Text is no longer split into a list. Replace ``a, b``, several lines of text, and JSON in a string (also for
          ``command``) with a YAML list. In a template, such as one for a survey's answer, add ``.split()``,
          ``.splitlines()`` or ``| from_yaml``. A single entry as text still works, and ``sandbox_only`` still takes
          commas.
        - >-
          A near miss of one of the collection's variables is an error, so rename any of your own that clash. So is a
          name in ``sandbox_only`` that no host has, now also for ``deploy`` and ``remove``.
        - >-
          ``code`` inside an inventory folder fails the deploy. Move it out, or give ``-i`` the hosts file.
        - >-
          A copy of a key in ``code``, ``environment``, ``command`` or ``files.config`` fails the deploy, as does a copy
          of the agent's own secret in the last three. Remove the copy.
        - >-
          A key or a proxy's password no longer follows an address that a higher layer names, also with ``value_from``.
          Give each address its secret in the same layer. If a preset replaces an ``upstream`` from
          ``sandbox_defaults``, name that upstream on the agent, or move it to a preset of your own.
        - >-
          On Linux, each run and each service uses one more of ``limits.tasks``. Raise a limit that has no room for
          that.
        # Files
        - >-
          ``files.hide`` patterns mean what they mean in ``.gitignore``, so ``.env*`` matches at any depth, also during
          a run. Write ``./.env*`` for the checkout's top alone. A run with more than 10,000 matches is refused, so hide
          their folder. On macOS an agent cannot create a match, not even by ``git checkout``, so add a ``!`` exception
          where it must.
        - >-
          An entry of ``files.hide`` that can never match fails the deploy: braces, a wildcard in a path, a pattern in
          ``.git``, or a missing path outside every grant. Use the spelling that the error gives, or remove the entry
          for that host.
        - >-
          On Linux a hidden file or folder reads as empty. A check that expects a permission error must look at the
          content.
        - >-
          A ``native`` agent on Linux sees ``ssh_known_hosts``, and each world-readable file in ``/etc`` that a package
          shipped and nobody changed. If a package of yours has a secret there, add the file to ``files.hide`` before
          you deploy.
        - >-
          Links that an agent could have planted are not followed. That concerns a ``files.personal`` path through a
          link in ``files.write`` and, while ``root`` is in ``users``, a grant through a link in a workspace. An
          ``image.folder`` in such a workspace is refused, and so is a workspace that links to a system folder. Name the
          real path, or move it.
        # The network and keys
        - >-
          No ``allow`` rule or ``learn_until`` gives an unchecked connection to a credential's upstream. Send the
          placeholder, at the real URL or the local one, or put the key in ``secrets``. Another port of that host needs
          a rule with its exact name.
        - >-
          A request with anything but the placeholder that could be a key now gets 403, so remove dummy keys from
          clients' settings. An upstream's cookies are withheld unless they are a load balancer's. Its answers arrive
          uncompressed, and only as well-formed HTTP/1. If a server needs more, put the key in ``secrets`` and allow the
          host.
        - >-
          With ``git: true``, git talks to the real remote. Move any git setting for ``http://127.0.0.1`` to the real
          URL.
        - >-
          Behind ``upstream_proxy``, the address checks apply to every name that the host can resolve. If a wildcard led
          to a private address, list the exact name or the range.
        - >-
          Public names resolve to fake addresses in ``44.128.128.0/17`` and ``3a61:6765:6e74::/112``, which fetch guards
          accept. Private ones stay in ``198.18.0.0/17`` and ``fd61:6765:6e74::/112``. An ``allow`` entry within these
          is an error, so list the host's name. Write a host that is named like a method, such as ``get``, with its
          port.
        - >-
          With AppArmor, gateways run under a profile. Keep a company's CA under ``/etc/ssl`` or
          ``/usr/local/share/ca-certificates``, and not behind a link to another place.
        - >-
          Without a token, the ``github`` preset only reads from its hosts. An agent that writes with a token from
          ``secrets`` or its own login needs that token in ``credentials.GITHUB_TOKEN``, or ``github.com`` and
          ``api.github.com`` in ``network.allow``.
        - >-
          The gateway ends TLS for the ``github`` preset's hosts, which fails for a client with its own list of CAs. On
          macOS and Windows it also fails for programs built with Go 1.26 or older (but not git-lfs), those that use
          Apple's frameworks, and Windows' curl, PowerShell, .NET and cargo. Add the whole hosts to ``network.allow``,
          as ``docs/forges.md`` shows.
        # Logins and presets
        - >-
          Without an API key, the presets ``claude-code``, ``codex`` and ``gemini-cli`` keep the subscription's login in
          the gateway. The first deploy ends such an agent's runs, and moves its logins out of the homes. Nobody has to
          sign in again, unless the login was in a keychain or a custom folder, or a notice says so. The agent could
          read the old tokens, so log out and sign in to replace them. To keep things as they were, write ``logins:
          {CLAUDE_LOGIN: false}``, or the same for ``CODEX_LOGIN`` or ``GEMINI_LOGIN``.
        - >-
          While such a login is on, the provider's hosts accept nothing else. For a pasted key or that of
          ``apiKeyHelper``, use ``personal: true`` and ``agent-sandbox key set``. An inspecting proxy's CA must be in
          the host's store. Claude Code's login denies claude.ai and console.anthropic.com. Gemini CLI's denies
          accounts.google.com, generativelanguage.googleapis.com and oauth2.mtls.googleapis.com. An agent that needs one
          of them needs an API key, or its login turned off.
        - >-
          The deploy asks you to set such a login to ``true`` or ``false`` if the policy seems to send another key to
          its hosts, or gives the tool's login file. If another credential has one of those hosts, write ``false``.
        - >-
          The coding agents' presets show each user's own instructions, skills, commands and subagents, read-only, over
          any of the same name in the agent's home. To keep them out, add their paths to ``files.hide``.
        - >-
          Those presets also add a briefing file, and the deploy fails if a grant or ``files.personal`` has its folder,
          such as ``~/.gemini/extensions``. Narrow that path, or set the file to ``false``, as the error shows. Aider's
          briefing overrides ``load`` in ``.aider.conf.yml``, so pass ``--load``.
        # Users' runs
        - >-
          In a user's run on Linux, ``$HOME`` is the path of their own home, with the agent's content. ``/sandbox/home``
          stays, and has what the agent kept under a workspace's name. Recreate the virtual environments and pnpm's
          ``node_modules`` that an agent made in a checkout. Narrow a workspace that holds a tool's cache, such as
          ``~/go``.
        - >-
          What an agent writes to files that tools run by themselves, such as ``.envrc`` and ``.mcp.json``, waits for
          ``agent-sandbox accept``. So do nested repositories' hooks and settings, which were renamed to
          ``NAME.from-agent``. To let an agent change such a file at once, add it to ``files.hold`` with a leading
          ``!``.
        - >-
          The repository's hooks run on the agent's commits, and the agent can read them. A hook or a git filter whose
          tool is outside the sandbox can stop the commit, so make that tool visible. The agent can no longer commit
          changes to files that git-crypt encrypts.
        - >-
          On Linux and macOS, commits pass between the agent and the user during the run. The agent's stay if the run is
          killed, and ``agent-sandbox undo`` takes them back.
        - >-
          Runs keep snapshots in the user's ``~/.agent-sandbox``, up to 2 GiB for a checkout. Set ``undo.size`` or
          ``undo: false`` where homes are small, and leave that folder out of backups. No grant, workspace or personal
          path may lie in a folder of that name, and a grant of a whole home hides it.
        - >-
          A user without a writable home has no undo. Their run is refused unless ``/var/tmp/agent-sandbox-home-UID``,
          which has their pending files, is private to them and outside the workspaces.
        - >-
          On Linux and macOS, a run takes the caller's locale, time zone, terminal type and colour settings. To keep
          fixed ones, set ``LANG``, ``TZ`` or ``TERM`` in ``environment``.
        - >-
          ``run`` and ``exec`` name the hosts that were refused on standard error. If a script needs that stream empty,
          list the hosts in ``network.needless``.
        - >-
          ``agent-sandbox list`` refuses an account that no agent has in ``users``. A command line may have 2 MiB and
          100,000 arguments, so pass more than that in a file.
      major_changes:
        - >-
          A credential works at its upstream's real URL, so ``url_variable`` is optional. The gateway ends TLS only for
          hosts with a credential, a login or a request rule.
        - >-
          ``network.allow`` and ``network.deny`` take request rules, such as ``GET,HEAD https://api.example.com/v1/*``.
          They also narrow a credential for that host.
        - >-
          ``credentials.VAR.push`` lists the branches that a key may push to, through git or the forge's API.
        - With ``credentials.VAR.personal``, each person gives their own key with ``agent-sandbox key set``.
        - >-
          When Claude Code, Codex or Gemini CLI signs in, the gateway keeps the tokens. The key ``logins`` describes
          other tools' logins. This is tested only against mock login servers.
        - >-
          ``network.approvable`` lists the hosts that users may open for their own runs with ``agent-sandbox allow``.
        - The gateway counts requests and tokens for ``agent-sandbox usage`` and the report. A ``budget`` limits them.
        - >-
          ``agent-sandbox runs``, ``diff`` and ``undo`` list a checkout's runs, show what one changed, and take it back.
        - >-
          ``agent-sandbox accept`` puts an agent's changes to held files into effect. ``files.hold`` and
          ``files.report`` add to those files. On macOS and Windows, the agent's version is in effect until the run
          ends.
        - With ``sign_commits``, the agent's commits and tags are signed with the user's own key, on Linux and macOS.
        - >-
          ``install`` installs an agent's tool or dependencies at a deploy, in a sandbox of its own.
        - >-
          ``schedule`` and ``timeout`` run an agent unattended, and ``run --checkout`` serves CI runners.
        - >-
          ``agent-sandbox audit`` shows a hash-chained record of runs, deploys, stops and proofs, also as OCSF events.
        - The report lists agents outside the sandbox, and ``intercept`` steers people to the confined one.
        - >-
          ``aiagent.sandbox.preflight`` says what each host can enforce and what it lacks.
        - The collection runs on ansible-core 2.16 and later, so AWX needs no custom image.
        - >-
          Agents run under SELinux, fapolicyd, Ubuntu's stacked AppArmor label and ``noexec`` mounts, and in homes on
          NFS.
      minor_changes:
        - >-
          The presets ``copilot-cli``, ``gitlab``, ``openclaw``, ``opencode`` and ``qwen-code``. With a token, ``gh``,
          ``glab`` and git-lfs work. macOS refuses ``openclaw``, which needs the shared ``/tmp``.
        - "On macOS and Windows, the deploy says when ``git: private`` leaves Aider without a repository."
        - The keys ``files.instructions`` and ``briefing``, which tells the model what it may reach.
        - >-
          ``files.hide`` takes exceptions, such as ``!.env.example``.
        - >-
          A credential with ``value_from`` and no ``upstream`` has its source's. ``@upstream:VAR@`` stands for a real
          URL.
        - WebSockets, and fields such as ``sort_key``, pass through a credential.
        - >-
          ``agent-sandbox why`` and ``denials`` work inside a Linux sandbox, and say what to ask the administrator for.
        - >-
          On Linux, ``agent-sandbox forward`` shows a port of a user's run to that user alone. On macOS, a user's run
          can listen on loopback.
        - >-
          On Linux, debuggers and sanitizers work on a run's own processes. So do ``openat2``, set-gid folders, seccomp
          and Landlock.
        - npm, pnpm, uv, cargo, go and Maven take turns inside and outside a user's run without a reinstall.
        - On Linux, later upgrades and package updates end no run and cut no connection.
        - A deploy's ``--diff`` opens with what changes for each agent.
        - Errors have stable codes, in messages and as ``error_code``.
        - >-
          The proof has controls for the new features. Windows always reports ``network.shares`` as untested, since its
          firewall may not keep an agent from SMB and WebDAV servers.
        - >-
          A person keeps their home when a directory changes only the case or the domain of their name. ``users``
          accepts the escapes of sudoers.
        - The example ``coding-agent``, which ``make demo`` shows with the real Claude Code.
        - >-
          A user's start after a pause is faster, since the root helper now stays once it has started. One
          ``agent-sandbox.launcher.service`` takes the place of ``agent-sandbox.launcher@.service``.
      security_fixes:
        - >-
          A server that decodes a path twice, or trims its spaces, could be sent a key outside the path of its
          ``upstream``.
        - Without a token, the ``github`` preset let an agent write to GitHub with an attacker's login.
        - A key that the upstream echoes in an answer is overwritten before it reaches the agent.
        - Google's query field ``$httpHeaders``, which could carry another key, is refused on a credential's host.
        - The gateway's 403 no longer tells an agent the address for which a name was refused.
        - >-
          A ``~/`` path of ``files.hide`` that lies in a grant is hidden in a user's run, also without AppArmor and on
          Windows.
        - A hidden file that is replaced on the host is covered again in a running service too.
        - >-
          The root helper authorises a caller before it reads or forks, bounds each call, and checks all that a person's
          worker reports.
        - An agent could leave a set-gid file in a grant through ``O_TMPFILE``.
        - After a power failure, the next run in a checkout takes the hooks out of the repositories that the agent left.
        - >-
          A git filter that failed in the sandbox could let plaintext be committed, and the agent could read the
          git-crypt key of a read-only repository.
        - >-
          Windows and macOS keep the record of an ACL entry that they could not remove, try again, and fail ``verify``
          meanwhile.
        - >-
          On Windows, Full Control on a parent folder let the agent replace a hidden path or ``.git``, and the gateway
          trusted the store of intermediate CAs.
        - On Windows, revoking a grant stops the agent first, and ``stop`` fails while a Windows Sandbox window is open.
        - >-
          On macOS, a start that raced a deploy could load the old packet filter, and a run outlived a killed helper
          process.
      bugfixes:
        - >-
          Refusals by a gateway that is down, and a proof that is outdated or dated in the future, no longer count as
          passed.
        - >-
          On Linux an agent can reach itself at every address of its interface, and a service can open ``/dev/stdout``
          and ``/dev/stderr``.
        - >-
          On Linux a run leaves unread input for the next reader, and can seek in an input file. ``/dev/null`` and
          closed streams no longer become pipes.
        - Hiding a path in a read grant that only its owner may enter no longer fails the launch.
        - Missing packages are installed through the proxy in the play's ``environment``.
        - On Windows, a user's first run no longer fails if another of theirs starts with it, or was cut short.
        - Gateways follow a ``resolv.conf`` that is a link, as in WSL2.
        - >-
          Fedora 44's CA bundle is found, the program is compiled for the Python that runs it, a grant on an idle
          automount is mounted, and ``image.suite`` works on Ubuntu.
        - On macOS, the Seatbelt profile allows what Codex, file watchers, Rust programs and here-documents need.
        - >-
          On Windows, Codex, Gemini CLI, git, cargo and curl get the settings that they need, agents start away from the
          domain, and the gateway fetches missing root CAs.
        - A host without user namespaces, and a crash of the host's program, are reported with their cause.
