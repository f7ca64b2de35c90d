import json

import pytest

from calibrate.logs.reader import read_logs
from tests.timers import model, otlp

TIMEOUTS = [
    *("net/http: request canceled (Client.Timeout exceeded while awaiting headers)", "read_timeout exceeded"),
    *("TimeoutError: 450 seconds elapsed", "failed: idle_timeout", "killed by session_timeout", "timeout=300"),
    *("504 Gateway Time-out", "Error code: 504", "Error code: 408 - {}", "HTTP 524", "upstream request timeout"),
    *("SoftTimeLimitExceeded", "TimeLimitExceeded(300,)", "context deadline exceeded", "DEADLINE_EXCEEDED"),
    *("Request timed out.", "openai.APITimeoutError: no answer", "connect ETIMEDOUT", "ReadTimeout", "request_timeout"),
    *("Server error '504 Gateway Timeout' for url", "Timeout of 500 ms exceeded", "500 ms timeout reached"),
    *("Task exceeded its time limit", "dial tcp: i/o timeout", "Error code: 500 - the model timed out"),
    "HTTPSConnectionPool(host='a', port=443): Read timed out. (read timeout=30)",
]
CANCELS = ["context canceled", "CancelledError", "The operation was cancelled", "status 499"]
ERRORS = [
    *("deadline_met", "within_deadline", "no_timeout"),
    *("CUDA runtime out of memory", "RuntimeOutOfMemory", "Error code: 400 - unknown field request_timeout"),
    *("Error code: 400 - {'message': 'timeout too large'}", "Unrecognized request argument supplied: request_timeout"),
    *("TypeError: got an unexpected keyword argument 'timeout'", "ValueError: timeout must be positive"),
    *("invalid timeout", "the deadline must be a date", "Error code: 429", "no such order: 504", "Error code: 500"),
]
OUTCOMES = dict.fromkeys(TIMEOUTS, "timeout") | dict.fromkeys(CANCELS, "stopped") | dict.fromkeys(ERRORS, "failure")


@pytest.mark.parametrize("error", OUTCOMES)
def test_the_error_of_a_span(write, error):
    logs = read_logs([write("a", json.dumps(otlp(model(0, 2, error=error))))])
    assert logs.calls[0].outcome == OUTCOMES[error]


@pytest.mark.parametrize("reason", [*TIMEOUTS, *ERRORS])
def test_the_reason_in_a_table(write, reason):
    logs = read_logs([write("a", json.dumps([{"outcome": "failure", "reason": reason}]))])
    assert logs.sessions[0].outcome == OUTCOMES[reason]
