# Each target does its own set-up. Tools and images are kept outside the checkout.
XDG_CACHE_HOME ?= $(HOME)/.cache
CACHE := $(XDG_CACHE_HOME)/aiagent-sandbox
VENV := $(CACHE)/venv-$(shell cksum <tests/requirements.txt | cut -d' ' -f1)
COLLECTIONS := $(CACHE)/collections-$(shell pwd -P | cksum | cut -d' ' -f1)
# The scenarios macos and windows change real machines, so no test target runs them.
ALL_SCENARIOS := $(filter-out macos windows,$(patsubst molecule/%/molecule.yml,%,$(wildcard molecule/*/molecule.yml)))
# Too slow for CI. Only test-all runs them.
SLOW_SCENARIOS := install faults adoption wine macos-changes power-cuts agents upgrade engines \
	engines-vm machine machine-vm rollout toolchains bindfs nfs-vm company-hosts stacked-vm selinux-vm arm64-vm
SCENARIOS ?= $(filter-out $(SLOW_SCENARIOS),$(ALL_SCENARIOS))

# With bytecode kept in a folder of its own but never written, every Python would compile all of Ansible at its start.
ENV := env PATH="$(VENV)/bin:$(PATH):/usr/sbin:/sbin" XDG_CACHE_HOME="$(XDG_CACHE_HOME)" \
	SANDBOX_COLLECTIONS="$(COLLECTIONS)" ANSIBLE_COLLECTIONS_PATH="$(COLLECTIONS)" MYPYPATH="$(COLLECTIONS)" \
	PYTHONPATH="$(COLLECTIONS):$(CURDIR)" PYTHONPYCACHEPREFIX="$(CACHE)/bytecode-$(shell id -u)" \
	PYTHONDONTWRITEBYTECODE= PYTHONWARNINGS="ignore:DSA is deprecated" NO_COLOR=1 COLUMNS=160 \
	MOLECULE_GLOB="molecule/*/molecule.yml"
ROOT = $(if $(filter 0,$(shell id -u)),,sudo) $(ENV) SANDBOX_LAB_THOROUGH=$(THOROUGH)
INSTALL := sh tests/lab/install-packages.sh

.PHONY: test test-all oldest newest vagrant windows unit fuzz lint sanity molecule parity agents demo bench docs shell
.PHONY: tools lab lab-vm browser compilers
.NOTPARALLEL:

# The checks use one core, so they run beside the scenarios.
test: lab-vm browser compilers
	@log=$$(mktemp); $(MAKE) --keep-going lint unit sanity >"$$log" 2>&1 & checks=$$!; \
		status=0; $(MAKE) --keep-going molecule parity THOROUGH=$(THOROUGH) SUITES=$(if $(THOROUGH),,quick) || status=1; \
		wait $$checks || status=1; \
		cat "$$log"; rm "$$log"; exit $$status

test-all: oldest newest vagrant
	$(MAKE) test THOROUGH=1 SCENARIOS="$(ALL_SCENARIOS)"

# What depends on the controller, on the oldest and the newest ansible-core.
oldest newest:
	sh tests/controller.sh $@ "$(CACHE)/$@"
	$(MAKE) unit molecule VENV="$(CACHE)/$@" SCENARIOS="adoption fleet modules"

vagrant:
	@$(INSTALL) vagrant
	cd examples/vagrant && VAGRANT_CHECKPOINT_DISABLE=1 VAGRANT_HOME="$(CACHE)/vagrant" \
		VAGRANT_DOTFILE_PATH="$(CACHE)/vagrant/example" vagrant validate --ignore-provider

# Against the throw-away Windows machine that docs/windows.md describes.
windows: tools
	@"$(VENV)/bin/pip" install --quiet pywinrm
	$(ENV) molecule test --scenario-name windows

unit: tools compilers
	@$(INSTALL) git-crypt
	$(ENV) SANDBOX_LAB_THOROUGH=$(THOROUGH) pytest tests/unit

FUZZ_SECONDS ?= 60
fuzz: tools
	@"$(VENV)/bin/pip" install --quiet atheris
	$(ENV) python -m tests.fuzz "$(CACHE)/fuzz" $(FUZZ_SECONDS)

lint: tools
	$(ENV) ruff check
	$(ENV) ruff format --check
	$(ENV) mypy
	$(ENV) ansible-lint --offline
	actionlint=$$($(ENV) python -m tests.lab.conda actionlint actionlint) && "$$actionlint" .github/workflows/*.yml

sanity: tools
	$(ENV) sh tests/sanity.sh "$(CACHE)/sanity"

molecule: lab-vm browser
	$(ROOT) python -m tests.lab images
	$(ROOT) python -m tests.lab scenarios $(SCENARIOS)

# Other projects' tests, bare and inside. docs/compatibility.md lists the values of SUITES and TIER.
TIER ?= native
parity: lab
	$(ROOT) python -m tests.parity --tier $(TIER) $(SUITES)

# Every real coding agent. CI has time only for Claude Code, which is in presets.
agents: lab
	$(ROOT) python -m tests.lab scenarios presets agents

demo: lab
	@$(ROOT) python -m tests.demo

bench: lab
	$(ROOT) python -m tests.benchmarks

docs: tools
	$(ENV) python -m tests.reference

# A shell in which ansible-playbook, molecule, pytest and python -m tests.lab find this checkout.
shell: lab-vm browser
	$(ROOT) bash

tools: $(VENV)/ready
	@mkdir -p "$(COLLECTIONS)/ansible_collections/aiagent"
	@ln -sfn "$(CURDIR)" "$(COLLECTIONS)/ansible_collections/aiagent/sandbox"

$(VENV)/ready:
	@$(INSTALL) python3-venv git
	@echo "[lab] Installing Ansible and the test tools in $(VENV)" >&2
	@python3 -m venv --clear "$(VENV)"
	@"$(VENV)/bin/pip" install --quiet --requirement tests/requirements.txt
	@touch "$@"

lab: tools
	@$(INSTALL) mmdebstrap debian-archive-keyring systemd-container iproute2 openssh-client socat

lab-vm: lab
	@$(INSTALL) qemu-system-x86 e2fsprogs $(if $(filter arm64-vm,$(SCENARIOS)),qemu-system-arm)

browser:
	@$(INSTALL) chromium-headless-shell fonts-dejavu-core

# For the Windows code's headers and C#.
compilers:
	@$(INSTALL) gcc-mingw-w64-x86-64-win32 mono-mcs
