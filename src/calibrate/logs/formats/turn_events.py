"""How a turn begins and ends in the transcripts of Claude Code and Codex, for following one as it is written."""

import re
from collections.abc import Iterator

from calibrate.logs.formats.claude_code import text_of
from calibrate.logs.formats.transcript import Row
from calibrate.supervision.events import Record
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, TurnOver

_COMMAND = re.compile(r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL)
_OUTPUT_OF_CODEX = ("reasoning", "function_call", "custom_tool_call", "web_search_call")
_SPOKE = ModelSpoke()


def claude_code_events(row: Row) -> Iterator[Record]:
    match row.get("type"):
        case "assistant" if row.get("isApiErrorMessage"):
            yield _failure(str(row.get("error")), row.get("apiErrorStatus"))
        case "assistant" if row["message"].get("model") != "<synthetic>":
            yield _SPOKE
            if row.get("isSidechain") and row["message"].get("stop_reason") == "end_turn":
                yield TurnOver()
        case "user" if not (row.get("isMeta") or row.get("isCompactSummary")):
            yield from _claude_code_prompt(text_of(row["message"]["content"]))
        case "system" if row.get("subtype") in ("turn_duration", "local_command"):
            yield TurnOver()


def _claude_code_prompt(text: str) -> Iterator[Record]:
    if text.startswith("[Request interrupted by user"):
        yield TurnOver(interrupted=True)
    elif text.startswith(("<local-command-std", "<bash-std")):
        yield TurnOver()
    elif text.startswith("<command-") and (command := _COMMAND.search(text)):
        yield Prompted(" ".join(filter(None, command.groups())))
    elif text:  # The result of a tool has none.
        yield Prompted(text)


def codex_events(row: Row) -> Iterator[Record]:
    payload = row["payload"]
    match row["type"], payload.get("type"):
        case "event_msg", "item_completed" if payload["item"]["type"] == "UserMessage":
            yield Prompted(text_of(payload["item"]["content"]))
        case "event_msg", "user_message":
            yield Prompted(str(payload["message"]))
        case "event_msg", "error":
            yield _codex_failure(payload)
        case "event_msg", "task_complete":
            yield _codex_failure(payload["error"]) if payload.get("error") else TurnOver()
        case "event_msg", "turn_aborted":
            yield TurnOver(interrupted=True)
        case "response_item", kind if kind in _OUTPUT_OF_CODEX or payload.get("role") == "assistant":
            yield _SPOKE


def _codex_failure(error: object) -> ModelFailed:
    about = str(error.get("codex_error_info")) if isinstance(error, dict) else ""
    status = re.search(r"status_code\W+(\d{3})", about)
    return _failure(about, int(status[1]) if status else None)


def _failure(kind: str, status: object) -> ModelFailed:
    what = "a usage or rate limit" if "limit" in kind or "billing" in kind else "an API error"
    return ModelFailed(f"{what}, HTTP {status}" if isinstance(status, int) else what)
