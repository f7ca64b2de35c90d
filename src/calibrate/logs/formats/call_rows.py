"""A call as one row of a table of latencies."""

from calibrate.logs.cells import NamedCells, is_blank, outcome_of
from calibrate.logs.failures import TIMEOUT_STATUSES


def call_outcome(row: NamedCells) -> str | None:
    """From a word, an HTTP status or an error code. With none of them it succeeded. None is for an unknown word."""
    if row.flag("timed_out") or "timeout" in (outcome_of(row.text("failure_reason")), outcome_of(row.text("error"))):
        return "timeout"
    for column in ("outcome", "error_code", "exit_code"):
        text = row.text(column).removesuffix(".0")
        if text.lstrip("-").isdecimal() and not (int(text) == 0 or 200 <= int(text) < 400):
            return "timeout" if int(text) in TIMEOUT_STATUSES else "failure"
        if not text.isdecimal() and not is_blank(text):
            return outcome_of(text) or (None if column == "outcome" else "failure")
    failed = row.flag("error") or (row.text("success") and not row.flag("success"))
    return "failure" if failed else "success"
