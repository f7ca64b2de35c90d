"""Every setting, with its default and its `Description`. Durations are seconds, and None means off."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from math import inf

from calibrate.model.description import Description, Judge, Log, Remedy, Safeguard, Unjudged, setting
from calibrate.model.durations import DAY, HOUR, MINUTE
from calibrate.model.timers.timer import TimerTable

_simulated = partial(setting, judge=Judge.SCENARIOS)
_nudge_timer = partial(_simulated, implausible_from=8 * HOUR)
_work_timer = partial(_simulated, implausible_from=1.1 * DAY, in_seconds=True)
_objective = partial(setting, judge=Judge.YARDSTICK)
_live_only = partial(setting, judge=Unjudged("only the live commands use it; try it with `calibrate doctor`"))
_backoff = partial(setting, judge=Judge.OUR_SCENARIOS)
_streak = partial(
    _simulated,
    kind="streak",
    informed_by=Log.CALLS,
    safeguard=Safeguard(consequence="one kind of failure goes unnoticed for longer", expected=False),
)


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    timeout: float = _nudge_timer(
        120.0,
        "delay",
        "hold nudges this long after human activity",
        informed_by=Log.CHECKINS,
        workload="checkins",
        remedy=Remedy.SCALE,
        variable="CONVERSATION_TIMEOUT",
        in_seconds=True,
        essential=True,
    )
    priority_bypass: bool = _simulated(
        True,
        "flag",
        "wakeups skip the gate, but never a draft, a dialog or a dead agent",
        informed_by=Log.CHECKINS,
        safeguard=Safeguard(
            without=False,
            assumed_missing=True,
            consequence="wakeups wait at the gate, so a human who watches closely holds up work",
        ),
    )
    count_glances: bool = _simulated(
        True, "flag", "a glance restarts the gate, as typing does", informed_by=Log.GLANCES
    )
    max_hold: float | None = _nudge_timer(
        30 * MINUTE,
        "limit",
        "after holding a nudge this long, alert and let it through",
        informed_by=Log.CHECKINS,
        safeguard=Safeguard(assumed_missing=True, consequence="nothing frees a nudge that the gate holds for hours"),
    )


@dataclass(frozen=True, kw_only=True)
class WatchdogSettings:
    idle_after: float = _nudge_timer(
        60.0, "duration", "idle time before the first nudge", informed_by=Log.TIMED_CALLS, judged_range=(20, inf)
    )
    reminder_interval: float | None = _nudge_timer(
        5 * MINUTE,
        "limit",
        "time between inbox reminders after that",
        informed_by=Log.CHECKINS,
        remedy=Remedy.SCALE_FIRST,
        essential=True,
    )
    answer_within: float = _backoff(
        30.0,
        "duration",
        "a nudge with no reaction in this time is unanswered",
        implausible_from=8 * HOUR,
        judged_range=(10, inf),
    )
    backoff_after: int = _backoff(3, "count", "unanswered nudges in a row before one alert and a back-off")
    max_backoff: float = _backoff(
        30 * MINUTE, "duration", "the longest pause between unanswered nudges", implausible_from=8 * HOUR
    )
    stall_after: float = _nudge_timer(
        5 * MINUTE, "duration", "report a stall when a task has waited this long", safeguard=Safeguard(consequence=None)
    )


@dataclass(frozen=True, kw_only=True)
class NatsSettings:
    url: str | None = setting(
        None,
        "secret",
        "the server; unset, tasks stay in the local store",
        judge=Judge.VARIABLES,
        variable="NATS_URL",
        example="nats://127.0.0.1:4222",
    )
    user: str | None = _live_only(None, "text", "the user name", variable="NATS_USER", example="fleet")
    password_env: tuple[str, ...] = _simulated(
        ("NATS_PASS", "NATS_PASSWORD"),
        "variables",
        "the first of these that is set and not empty is the password",
        safeguard=Safeguard(
            expected=False,
            matters_with="nats.url",
            consequence="a deployment that uses the other usual name, NATS_PASS or NATS_PASSWORD, cannot send",
        ),
    )
    delivery: str = _simulated(
        "jetstream",
        "choice",
        "jetstream keeps a task while no daemon runs, and core does not",
        choices=("jetstream", "core"),
        safeguard=Safeguard(
            without="core",
            assumed_missing=True,
            matters_with="nats.url",
            consequence="a task that is sent while the receiver is away never arrives",
        ),
    )
    send_within: float = setting(
        8.0,
        "duration",
        "a send that is not confirmed in this time fails",
        judge=Judge.OUR_SCENARIOS,
        judged_range=(0, 30),
    )


@dataclass(frozen=True, kw_only=True)
class HealthSettings:
    backend_warning: float = _simulated(
        0.15,
        "share",
        "timeout rate above which a backend or run type is a warning",
        informed_by=Log.TIMED_SESSIONS,
        remedy=Remedy.SCALE,
        at_most="health.backend_critical",
    )
    backend_critical: float = _simulated(
        0.25, "share", "timeout rate above which a backend or run type is critical", informed_by=Log.TIMED_SESSIONS
    )
    overall_warning: float = _simulated(
        0.20,
        "share",
        "timeout rate above which the whole fleet is a warning",
        informed_by=Log.TIMED_SESSIONS,
        judged_range=(0, 0.4),
    )
    window: float = _simulated(
        24 * HOUR, "duration", "the period whose rates raise alerts", informed_by=Log.TIMED_SESSIONS
    )
    check_interval: float = _simulated(HOUR, "duration", "time between checks", judged_range=(10 * MINUTE, inf))
    cooldown: float = _simulated(6 * HOUR, "delay", "quiet time after an alert, for each alert key")
    min_sessions: int = _simulated(
        20, "count", "with fewer sessions, only a decisive binomial test alerts", informed_by=Log.TIMED_SESSIONS
    )
    probe_interval: float = _simulated(30 * MINUTE, "duration", "time between trial sessions on an avoided backend")


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    mild_repeats: int = _simulated(8, "count", "repeats from which a loop is mild", at_most="loops.moderate_repeats")
    moderate_repeats: int = _simulated(
        15, "count", "repeats from which a loop is moderate", at_most="loops.severe_repeats", judged_range=(0, 40)
    )
    severe_repeats: int = _simulated(25, "count", "repeats from which a loop is severe", judged_range=(0, 60))
    mild_cooldown: float = _simulated(1.5 * HOUR, "delay", "how long to keep off a task after a mild loop")
    moderate_cooldown: float = _simulated(3 * HOUR, "delay", "the same after a moderate loop")
    severe_cooldown: float = _simulated(6 * HOUR, "delay", "the same after a severe loop")


@dataclass(frozen=True, kw_only=True)
class SessionSettings:
    idle_warning: float | None = _work_timer(
        300.0,
        "limit",
        "warn after this long with no tool call",
        informed_by=Log.TIMED_CALLS,
        workload="silence",
        remedy=Remedy.SCALE,
        safeguard=Safeguard(consequence="nobody hears of a process that hangs"),
    )
    deadline: float | None = _work_timer(
        None, "limit", "how long a process may run", informed_by=Log.DURATIONS, workload="run"
    )
    backend_deadlines: Mapping[str, float] = setting(
        {},
        "table",
        "a table of deadlines for single backends",
        judge=Judge.SCENARIOS,
        entry=Description(
            "duration",
            "how long a process on this backend may run",
            Judge.SCENARIOS,
            informed_by=Log.DURATIONS,
            workload="run",
            fallback="session.deadline",
            implausible_from=1.1 * DAY,
            in_seconds=True,
        ),
    )
    on_deadline: str = _simulated(
        "ask",
        "choice",
        "ask the human, or kill after a dump",
        choices=("ask", "kill"),
        safeguard=Safeguard(without="kill", assumed_missing=True, consequence="a deadline ends good work unasked"),
    )


@dataclass(frozen=True, kw_only=True)
class TurnSettings:
    deadline: float | None = _work_timer(
        None,
        "limit",
        "how long a turn may run",
        informed_by=Log.TIMED_CALLS,
        workload="turn",
        variable="AGENTIS_CHAT_TURN_DEADLINE_MS",
        unit="ms",
    )
    stream_timeout: float | None = _work_timer(
        300.0,
        "limit",
        "how long a model's stream may be silent",
        workload="silence",
        informed_by=Log.TIMED_CALLS,
        variable="AGENTIS_CHAT_STREAM_TIMEOUT_MS",
        unit="ms",
        safeguard=Safeguard(consequence="a stalled stream holds its turn for ever"),
    )
    max_tool_calls: int | None = _simulated(
        2000,
        "cap",
        "rounds of tool calls in a turn",
        informed_by=Log.CALLS,
        workload="rounds",
        variable="AGENTIS_CHAT_MAX_TOOL_CALLS",
        safeguard=Safeguard(
            consequence="nothing but a deadline ends a turn that always finds more to do", expected=False
        ),
    )


@dataclass(frozen=True, kw_only=True)
class ProgressSettings:
    identical_repetition: int | None = _streak(5, meaning="rounds in a row with the same calls and results")
    oscillation: int | None = _streak(4, meaning="passes through the same cycle of 2 to 12 rounds")
    error_storm: int | None = _streak(11, meaning="rounds in a row in which every call fails")
    same_error: int | None = _streak(
        6, meaning="rounds in a row that fail with the same error", detector="error_storm", judged_range=(0, 20)
    )
    no_progress: int | None = _streak(8, meaning="rounds in a row with no new call, result or text")
    polling_tools: tuple[str, ...] = _simulated(
        (), "names", "tools that are meant to be called until something changes", informed_by=Log.CALLS
    )
    poll_budget: float = setting(
        10 * MINUTE,
        "duration",
        "how long a polling tool may give the same answer",
        judge=Judge.LOGS,
        informed_by=Log.TIMED_CALLS,
    )


@dataclass(frozen=True, kw_only=True)
class Objectives:
    max_wait: float = _objective(5 * MINUTE, "duration", "p95 wait of a task")
    max_backup_wait: float | None = _objective(10 * MINUTE, "limit", "the same with one delivery path dead")
    max_cut_off: float = _objective(0.01, "share", "share of healthy runs or turns that a limit may cut off or flag")
    max_omitted: float = _objective(0.05, "share", "share of an optional timer's calls that may be left out")


@dataclass(frozen=True, kw_only=True)
class WatchSettings:
    panes: Mapping[str, str] = _live_only({}, "panes", 'each agent and its tmux pane, such as { cto = "work:1.0" }')
    socket: str | None = _live_only(
        None, "text", "the path of the tmux socket, if it is not the usual one", example="/run/fleet/tmux"
    )
    commands: tuple[str, ...] = _live_only(
        ("claude", "codex"), "names", "a pane gets keys only while one of these runs"
    )
    poll: float = _live_only(1.0, "duration", "time between looks at the panes")
    idle_text: str = _live_only("You are idle. Take your next task, if there is one.", "line", "the first nudge")
    reminder_text: str = _live_only("Check your inbox for waiting tasks.", "line", "each reminder after that")
    wakeup_text: str = _live_only("Task {id}: {text}", "line", "the nudge for a task")
    prompt_pattern: str = _live_only(r"^│? ?[>\u276f\u203a](\s|$)", "pattern", "what starts the agent's input line")
    working_pattern: str = _live_only(
        r"(?i)(esc|ctrl\+c) to interrupt|[·•] e(s|sc[a-z ]*)?…|^[·✢✳✶✻✽*] [\w' -]+…",
        "pattern",
        "a line that shows while the agent works",
    )
    dialog_pattern: str = _live_only(
        r"(?i)[>\u276f\u203a] \d+\. |esc to cancel|enter to (confirm|select)|enter (submit|to return) ·"
        r"|[(\[]y/n[)\]]\W*$",
        "pattern",
        "a line that shows while a dialog is open",
    )


@dataclass(frozen=True, kw_only=True)
class AlertSettings:
    webhook_url: str | None = _live_only(
        None, "secret", "where to post alerts as JSON", example="https://example.org/hook"
    )
    telegram_chat: str | None = _live_only(
        None, "text", "the id of the Telegram chat that gets alerts", example="-1001234567890"
    )
    telegram_token_env: tuple[str, ...] = _live_only(("TELEGRAM_BOT_TOKEN",), "variables", "where the bot's token is")
    telegram_api: str | None = _live_only("https://api.telegram.org", "secret", "the Bot API server")


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    retention: float | None = setting(
        None, "limit", "delete recorded history that is older than this", judge=Judge.VARIABLES, starter="90d"
    )


@dataclass(frozen=True, kw_only=True)
class Settings:
    supervisor: str = setting(
        "calibrate",
        "choice",
        "with own, safeguards count only when declared",
        judge=Judge.YARDSTICK,
        choices=("calibrate", "own"),
        safeguard=Safeguard(without="own", consequence=None),
        essential=True,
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
    store: StoreSettings = StoreSettings()
    timers: Mapping[str, TimerTable] = setting(
        {}, "table", "your own timers: requests, retries, queues and pods", judge=Judge.TIMERS, entry=TimerTable
    )
