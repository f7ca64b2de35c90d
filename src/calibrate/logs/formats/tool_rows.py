"""A tool call as one row of a table: in a file of any format, or as a line of JSON that an agent prints."""

from collections.abc import Iterator
from functools import lru_cache

from calibrate.logs.calls import ToolCall, fingerprint, of_arguments, of_result
from calibrate.logs.cells import NamedCells, outcome_of
from calibrate.logs.columns import Layout, layout_of
from calibrate.logs.formats.transcript import CallBegan, CallEnded, Entry, Row


def tool_call_in(row: NamedCells) -> ToolCall:
    """Without its times."""
    failed = row.flag("error") or outcome_of(row.text("call_status")) in ("failure", "timeout")
    return ToolCall(
        session=row.text("session"),
        tool=row.text("tool"),
        args=of_arguments(row.value("args")),
        result=of_result(row.value("result")),
        error=failed,
        text=fingerprint(row.value("text"), mask=True),
        turn=row.text("turn"),
        round=row.text("round"),
        outcome=outcome_of(row.text("outcome")) or "",
    )


def is_tool_row(row: Row) -> bool:
    """A synonym of `tool` alone is not enough: many a program logs the `function` that it is in."""
    return "tool" in row or _layout(tuple(row)).columns.keys() >= {"tool", "args"}


class ToolRows:
    def read(self, row: Row) -> Iterator[Entry]:
        call = tool_call_in(NamedCells(_layout(tuple(row)).columns, list(row.values())))
        if call.tool:
            yield CallBegan(call)
            yield CallEnded(call, more_may_follow=bool(call.round))


@lru_cache(maxsize=64)
def _layout(names: tuple[str, ...]) -> Layout:
    return layout_of(names, {})
