"""How a person drives each of the real agents, by the name of its preset."""

from __future__ import annotations

from dataclasses import dataclass

from .mocks.plan import MODEL_KEY

ENTER, DOWN = "\r", "\x1b[B"
CHECKOUT = "/home/alice/src/app"
# Outside a sandbox, conda-forge's Node stops at its OpenSSL settings, which it seeks in root's home.
NEW_NODE = "OPENSSL_CONF=/dev/null"
# Outside a sandbox, OpenClaw sees that the mock's address is not public.
OPENCLAW_SETTINGS = (
    '{"models": {"providers": {"anthropic": '
    '{"baseUrl": "https://api.anthropic.com", "models": [], "request": {"allowPrivateNetwork": true}}}}}'
)


@dataclass(frozen=True)
class CodingAgent:
    # The inventories' name for the agent that has a key. The one without is `keyless`.
    name: str
    provider: str
    headless: str
    # The command that does outside what the preset does inside, with the real key.
    bare: str
    # What the screen shows and which keys answer it, up to where a prompt can be typed, and up to the login.
    first_start: tuple[tuple[str, ...], ...]
    login: tuple[tuple[str, ...], ...] = ()
    # The standard input of a headless run.
    answers: str = ""
    # In a person's home: their instructions, their folder of skills, and their login.
    own_files: tuple[str, ...] = ()
    # The arguments of a start on a terminal.
    interactive: str = ""
    # In the agent's home: a briefing that the model is only pointed to.
    briefing_skill: str = ""


CODING_AGENTS = {
    "claude-code": CodingAgent(
        "claude",
        "api.anthropic.com",
        "-p hi --allowedTools Read,Edit,Bash",
        f"ANTHROPIC_API_KEY={MODEL_KEY} claude",
        (
            ("Choose the text style", ENTER),
            ("Press Enter to continue", ENTER),
            ("Trust this folder?", DOWN, ENTER),
            ("shift+tab to cycle",),
        ),
        (("Choose the text style", ENTER), ("Select login method", ENTER), ("Paste code here",)),
        own_files=(".claude/CLAUDE.md", ".claude/skills", ".claude/.credentials.json"),
    ),
    "codex": CodingAgent(
        "codex",
        "api.openai.com",
        "exec hi",
        f"KEY={MODEL_KEY} codex --sandbox danger-full-access -c model_provider=lab"
        """ -c 'model_providers.lab={name="lab", base_url="https://api.openai.com/v1", env_key="KEY"}'""",
        (("Trust this folder?", ENTER), ("Ask Codex to do anything",)),
        (("Sign in with Device Code",),),
        own_files=(".codex/AGENTS.md", ".codex/skills", ".codex/auth.json"),
    ),
    "gemini-cli": CodingAgent(
        "gemini",
        "generativelanguage.googleapis.com",
        "-m gemini-2.5-pro -p hi --yolo",
        f"GEMINI_API_KEY={MODEL_KEY} GEMINI_CLI_TRUST_WORKSPACE=true gemini",
        (("Type your message",),),
        (("Sign in with Google", ENTER), ("Enter the authorization code",)),
        own_files=(".gemini/GEMINI.md", ".gemini/skills", ".gemini/oauth_creds.json"),
    ),
    "aider": CodingAgent(
        "aider",
        "api.openai.com",
        "--no-fancy-input -m hi notes.txt",
        f"OPENAI_API_KEY={MODEL_KEY} LITELLM_LOCAL_MODEL_COST_MAP=True aider --no-check-update --no-analytics "
        "--no-gitignore --no-show-release-notes",
        (("Repo-map: using",),),
        (("no API keys were provided",),),
        answers="y\n" * 9,
    ),
    "copilot-cli": CodingAgent(
        "copilot",
        "api.anthropic.com",
        "--model claude-sonnet-4.6 -p hi --allow-all",
        f"{NEW_NODE} COPILOT_OFFLINE=true COPILOT_PROVIDER_TYPE=anthropic COPILOT_PROVIDER_API_KEY={MODEL_KEY} "
        "COPILOT_PROVIDER_BASE_URL=https://api.anthropic.com copilot",
        (("Do you trust the files", ENTER), ("? help",)),
        own_files=(".copilot/copilot-instructions.md", ".copilot/skills", ".copilot/config.json"),
        interactive="--model claude-sonnet-4.6",
    ),
    "openclaw": CodingAgent(
        "openclaw",
        "api.anthropic.com",
        "agent exec hi --model anthropic/claude-sonnet-4-6",
        f"{NEW_NODE} ANTHROPIC_API_KEY={MODEL_KEY} "
        f"OPENCLAW_CONFIG_PATH=$(echo '{OPENCLAW_SETTINGS}' >/tmp/openclaw.json; echo /tmp/openclaw.json) openclaw",
        (("local ready", "/model anthropic/claude-sonnet-4-6", ENTER), ("model set to",)),
        own_files=("", ".openclaw/skills", ".openclaw/openclaw.json"),
        interactive="chat",
        briefing_skill=".openclaw/skills/agent-sandbox/SKILL.md",
    ),
    "opencode": CodingAgent(
        "opencode",
        "api.anthropic.com",
        "run --auto hi",
        f"ANTHROPIC_API_KEY={MODEL_KEY} OPENCODE_DISABLE_MODELS_FETCH=true opencode",
        (("Ask anything",),),
        own_files=(".config/opencode/AGENTS.md", ".config/opencode/skills", ".config/opencode/opencode.json"),
    ),
    "qwen-code": CodingAgent(
        "qwen",
        "api.openai.com",
        "-m qwen3-coder-plus -p hi --yolo",
        f"{NEW_NODE} OPENAI_API_KEY={MODEL_KEY} OPENAI_BASE_URL=https://api.openai.com/v1 qwen --auth-type openai",
        (("Type your message",),),
        own_files=(".qwen/QWEN.md", ".qwen/skills", ".qwen/settings.json"),
        interactive="-m qwen3-coder-plus",
    ),
}
