"""The real Claude Code and Codex, each with a new home and a dummy key, on a network that has only our model.

They are taken from the folder that CALIBRATE_AGENTS names, and never from the PATH.
"""

import json
import os
import shlex
from contextlib import ExitStack
from pathlib import Path

import tomlkit

from pytest_calibrate.model.exchange import Reply, ToolUse
from pytest_calibrate.rig.model_server import ModelServer
from pytest_calibrate.rig.network import Network, NoNamespace
from pytest_calibrate.rig.programs import lacking, program, until
from pytest_calibrate.rig.tmux import Terminals

PROGRAMS = ("claude", "codex")
_KEY = "sk-dummy-0123456789abcdefghijklmnop"
_CLAUDE_SWITCHES = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"),
    *("DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"),
)
_CODEX_FEATURES = ("plugins", "apps", "remote_plugin", "daemon_auto_start", "daemon_updates", "in_app_updates")
_READY = {"claude": "\u276f", "codex": "scripted"}


class RealAgent:
    """`name` is claude or codex. With `trusted` off, it starts with its dialog about the folder."""

    def __init__(self, name: str, folder: Path, cleanup: ExitStack, trusted: bool = True) -> None:
        self.name = name
        self._program = Path(os.environ.get("CALIBRATE_AGENTS", ".agents"), "node_modules/.bin", name).absolute()
        if not self._program.exists():
            lacking(f"needs the real {name}: make agents")
        program("unshare", package="util-linux")
        node = Path(program("node", package="nodejs"))
        try:
            self._network = Network()
        except NoNamespace as error:
            lacking(f"needs a network namespace: {error}")
        cleanup.callback(self._network.close)
        self.model = ModelServer(self._network.listener)
        cleanup.callback(self.model.close)

        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir(parents=True)
        (self.project / ".git").mkdir(parents=True)  # Codex asks for trust only in a repository.
        (self.project / ".git/HEAD").write_text("ref: refs/heads/main\n")
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(folder),
            "PATH": f"{node.parent}:/usr/bin:/bin",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        }
        (self._set_up_claude if name == "claude" else self._set_up_codex)(trusted)

    def command(self, *arguments: str) -> list[str]:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return [*self._network.enter, "env", "-i", "-C", str(self.project), *variables, str(self._program), *arguments]

    def start(self, tmux: Terminals, session: str, *arguments: str, width: int = 120, script: str = "exec {}") -> None:
        """In a new session, where it takes the place of `{}` in a shell script."""
        line = script.replace("{}", shlex.join(self.command(*arguments)))
        tmux("new-session", "-d", "-s", session, "-x", str(width), "-y", "40", line)
        until(lambda: _READY[self.name] in tmux.screen(session) or "rust" in tmux.screen(session), 60)

    def shell(self, command: str) -> Reply:
        """A reply that has it run this command."""
        use = (
            ToolUse("Bash", {"command": command})
            if self.name == "claude"
            else ToolUse("exec_command", {"cmd": command})
        )
        return Reply(calls=(use,))

    def needing_approval(self) -> Reply:
        """A reply that opens a dialog."""
        if self.name == "claude":
            return self.shell("touch approved")
        asked = {"cmd": "rm -rf nothing", "sandbox_permissions": "require_escalated", "justification": "a test"}
        return Reply(calls=(ToolUse("exec_command", asked),))

    def _set_up_claude(self, trusted: bool) -> None:
        self.environment |= dict.fromkeys(_CLAUDE_SWITCHES, "1")
        self.environment |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": _KEY}
        self.environment["CLAUDE_CODE_MAX_RETRIES"] = "1"
        state = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": trusted}},
        }
        (self.home / ".claude.json").write_text(json.dumps(state))
        (self.home / ".claude").mkdir()
        permissions = {"disableAutoMode": "disable", "allow": ["Bash(cat:*)", "Bash(sleep:*)"]}
        (self.home / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))

    def _set_up_codex(self, trusted: bool) -> None:
        self.environment["DUMMY_KEY"] = _KEY
        provider = {"name": "mock", "base_url": f"{self.model.url}/v1", "env_key": "DUMMY_KEY", "wire_api": "responses"}
        config = {
            "model": "scripted",
            "model_provider": "mock",
            "check_for_update_on_startup": False,
            "model_providers": {"mock": provider | {"request_max_retries": 0, "stream_max_retries": 1}},
            "projects": {str(self.project): {"trust_level": "trusted"}} if trusted else {},
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "otel": {"metrics_exporter": "none"},
            "features": dict.fromkeys(_CODEX_FEATURES, False),
        }
        if trusted:  # It runs only the commands of our script.
            config |= {"sandbox_mode": "danger-full-access", "approval_policy": "on-request"}
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(tomlkit.dumps(config))
