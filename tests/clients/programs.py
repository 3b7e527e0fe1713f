"""What differs between the four programs: how each is pointed at the model, started, and made to use a tool."""

import json
from typing import ClassVar


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Claude:
    name, ready, resume = "claude", "❯", "--resume"  # noqa: RUF001

    def prepare(self, user, project):
        """What a person has done by logging in and trusting the project."""
        settings = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy-key"]},
            "projects": {str(project): {"hasTrustDialogAccepted": True}},
        }
        _write(user / ".claude.json", settings)
        _write(user / ".claude/settings.json", {"permissions": {"allow": ["Bash"]}})

    def environment(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_TIMEOUT": "170000",  # on a busy machine the server can miss the usual 30 s
        }

    def command(self, url, prompt, more):
        return ["claude", "--permission-mode", "default", *more, *(["-p", prompt] if prompt else [])]

    def shell(self, line):
        return "Bash", {"command": line}

    def tool(self, name, arguments):
        return f"mcp__cns__{name}", arguments

    def failing_tool(self):
        return self.shell("exit 3")

    def subagent(self, brief):
        return "Agent", {"description": "helper", "prompt": brief, "subagent_type": "general-purpose"}


class Codex:
    name, ready, resume = "codex", "mock default", "resume"
    _SETTINGS = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
sandbox_mode = "workspace-write"
[sandbox_workspace_write]
exclude_slash_tmp = true
exclude_tmpdir_env_var = true
[analytics]
enabled = false
[model_providers.mock]
name = "mock"
env_key = "MOCK_KEY"
wire_api = "responses"
"""

    def prepare(self, user, project):
        trust = f'[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n'
        _write(user / ".codex/config.toml", self._SETTINGS + trust)

    def environment(self, url):
        return {"MOCK_KEY": "dummy"}

    def command(self, url, prompt, more):
        options = ["-c", f'model_providers.mock.base_url="{url}/v1"', "--dangerously-bypass-hook-trust"]
        if prompt:
            return ["codex", "exec", "--skip-git-repo-check", *options, *more, prompt]
        return ["codex", *more, "--no-daemon", *options]

    def shell(self, line):
        return "exec_command", {"cmd": line, "login": False, "yield_time_ms": 30_000}

    def tool(self, name, arguments):
        return name, arguments, "mcp__cns"

    def failing_tool(self):
        return self.shell("exit 3")

    def subagent(self, brief):
        return "spawn_agent", {"message": brief}, "multi_agent_v1"


class Gemini:
    name, ready, resume = "gemini", "Type your message", "--resume"
    _SETTINGS: ClassVar = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "tools": {"allowed": ["run_shell_command", "invoke_agent"]},
    }

    def prepare(self, user, project):
        _write(user / ".gemini/settings.json", self._SETTINGS)
        _write(user / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})

    def environment(self, url):
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def command(self, url, prompt, more):
        return ["gemini", "-m", "gemini-2.5-flash", *more, *(["-p", prompt] if prompt else [])]

    def shell(self, line):
        return "run_shell_command", {"command": line}

    def tool(self, name, arguments):
        return f"mcp_cns_{name}", arguments

    def failing_tool(self):
        return "read_file", {"file_path": "missing"}

    def subagent(self, brief):
        return "invoke_agent", {"agent_name": "generalist", "prompt": brief}


class OpenCode:
    name, ready, resume = "opencode", "ctrl+p", "--session"

    def prepare(self, user, project):
        options = {"baseURL": "{env:MOCK_URL}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        allowed = {"*": "ask", "bash": "allow", "read": "allow", "task": "allow"}
        settings = {"model": "mock/m", "provider": {"mock": provider}, "permission": allowed}
        _write(user / ".config/opencode/opencode.json", settings)

    def environment(self, url):
        return {
            "MOCK_URL": url,
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "npm_config_offline": "true",
        }

    def command(self, url, prompt, more):
        return ["opencode", "run", *more, prompt] if prompt else ["opencode", *more]

    def shell(self, line):
        return "bash", {"command": line, "description": "a command"}

    def tool(self, name, arguments):
        return f"cns_{name}", arguments

    def failing_tool(self):
        return "read", {"filePath": "missing"}

    def subagent(self, brief):
        return "task", {"description": "helper", "prompt": brief, "subagent_type": "general"}


PROGRAMS = {program.name: program for program in (Claude(), Codex(), Gemini(), OpenCode())}
