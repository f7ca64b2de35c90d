"""Every setting, with its default and its meaning. Durations are seconds, and None means off."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from calibrate.config.durations import HOUR, MINUTE


def _setting(default: Any, kind: str, meaning: str, **extra: Any) -> Any:
    """A field, with what the loader and the manual need to know. `kind` names a parser in `values`."""
    metadata = {"kind": kind, "meaning": meaning, **extra}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata, hash=False)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    timeout: float = _setting(
        120.0, "delay", "hold nudges this long after human activity", variable="CONVERSATION_TIMEOUT"
    )
    priority_bypass: bool = _setting(True, "flag", "wakeups skip the gate, but never a draft, a dialog or a dead agent")
    count_glances: bool = _setting(True, "flag", "a glance restarts the gate, as typing does")
    max_hold: float | None = _setting(30 * MINUTE, "limit", "after holding a nudge this long, alert and let it through")


@dataclass(frozen=True, kw_only=True)
class WatchdogSettings:
    idle_after: float = _setting(60.0, "duration", "idle time before the first nudge")
    reminder_interval: float | None = _setting(5 * MINUTE, "limit", "time between inbox reminders after that")
    answer_within: float = _setting(30.0, "duration", "a nudge with no reaction in this time is unanswered")
    backoff_after: int = _setting(3, "count", "unanswered nudges in a row before one alert and a back-off")
    max_backoff: float = _setting(30 * MINUTE, "duration", "the longest pause between unanswered nudges")
    stall_after: float = _setting(5 * MINUTE, "duration", "report a stall when a task has waited this long")


@dataclass(frozen=True, kw_only=True)
class NatsSettings:
    url: str | None = _setting(None, "secret", "the server; unset, tasks stay in the local store", variable="NATS_URL")
    user: str | None = _setting(None, "text", "the user name", variable="NATS_USER")
    password_env: tuple[str, ...] = _setting(
        ("NATS_PASS", "NATS_PASSWORD"), "variables", "the first of these that is set and not empty is the password"
    )
    delivery: str = _setting("jetstream", "choice", "core delivers at most once", choices=("jetstream", "core"))
    send_within: float = _setting(8.0, "duration", "a send that is not confirmed in this time fails")


@dataclass(frozen=True, kw_only=True)
class HealthSettings:
    backend_warning: float = _setting(0.15, "share", "timeout rate above which a backend or run type is a warning")
    backend_critical: float = _setting(0.25, "share", "timeout rate above which a backend or run type is critical")
    overall_warning: float = _setting(0.20, "share", "timeout rate above which the whole fleet is a warning")
    window: float = _setting(24 * HOUR, "duration", "the period whose rates raise alerts")
    check_interval: float = _setting(HOUR, "duration", "time between checks")
    cooldown: float = _setting(6 * HOUR, "delay", "quiet time after an alert, for each alert key")
    min_sessions: int = _setting(20, "count", "with fewer sessions, only a decisive binomial test alerts")
    probe_interval: float = _setting(30 * MINUTE, "duration", "time between trial sessions on an avoided backend")


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    mild_repeats: int = _setting(8, "count", "repeats from which a loop is mild")
    moderate_repeats: int = _setting(15, "count", "repeats from which a loop is moderate")
    severe_repeats: int = _setting(25, "count", "repeats from which a loop is severe")
    mild_cooldown: float = _setting(1.5 * HOUR, "delay", "how long to keep off a task after a mild loop")
    moderate_cooldown: float = _setting(3 * HOUR, "delay", "the same after a moderate loop")
    severe_cooldown: float = _setting(6 * HOUR, "delay", "the same after a severe loop")


@dataclass(frozen=True, kw_only=True)
class SessionSettings:
    idle_warning: float | None = _setting(300.0, "limit", "warn after this long with no tool call")
    deadline: float | None = _setting(None, "limit", "how long a process may run")
    backend_deadlines: Mapping[str, float] = _setting({}, "durations", "a table of deadlines for single backends")
    on_deadline: str = _setting("ask", "choice", "ask the human, or kill after a dump", choices=("ask", "kill"))


@dataclass(frozen=True, kw_only=True)
class TurnSettings:
    deadline: float | None = _setting(
        None, "limit", "how long a turn may run", variable="AGENTIS_CHAT_TURN_DEADLINE_MS", unit="ms"
    )
    stream_timeout: float | None = _setting(
        120.0, "limit", "how long a model's stream may be silent", variable="AGENTIS_CHAT_STREAM_TIMEOUT_MS", unit="ms"
    )
    max_tool_calls: int | None = _setting(
        2000, "cap", "rounds of tool calls in a turn", variable="AGENTIS_CHAT_MAX_TOOL_CALLS"
    )


@dataclass(frozen=True, kw_only=True)
class ProgressSettings:
    identical_repetition: int | None = _setting(5, "streak", "rounds in a row with the same calls and results")
    oscillation: int | None = _setting(4, "streak", "passes through the same cycle of 2 to 12 rounds")
    error_storm: int | None = _setting(11, "streak", "rounds in a row in which every call fails")
    same_error: int | None = _setting(6, "streak", "rounds in a row that fail with the same error")
    no_progress: int | None = _setting(8, "streak", "rounds in a row with no new call, result or text")
    polling_tools: tuple[str, ...] = _setting((), "names", "tools that are meant to be called until something changes")
    poll_budget: float = _setting(10 * MINUTE, "duration", "how long a polling tool may give the same answer")


@dataclass(frozen=True, kw_only=True)
class Objectives:
    max_wait: float = _setting(5 * MINUTE, "duration", "p95 wait of a task")
    max_backup_wait: float | None = _setting(10 * MINUTE, "limit", "the same with one delivery path dead")
    max_cut_off: float = _setting(0.01, "share", "share of healthy runs or turns that a limit may cut off or flag")


@dataclass(frozen=True, kw_only=True)
class WatchSettings:
    panes: Mapping[str, str] = _setting({}, "panes", 'each agent and its tmux pane, such as { cto = "work:1.0" }')
    socket: str | None = _setting(None, "text", "the path of the tmux socket, if it is not the usual one")
    commands: tuple[str, ...] = _setting(("claude", "codex"), "names", "a pane gets keys only while one of these runs")
    poll: float = _setting(1.0, "duration", "time between looks at the panes")
    idle_text: str = _setting("You are idle. Take your next task, if there is one.", "line", "the first nudge")
    reminder_text: str = _setting("Check your inbox for waiting tasks.", "line", "each reminder after that")
    wakeup_text: str = _setting("Task {id}: {text}", "line", "the nudge for a task")
    prompt_pattern: str = _setting(r"^│? ?[>\u276f\u203a](\s|$)", "pattern", "what starts the agent's input line")
    working_pattern: str = _setting(
        r"(?i)(esc|ctrl\+c) to interrupt|^[·✢✳✶✻✽*] [\w' -]+…", "pattern", "a line that shows while the agent works"
    )
    dialog_pattern: str = _setting(
        r"(?i)[>\u276f\u203a] \d+\. |esc to cancel|enter to (confirm|select)|[(\[]y/n[)\]]\W*$",
        "pattern",
        "a line that shows while a dialog is open",
    )


@dataclass(frozen=True, kw_only=True)
class AlertSettings:
    webhook_url: str | None = _setting(None, "secret", "where to post alerts as JSON")
    telegram_chat: str | None = _setting(None, "text", "the id of the Telegram chat that gets alerts")
    telegram_token_env: tuple[str, ...] = _setting(("TELEGRAM_BOT_TOKEN",), "variables", "where the bot's token is")
    telegram_api: str | None = _setting("https://api.telegram.org", "secret", "the Bot API server")


@dataclass(frozen=True, kw_only=True)
class Settings:
    supervisor: str = _setting(
        "calibrate", "choice", "with own, safeguards count only when declared", choices=("calibrate", "own")
    )
    gate: GateSettings = GateSettings()
    watchdog: WatchdogSettings = WatchdogSettings()
    nats: NatsSettings = NatsSettings()
    health: HealthSettings = HealthSettings()
    loops: LoopSettings = LoopSettings()
    session: SessionSettings = field(default_factory=SessionSettings)
    turn: TurnSettings = TurnSettings()
    progress: ProgressSettings = ProgressSettings()
    objectives: Objectives = Objectives()
    watch: WatchSettings = field(default_factory=WatchSettings)
    alerts: AlertSettings = AlertSettings()
