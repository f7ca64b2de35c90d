"""A repository with a table of single calls: which client each goes to."""

import pytest

from tests.discovery.test_measurements import ONE_MODEL, QUICK, SLOW, TWO_MODELS

WITH_OUTCOMES = "model,duration_s,outcome\n"
START = 1_772_442_000


def rows(model, seconds, outcome=None):
    return "".join(f"{model},{each:.2f}{f',{outcome}' if outcome else ''}\n" for each in seconds)


@pytest.mark.parametrize(("header", "outcome"), [("model,duration_s\n", None), (WITH_OUTCOMES, "success")])
def test_each_client_is_judged_by_the_calls_to_its_own_model(repo, header, outcome):
    log = header + rows("small", QUICK, outcome) + rows("large-2026-01-01", SLOW, outcome)
    repo.write({"app.py": TWO_MODELS, "calls.csv": log})
    assert repo.check("--logs", "calls.csv").errors == [("healthy_jobs", "app.py:4")]


def test_the_many_quick_calls_of_another_client_hide_nothing(repo):
    log = "model,duration_s\n" + rows("small", QUICK) * 5 + rows("large", SLOW[:50])
    repo.write({"app.py": TWO_MODELS, "calls.csv": log})
    assert repo.check("--logs", "calls.csv").errors == [("healthy_jobs", "app.py:4")]


def test_a_model_that_no_code_names_may_be_any_clients(repo):
    log = "model,duration_s\n" + rows("small", QUICK) + rows("large", QUICK) + rows("newer", SLOW)
    repo.write({"app.py": TWO_MODELS, "calls.csv": log})
    assert len(repo.check("--logs", "calls.csv").errors) == 2


def test_rows_that_match_nothing_are_named(repo):
    repo.write({"app.py": TWO_MODELS, "calls.csv": WITH_OUTCOMES + rows("nightly", SLOW[:500], "success")})
    result = repo.cli("check", ".", "--logs", "calls.csv")
    assert result.code == 2
    assert "no timer matches the 500 calls of nightly" in result.text


@pytest.mark.parametrize(("cut_off", "is_said"), [(200, True), (3, False)])
def test_calls_that_timed_out_for_good_may_be_slow_and_not_hung(repo, cut_off, is_said):
    log = WITH_OUTCOMES + rows("large", QUICK, "success") + rows("large", [60] * cut_off, "timeout")
    repo.write({"app.py": ONE_MODEL.format(60, False), "calls.csv": log})
    assert ("hangs or a slower kind of work" in repo.check("--logs", "calls.csv").said) == is_said
    assert "try a longer limit once" in repo.cli("suggest", "calls.csv", "--config", ".").text


def check_runs(repo, runs):
    """Each run succeeds, and has calls that end as given, one after the other."""
    log = ["name,model,duration_s,outcome,timestamp,id,parent"]
    log += [f"ask,large,{each:.2f},success,{START},," for each in QUICK]
    for number, outcomes in enumerate(runs):
        log.append(f"run,,62,success,{START},{number},")
        for step, outcome in enumerate(outcomes):
            log.append(f"ask,large,{60 if outcome == 'timeout' else 1},{outcome},{START + 60 * step},,{number}")
    repo.write({"app.py": ONE_MODEL.format(60, False), "calls.csv": "\n".join(log) + "\n"})
    return repo.check("--logs", "calls.csv").said


@pytest.mark.parametrize(("retried", "is_said"), [(1, True), (200, False)])
def test_a_retry_that_succeeded_speaks_only_for_its_own_call(repo, retried, is_said):
    runs = [["timeout", "success"]] * retried + [["timeout"]] * (200 - retried)
    assert ("hangs or a slower kind of work" in check_runs(repo, runs)) == is_said


@pytest.mark.parametrize("outcomes", [["timeout"], ["success", "timeout"]])
def test_a_run_that_goes_on_without_the_answer_is_no_retry(repo, outcomes):
    assert "hangs or a slower kind of work" in check_runs(repo, [outcomes] * 200)
