"""What differs between the four programs: how each is pointed at the model, started, and made to use a tool."""

import json
from typing import ClassVar


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Claude:
    name, ready, resume = "claude", "❯", "--resume"  # noqa: RUF001
    question = "Do you want to proceed?"

    def prepare(self, user, *projects):
        """What a person has done by logging in and trusting the project."""
        settings = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy-key"]},
            "projects": {str(project): {"hasTrustDialogAccepted": True} for project in projects},
        }
        _write(user / ".claude.json", settings)
        _write(
            user / ".claude/settings.json",
            {"permissions": {"allow": ["Bash", "Write"], "ask": ["Bash(dash *)"]}},
        )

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

    guarded_shell = shell  # for a line that starts with `dash`, the user is asked

    def write(self, file, text):
        return "Write", {"file_path": str(file), "content": text}

    def tool(self, name, arguments):
        return f"mcp__cns__{name}", arguments

    def failing_tool(self):
        return self.shell("exit 3")

    def subagent(self, brief):
        return "Agent", {"description": "helper", "prompt": brief, "subagent_type": "general-purpose"}


class Codex:
    name, ready, resume = "codex", "mock default", "resume"
    question = "Would you like to run"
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

    def prepare(self, user, *projects):
        trust = "".join(f'[projects.{json.dumps(str(one))}]\ntrust_level = "trusted"\n' for one in projects)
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

    def guarded_shell(self, line):
        name, arguments = self.shell(line)
        return name, {**arguments, "sandbox_permissions": "require_escalated", "justification": "May I?"}

    def write(self, file, text):
        return self.shell(
            f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {file.name}\n+{text}\n*** End Patch\nEND"
        )

    def tool(self, name, arguments):
        return name, arguments, "mcp__cns"

    def failing_tool(self):
        return self.shell("exit 3")

    def subagent(self, brief):
        return "spawn_agent", {"message": brief}, "multi_agent_v1"


class Gemini:
    name, ready, resume = "gemini", "Type your message", "--resume"
    question = "Allow once"
    _SETTINGS: ClassVar = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "tools": {"allowed": ["run_shell_command", "invoke_agent", "write_file"]},
    }

    def prepare(self, user, *projects):
        _write(user / ".gemini/settings.json", self._SETTINGS)
        _write(user / ".gemini/trustedFolders.json", dict.fromkeys(map(str, projects), "TRUST_FOLDER"))
        rule = (
            'toolName = "run_shell_command"\ncommandPrefix = "dash"\ndecision = "ask_user"\npriority = 999\n'
        )
        _write(user / ".gemini/policies/ask.toml", f"[[rule]]\n{rule}")

    def environment(self, url):
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def command(self, url, prompt, more):
        return ["gemini", "-m", "gemini-2.5-flash", *more, *(["-p", prompt] if prompt else [])]

    def shell(self, line):
        return "run_shell_command", {"command": line}

    guarded_shell = shell

    def write(self, file, text):
        return "write_file", {"file_path": file.name, "content": text}

    def tool(self, name, arguments):
        return f"mcp_cns_{name}", arguments

    def failing_tool(self):
        return "read_file", {"file_path": "missing"}

    def subagent(self, brief):
        return "invoke_agent", {"agent_name": "generalist", "prompt": brief}


class OpenCode:
    name, ready, resume = "opencode", "ctrl+p", "--session"
    question = "Allow once"

    def prepare(self, user, *projects):
        options = {"baseURL": "{env:MOCK_URL}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        allowed = {"*": "ask", "read": "allow", "edit": "allow", "task": "allow"}
        allowed["bash"] = {"*": "allow", "dash *": "ask"}
        allowed["external_directory"] = "allow"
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

    guarded_shell = shell

    def write(self, file, text):
        return "write", {"filePath": str(file), "content": text}

    def tool(self, name, arguments):
        return f"cns_{name}", arguments

    def failing_tool(self):
        return "read", {"filePath": "missing"}

    def subagent(self, brief):
        return "task", {"description": "helper", "prompt": brief, "subagent_type": "general"}


PROGRAMS = {program.name: program for program in (Claude(), Codex(), Gemini(), OpenCode())}
