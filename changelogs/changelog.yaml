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
        their own keys and logins, approve a host, and undo a run. On Linux, tools work inside the sandbox as they do
        outside. A deploy can install and schedule agents, and every host keeps an audit trail. Several unsafe defaults
        have changed, so run ``deploy --check`` before the first deploy: it shows which agents would be removed, and
        what a policy must change.
      breaking_changes:
        - >-
          On Linux the presets of the coding agents show each user's own instructions, skills, commands and subagents,
          read-only, over any of the same name in the agent's home. To keep them out, add their paths to ``files.hide``.
        - >-
          A run takes the caller's locale, time zone, terminal type and colour settings, with or without a terminal. To
          keep fixed ones, set ``LANG``, ``TZ`` or ``TERM`` in ``environment``.
        - >-
          ``files.hide`` patterns mean what they mean in ``.gitignore``, so ``.env*`` matches at any depth, and matches
          that appear during a run are covered. Write ``./.env*`` for the checkout's top alone.
        - >-
          On Linux a hidden file reads as empty and a hidden folder lists as empty. A check that expects a permission
          error must look at the content instead.
        - >-
          An entry of ``files.hide`` that can never match fails the deploy: braces, a wildcard in a path, or a path that
          is missing on the host and outside every grant. Use the spelling that the error gives, or remove the entry for
          that host.
        - >-
          A deploy removes an agent that the policy no longer lists, and keeps its data. A play that deploys only some
          of a host's agents must set ``sandbox_only``. ``sandbox_agents: {}`` removes all; a variable with no value is
          an error.
        - >-
          A stop of all agents holds the host, so an agent that is first deployed afterwards stays stopped until
          ``resume``. If you copied ``examples/company/local.yml``, copy its last two tasks again.
        - >-
          ``verify`` fails, and the report lists a problem, where a host lacks an agent of its policy, has one more, or
          differs from the policy, or was last deployed by another release. Deploy first, and give both playbooks the
          deploy's vault password and ``sandbox_root``. In ``verify``'s artifacts the status ``undeployed`` is now
          ``failed``.
        - >-
          A service that crashes, or was stopped by hand, fails the new control ``service.running``. Pause services with
          the ``stop`` playbook.
        - >-
          A ``command`` that the host lacks fails the new control ``process.command``. Install the tool before you
          deploy. One from a person's home is checked at their run.
        - >-
          A near miss of one of the collection's variables is an error, as is a name in ``sandbox_only`` that no host
          has. Rename variables of your own that clash. Only a near miss of ``sandbox_only`` holds up a ``stop``.
        - >-
          A policy change ends live runs unless it is known to take nothing away. That now includes ``isolation``,
          ``image``, ``files.config``, a removed waiver and a replaced secret. Make such changes when people can restart
          their runs.
        - >-
          A layer that names another ``upstream_proxy`` inherits no login, and one that changes a credential's
          ``upstream`` fails the deploy unless it also gives the key. So does an agent that names its own address for a
          lower layer's key or password, ``value_from`` included. Give each address its secret in the same layer.
          A preset that replaces an ``upstream`` from ``sandbox_defaults`` without giving the key fails too. Name that
          upstream on the agent, or move it to a preset of your own.
        - >-
          The key broker removes only the placeholder. A request with anything else that could be a key gets 403 with
          the reason, and an upstream's cookies are withheld unless they are a load balancer's. Remove dummy keys from
          clients' settings.
        - >-
          No ``allow`` rule or ``learn_until`` gives an unchecked connection to a credential's upstream. Send the
          placeholder, at the real URL or the local one, or put the key in ``secrets``.
        - >-
          A copy of a key in ``code``, ``environment``, ``command`` or ``files.config`` fails the deploy, as does a copy
          of the agent's own secret in the last three. Remove the copy.
        - >-
          ``code`` inside an inventory folder fails the deploy. Move it out, or give ``-i`` the hosts file.
        - >-
          ``gpu: true`` fails on an NVIDIA host without ``/dev/nvidia-uvm``. Run ``nvidia-modprobe -u -c 0`` at boot.
        - >-
          The ``deploy`` role turns pipelining on, which keeps secrets out of temporary files. Where sudo demands a
          terminal, set ``ansible_ssh_pipelining: false``.
        - >-
          ``systemd_confinement`` checks the running service, and refuses a unit in which root uses a file that the
          service can replace. Move such a file, or add it to ``hide``. Each service restarts once, and each
          ``apparmor_profile`` reloads once.
        - >-
          On macOS an agent cannot create a match of ``files.hide``, not even by ``git checkout``. Add a ``!`` exception
          where it must.
        - >-
          On Windows, deploy all agents of a host together once. One with a write grant that ``sandbox_only`` leaves out
          is refused at its start until it is deployed.
        - >-
          An account that no agent lists is refused by ``agent-sandbox list`` too, and a workspace that links to a
          system folder no longer counts. Add such an account to ``users``, and move such a workspace. A command line
          may have 2 MiB and 100,000 arguments, so pass more than that in a file.
        - >-
          Text is no longer split into a list. Replace ``a, b``, several lines of text, and JSON in a string (also for
          ``command``) with a YAML list. In a template, add ``.split()``, ``.splitlines()`` or ``| from_yaml``. A single
          entry as plain text still works, and ``sandbox_only`` still takes commas.
        - >-
          On a host that still runs the program of 0.1.0, ``stop`` ends the agents' processes but fails, because that
          program does not refuse new starts. Deploy to the host, and the stop holds.
        - >-
          An ``allow`` entry within the fake IP addresses (``44.128.128.0/17``, ``198.18.0.0/17`` and two IPv6 ranges)
          is an error, and wider entries do not open them. List the host's name instead.
        - >-
          A ``native`` agent on Linux sees each world-readable file in ``/etc`` that a package shipped and nobody
          changed, and ``ssh_known_hosts``. If a package of your own puts a secret in such a file, add the file to
          ``files.hide`` before you deploy.
        - >-
          On Linux, ``run`` and ``exec`` name the hosts that were refused on standard error. If a script needs that
          stream empty, list the hosts in ``network.needless``.
        - >-
          The ``gemini-cli`` preset puts its briefing in ``~/.gemini/extensions``. If ``files.personal`` has that
          folder, name each extension in it instead.
        - >-
          A path of ``files.personal`` is not shown if it leads through a link in a folder of ``files.write``, where the
          agent could have planted it. Move the link, or name its target.
        - On Linux, each run and each service uses one more of ``limits.tasks``. Raise a limit with no room for that.
        - >-
          The ``aider`` preset sets ``AIDER_LOAD``, which overrides ``load`` in ``.aider.conf.yml``. Pass ``--load``.
        - >-
          With ``git: true``, git talks to the real remote and no longer to the local URL. Move any git setting that
          names ``http://127.0.0.1`` to the real URL.
        - >-
          Answers from a credential's upstream arrive uncompressed, and one that is not well-formed HTTP/1 is withheld.
          For such a server, put the key in ``secrets`` and allow the host.
        - >-
          In a user's run on Linux, ``$HOME`` is the path of their own home, with the agent's content. ``/sandbox/home``
          stays, and has what the agent kept under a workspace's name. Recreate the virtual environments and pnpm's
          ``node_modules`` that an agent made in a checkout. Narrow a workspace that holds a tool's cache, such as
          ``~/go``.
        - >-
          An agent with a credential, a login or a request rule has certificates, which only a deploy renews. Deploy at
          least every four months, or the new control ``network.certificates`` fails. A run that started before its host
          was opened must be started again to reach it. Java may print a line about ``JAVA_TOOL_OPTIONS``.
        - >-
          Without a token, the ``github`` preset only reads from its hosts, whatever wildcard is allowed. An agent that
          writes with a token from ``secrets`` or its own login needs that token in ``credentials.GITHUB_TOKEN``, or
          ``github.com`` and ``api.github.com`` in ``network.allow``. The gateway now ends TLS for the preset's hosts,
          so for a client with its own list of CAs, add the whole download hosts to ``network.allow``.
        - >-
          On macOS and Windows, some programs can no longer download from the ``github`` preset's hosts, with a token or
          without. They are those built with Go 1.26 or older (but not git-lfs), Windows' own curl, PowerShell, .NET,
          cargo on Windows, and those that use Apple's frameworks. Install a build made with Go 1.27, or add the whole
          hosts to ``network.allow``, as ``docs/forges.md`` shows.
        - In a network rule, a host that is named like a method, such as ``get``, is an error. Write it with its port.
        - >-
          Without an API key, the presets ``claude-code``, ``codex`` and ``gemini-cli`` keep the subscription's login in
          the gateway. The first deploy ends such an agent's runs, moves its logins out of the homes and restarts its
          service. Nobody has to sign in again, unless the login was in a keychain or a custom folder, or a notice says
          so. The agent could read those tokens before, so log out and sign in to replace them.
        - >-
          While such a login is on, the provider's hosts accept only that login. For a key that the policy does not
          show, such as a pasted one or that of ``apiKeyHelper``, use ``personal: true`` and ``agent-sandbox key set``.
          An inspecting proxy's CA must be in the host's store. To keep things as they were, write
          ``logins: {CLAUDE_LOGIN: false}``, or the same for ``CODEX_LOGIN`` or ``GEMINI_LOGIN``.
        - >-
          Claude Code's login denies claude.ai and console.anthropic.com. Gemini CLI's denies accounts.google.com,
          generativelanguage.googleapis.com and oauth2.mtls.googleapis.com. If an agent needs one of them, give it an
          API key or turn its login off.
        - >-
          The deploy asks you to set such a login to ``true`` or ``false`` if ``allow`` covers one of its hosts with a
          wildcard other than a lone ``*``, if ``allow`` names one and the agent has ``secrets``, or if
          ``files.personal`` or ``files.config`` gives the tool's login file. If another credential has one of those
          hosts, write ``false``.
        - >-
          What an agent writes to files that tools run by themselves, such as ``.envrc`` and ``.mcp.json``, waits for
          ``agent-sandbox accept``. So do nested repositories' hooks and settings, including those that were renamed to
          ``NAME.from-agent``. To let an agent change such a file at once, add it to ``files.hold`` with a leading
          ``!``.
        - >-
          The repository's hooks run on the agent's commits, and the agent can read them. A hook whose tool is outside
          the sandbox can stop the commit. Add the lines that its message gives to the policy. On macOS and Windows,
          Husky's installer cannot write its folder, so the agent must use ``HUSKY=0 npm install``.
        - >-
          On Linux and macOS, the agent's commits reach the user's branches during the run. Those that arrived stay
          there if the run is killed. ``agent-sandbox undo`` takes them back.
        - >-
          Each user's runs keep snapshots in ``~/.agent-sandbox``, up to 2 GiB for a checkout. Set ``undo.size`` or
          ``undo: false`` where homes are small, and leave that folder out of backups. No grant, workspace or personal
          path may lie in a folder of that name.
        - >-
          If a grant holds its owner's whole home, ``~/.agent-sandbox`` is hidden in it on Linux and macOS. On Linux the
          folder is made there if it is missing. To avoid that, grant only the folders that the agent needs.
        - >-
          A user whose home is missing or read-only has no undo, and their pending files are kept in
          ``/var/tmp/agent-sandbox-home-UID``. Their run is refused if that folder is not private to them, or lies in a
          workspace. For undo, give the account a writable home.
        - >-
          The upgrade from 0.2.0 restarts services and cuts open connections once. Later upgrades do not, except on
          Windows.
        - >-
          ``systemctl stop`` of a run's unit is refused, and of a gateway lets its connections finish. Use
          ``agent-sandbox stop``.
        - >-
          Every host keeps an audit trail in ``/var/lib/agent-sandbox/audit``, with each run's command line. No removal
          deletes it, and a run does not start if it cannot be written. Tell the people who run agents, and delete the
          folder by hand when you no longer need it.
        - >-
          A deploy refuses a workspace on SMB or FUSE, in which no run could start. Name a local folder instead. On RHEL
          with homes on NFS, enable EPEL first, for ``bindfs``. If a directory keeps homes on NFS outside ``/home`` and
          does not list its accounts, install ``bindfs`` yourself.
        - >-
          A deploy's ``--diff`` shows new files and the whole policy only with ``-v``.
        - >-
          On Windows, if Group Policy sets "Log on as a batch job", add the groups ``agent-sandbox.accounts.NAME`` and
          the account ``agent_gateway`` to it.
        - >-
          The report searches people's homes for known agents, by names and paths only. ``sandbox_report_bare: false``
          turns that off.
        - >-
          While ``root`` is in an agent's ``users``, a deploy refuses a grant that leads through a link in that agent's
          workspaces, and an ``image.folder`` there. Name the real path, or move the folder.
        - >-
          ``examples/company`` installs Claude Code. Set ``claude_version: ""`` to use the host's own copy.
      major_changes:
        - >-
          A credential works at its upstream's real URL, so ``url_variable`` is optional. A request there needs the
          placeholder, except to read a git server or to follow a redirect. The gateway ends TLS only for hosts with a
          credential, a login or a request rule.
        - >-
          ``network.allow`` and ``network.deny`` take request rules, such as ``GET,HEAD https://api.example.com/v1/*``.
          They also narrow a credential for that host. ``denials``, ``--suggest`` and ``why`` know methods and paths.
        - >-
          ``credentials.VAR.push`` lists the branches that a key may push to, and closes the ways round that in the
          forge's API.
        - >-
          With ``credentials.VAR.personal``, each person gives their own key with ``agent-sandbox key set``, also from a
          command that is run again when the key expires. A deploy erases the keys, logins and approvals of people who
          have left ``users``.
        - >-
          When Claude Code, Codex or Gemini CLI signs in, the gateway keeps the tokens and the tool gets placeholders.
          The key ``logins`` describes other tools' logins. This is tested only against mock login servers.
        - >-
          ``network.approvable`` lists the hosts that users may open for their own runs with ``agent-sandbox allow``.
          The report ranks them, and gives them as YAML for the policy.
        - >-
          The gateway counts requests and tokens, which ``agent-sandbox usage``, ``agent_sandbox_info`` and the report
          show. ``credentials.VAR.budget`` limits them for each person and for the service. A budget on an API key also
          holds for the login that stands in for it, unless ``logins.VAR.budget`` gives that login its own.
        - >-
          ``agent-sandbox runs``, ``diff`` and ``undo`` list a checkout's runs, show what one changed, and take it back.
        - >-
          ``agent-sandbox accept`` shows what an agent wrote to files that tools run by themselves, and puts it into
          effect. On macOS and Windows, the agent's version is in effect until the run ends.
        - >-
          With ``sign_commits``, the agent's commits and tags are signed outside the sandbox with the user's own SSH or
          GPG set-up, on Linux and macOS.
        - >-
          The collection runs on ansible-core 2.16 and later, so AWX and Automation Platform need no custom image. The
          example project installs it through ``collections/requirements.yml``.
        - >-
          ``aiagent.sandbox.preflight`` says what each host can enforce and what it lacks, and changes nothing.
        - >-
          Agents run under SELinux, fapolicyd, Ubuntu's stacked AppArmor label and ``noexec`` mounts, and in homes on
          NFS.
        - >-
          ``install`` installs an agent's tool or dependencies at a deploy, in a sandbox of its own. The coding agents'
          presets take ``install.version``.
        - >-
          ``schedule`` and ``timeout`` run an agent unattended, and ``run --checkout`` serves CI runners.
        - >-
          ``agent-sandbox audit`` shows a hash-chained record of runs, deploys, stops and proofs, also as OCSF events.
          The report has a view of activity.
        - >-
          The report lists agents that are installed or running outside the sandbox, and ``intercept`` steers people to
          the confined one.
      minor_changes:
        - The preset ``gitlab``. With a token, ``gh``, ``glab`` and git-lfs work. A recipe for private registries.
        - A credential with ``value_from`` and no ``upstream`` has its source's. ``@upstream:VAR@`` stands for that URL.
        - The key and the control ``files.instructions``.
        - A terminal that is described only in ``~/.terminfo``, ``TERMINFO`` or ``TERMINFO_DIRS`` works on Linux.
        - npm, pnpm, uv, cargo, go and Maven take turns inside and outside a user's run without a reinstall.
        - Mount points that no run needs are removed from the home of a user's agent.
        - >-
          Only an agent's own sandboxes trust its certificates. ``status`` and ``verify`` show when they expire.
        - >-
          ``agent-sandbox why`` and ``denials`` work inside a Linux sandbox, and say what to ask the administrator for.
        - >-
          The presets of the coding agents tell the model what it may reach. Your own can too, with ``briefing.files``
          and ``briefing.environment``.
        - >-
          The gateway's 403 no longer tells an agent the address for which a name was refused.
        - >-
          On Linux, debuggers, tracers and sanitizers work on a run's own processes, and so do ``openat2``, set-gid
          folders, seccomp and Landlock. The new control is ``process.tracing``.
        - Programs such as Chromium and ``pg_virtualenv`` find their settings in ``/etc``, also after a package update.
        - >-
          Errors have stable codes, in ``agent-sandbox``'s messages and ``--json`` output and as ``error_code`` in
          modules' results.
        - >-
          Messages and the proof's evidence are reworded as plain sentences. Match on codes and control ids, not on
          their text.
        - The manual has a page on the architecture, and the threat model lists all that is not stopped.
        - >-
          ``files.hide`` takes exceptions, such as ``!.env.example``. Moving a file past a folder that holds a hidden
          one is a plain rename.
        - WebSockets, and fields such as ``sort_key``, pass through a credential.
        - >-
          A public name resolves to an address that fetch guards accept, and a private one still looks private.
          Addresses that running processes have cached stay valid.
        - >-
          On Linux, ``agent-sandbox forward NAME PORT[:HOST_PORT]`` shows a port of a user's running agent at
          ``localhost``, to that user alone. The new control ``people.forward`` proves that.
        - >-
          The proof tries the key at its real URL, and has the controls ``network.requests`` and ``credentials.push``.
        - On a host with AppArmor, gateways run under the profile ``agent-sandbox-gateway``.
        - >-
          The keys ``files.hold`` and ``files.report`` add to the files that wait for the user, and to those that are
          named.
        - >-
          The controls ``credentials.personal``, ``logins.brokered``, ``network.approvals``, ``files.hold``,
          ``undo.private`` and ``git.signing``.
        - >-
          A deploy's ``--diff`` opens with what changes for each agent, in the policy's terms.
        - >-
          On Linux, upgrades and package updates end no run and cut no connection.
        - >-
          A policy key that a platform lacks is refused by name.
        - >-
          A person keeps their home and keys when a directory changes only the case or the domain of their name.
          ``users`` accepts the escapes of sudoers.
        - >-
          On macOS a user's run can listen on loopback. On macOS and Windows, runs get the user's instructions, the
          briefing and the refusals at their end.
        - >-
          Windows always reports the control ``network.shares``, since its firewall cannot keep an agent from SMB and
          WebDAV servers.
        - >-
          New presets ``copilot-cli``, ``openclaw``, ``opencode`` and ``qwen-code``, whose settings files are held by
          default, and a recipe for a confined MCP server.
        - >-
          The example ``coding-agent`` is the README's five-line policy, and ``make demo`` shows it with the real Claude
          Code.
        - >-
          The report links its sections and is readable on a phone, and ``status`` is shorter.
      security_fixes:
        - Without a token, the ``github`` preset let an agent write to GitHub with an attacker's login.
        - A key that the upstream echoes in an answer is overwritten before it reaches the agent.
        - A ``~/`` path of ``files.hide`` that lies in a grant is masked in a user's run, also without AppArmor.
        - A hidden file that is replaced on the host is covered again in a running service too.
        - >-
          The root helper authorises a caller before it reads or forks, bounds each call, and checks all that a person's
          worker reports.
        - An agent could leave a set-gid file in a grant through ``O_TMPFILE``.
        - Behind ``upstream_proxy``, addresses are checked for every name that the host can resolve.
        - >-
          The next run in a checkout takes the hooks out of the repositories that a run cut off by a power failure
          left, and keeps them for ``agent-sandbox accept``.
        - >-
          Windows and macOS keep the record of an ACL entry that they could not remove, try again, and fail ``verify``
          meanwhile.
        - On Windows, Full Control on a parent folder let the agent replace a hidden path or ``.git``.
        - On Windows, revoking a grant stops the agent first, and ``stop`` fails while a Windows Sandbox window is open.
        - >-
          On macOS, a start that raced a deploy could load the old packet filter, and a run outlived a killed helper
          process.
        - Google's query field ``$httpHeaders``, which could carry another key, is refused on a credential's host.
        - >-
          A git filter that failed in the sandbox could let plaintext be committed, and the agent could read the
          git-crypt key of a read-only repository.
        - >-
          On Windows, ``~/`` entries of ``files.hide`` were ignored inside a grant, and the gateway trusted the store of
          intermediate CAs.
        - >-
          On Windows, ``stop`` of a named agent did nothing on a host that had another release than the controller.
      bugfixes:
        - On Linux an agent can reach itself at every address of its interface, not only at ``localhost``.
        - A Linux service can open ``/dev/stdout`` and ``/dev/stderr``.
        - >-
          On Linux a run leaves unread input in another account's pipe, in a socket and, for a short command, at the
          terminal. It can seek in an input file, and ``/dev/null`` and closed streams no longer become pipes.
        - A run starts in a folder that is spelled with a leading ``//``.
        - >-
          Refusals by a gateway that is down, and a proof that is outdated or dated in the future, no longer count as
          passed.
        - Hiding a path in a read grant that only its owner may enter no longer fails the launch.
        - >-
          Missing packages are installed through the proxy in the play's ``environment``.
        - >-
          Gateways follow a ``resolv.conf`` that is a link, as in WSL2, and the proof notices one that has lost the
          host's resolver.
        - >-
          Fedora 44's CA bundle is found, the program is compiled for the Python that runs it, a grant on an idle
          automount is mounted, and ``image.suite`` works on Ubuntu.
        - >-
          A host without user namespaces is refused with that cause.
        - >-
          On macOS, the Seatbelt profile allows what Codex, file watchers, Rust programs and here-documents need.
        - >-
          On Windows, Codex, Gemini CLI, git, cargo and curl get the settings that they need, agents start under Group
          Policy and away from the domain, and the gateway fetches missing root CAs.
        - >-
          A crash of the host's program is reported with its cause.
