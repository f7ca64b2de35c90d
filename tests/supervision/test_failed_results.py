from types import SimpleNamespace

import pytest

from calibrate.supervision.failed_results import reports_a_failure

FINE = [
    *("Failed: 0 of 12", "Tests failed: 0. All good", "mean_squared_error: 0.25", {"errors": "No errors found"}),
    *({"error": {"code": 200, "message": "OK"}}, {"error_code": 0, "error_message": "Succeeded"}, {"message": "Sent"}),
    *({"error": None, "status": "ok"}, {"errors": []}, {"errors": False}, {"error": ""}, {"error": {}}, {"errors": 0}),
    *('{"error": null}', '{"errors":false}', '{"error": ""}', "{'error': None}", '{"error": "none"}', "", None, 7),
    *({"error": {"code": 0, "message": "OK"}}, {"isError": False}, {"success": True}, {"status": 200}, {"failed": 0}),
    *({"rate_limit": 100}, {"forbidden": False}, {"seat": "unavailable"}, {"data": {"error": "a quoted log line"}}),
    *("Errors: 0", "Error: none", "Failed: 0, passed: 12", "error count: 0", "error=None status='ok'", "errors.py"),
    *("unavailable", "No captcha needed", "Saved. Rate limit: 100 a minute", "Sorry note sent", "Code 404 stored"),
    *("<html><title>Order saved</title>", "Error: no matches found", "Error handling is documented", '{"cut sho'),
    *(SimpleNamespace(error=None), "{'error': 'cut sho"),
]
FAILED = [
    *("Tool error: offline", "Error invoking tool x", '{"detail":"Internal Server Error"}'),
    {"message": "Too Many Requests", "code": 429},
    *({"error": "busy"}, {"errors": [{"message": "busy"}]}, {"error": {"code": 7}}, {"errors": True}, {"ok": False}),
    *('{"error": "busy"}', "{'error': 'busy'}", {"isError": True}, {"status": "error"}, {"status_code": 503}),
    *("Error: offline", "ValueError: bad", "fatal: not a repository", "Traceback (most recent call last):", "HTTP 503"),
    *("404 Not Found", "Rate limit exceeded", "Sorry, something went wrong", "[ERROR] offline", "Failed to connect"),
    *("<!DOCTYPE html><title>502 Bad Gateway</title>", "<html><title>Just a moment...</title>", "Permission denied"),
    *(SimpleNamespace(error="busy"), OSError()),
]


@pytest.mark.parametrize("result", FINE, ids=repr)
def test_a_word_is_no_evidence(result):
    assert not reports_a_failure(result)


@pytest.mark.parametrize("result", FAILED, ids=repr)
def test_a_result_that_says_it_failed(result):
    assert reports_a_failure(result)
