"""Servers in commands, entry scripts, Dockerfiles and unit files."""

import pytest

from tests.discovery.samples import ASK, flask_app

COMPOSE = "services:\n  app:\n    build: .\n    stop_grace_period: 5m\n"
SCRIPT = """
    #!/bin/sh
    # Don't start it with `gunicorn --timeout 1`.
    LIMIT=${LIMIT:-200}
    if [ "$MODE" = worker ]; then
        exec gunicorn --timeout 7 other:app
    fi
    case "${ROLE:-web}" in
        cron|beat) gunicorn --timeout 8 other:app ;;
        *)
            exec gunicorn app:app --workers $(nproc) \\
                --timeout "$LIMIT"
            ;;
    esac
"""
STARTS_IT = 'FROM python\nCOPY start.sh /\nENTRYPOINT ["/start.sh"]'
SPELLINGS = {
    "Compose": ({"compose.yaml": COMPOSE + "    command: gunicorn -t 200 app:app"}, "compose.yaml:5"),
    "a list": (
        {"compose.yaml": COMPOSE + "    command:\n    - gunicorn\n    - app:app\n    - --timeout=200"},
        "compose.yaml:8",
    ),
    ".env": (
        {"compose.yaml": COMPOSE + "    command: gunicorn -w ${W:-2} -t ${T} app:app", ".env": "W=3\nT=200"},
        ".env:2",
    ),
    "a shell": (
        {"compose.yaml": COMPOSE + "    command: sh -c 'migrate && gunicorn -t $$T app:app'\n    environment: [T=200]"},
        "compose.yaml:6",
    ),
    "Dockerfile": (
        {"compose.yaml": COMPOSE, "Dockerfile": "FROM a\nENV T=200\nCMD gunicorn app:app \\\n --timeout $T"},
        "Dockerfile:2",
    ),
    "a script": ({"compose.yaml": COMPOSE, "Dockerfile": STARTS_IT, "start.sh": SCRIPT}, "start.sh:3"),
    "its variable": (
        {
            "compose.yaml": COMPOSE + "    environment: {LIMIT: 200}",
            "Dockerfile": STARTS_IT,
            "start.sh": SCRIPT.replace("200", "5"),
        },
        "compose.yaml:5",
    ),
    "its config": (
        {"compose.yaml": COMPOSE + "    command: gunicorn app:app", "gunicorn.conf.py": "bind = ''\ntimeout = 200"},
        "gunicorn.conf.py:2",
    ),
    "GUNICORN_CMD_ARGS": (
        {
            "compose.yaml": COMPOSE
            + "    command: gunicorn app:app\n    environment: {GUNICORN_CMD_ARGS: --timeout 200}"
        },
        "compose.yaml:6",
    ),
    "a script that another reads in": (
        {"Dockerfile": STARTS_IT, "start.sh": ". ./vars.sh\ngunicorn -t ${T:-5} app:app", "vars.sh": "T=200"},
        "vars.sh:1",
    ),
    "supervisord, with its own references": (
        {"supervisord.conf": "[program:web]\ncommand=gunicorn --name %(program_name)s -t 200 app:app ; a comment"},
        "supervisord.conf:2",
    ),
    "Procfile": ({"Procfile": "release: migrate\nweb: gunicorn app:app --timeout 200"}, "Procfile:2"),
    "systemd": (
        {"app.service": "[Service]\nEnvironment=T=200\nExecStart=/opt/bin/gunicorn \\\n  -t ${T} app:app"},
        "app.service:2",
    ),
    "supervisord": (
        {"supervisord.conf": "[program:web]\ncommand=gunicorn --timeout 200 app:app"},
        "supervisord.conf:2",
    ),
}


@pytest.mark.parametrize("case", SPELLINGS)
def test_gunicorns_timeout(repo, case):
    files, place = SPELLINGS[case]
    report = repo.write({"app.py": flask_app(), **files}).check()
    assert (report.timer("gunicorn")["timeout_s"], report.place("gunicorn")) == (200, place)
    assert report.around("openai")[0] == "gunicorn"


@pytest.mark.parametrize(
    ("flags", "errors"),
    [
        ("", ["no_room"]),
        ("-k gevent", []),
        ("-k gevent -t 20", ["ignored"]),
        ("--threads 4 -t 300", ["ignored"]),
        ("-t 0", []),
    ],
)
def test_only_a_sync_worker_limits_a_request(repo, flags, errors):
    repo.write({"app.py": flask_app(), "compose.yaml": COMPOSE + f"    command: gunicorn {flags} app:app"})
    assert [rule for rule, _ in repo.check().errors] == errors


def test_a_call_that_blocks_the_event_loop_meets_the_heartbeat(repo):
    compose = COMPOSE + "    command: gunicorn -k uvicorn.workers.UvicornWorker -t 60 app:app"
    report = repo.write({"app.py": flask_app().replace("def chat", "async def chat"), "compose.yaml": compose}).check()
    assert (report.errors, ("no_room", "compose.yaml:5") in report.warnings) == ([], True)


@pytest.mark.parametrize(
    ("command", "severity"),
    [
        ("gunicorn -t 200 --graceful-timeout 75 app:app", "errors"),
        ("uvicorn app:app --timeout-graceful-shutdown 75", "errors"),
        ("gunicorn -t 200 app:app", "warnings"),
        ("uvicorn app:app", "warnings"),
    ],
)
def test_a_default_grace_period_is_an_error_only_around_a_written_drain(repo, command, severity):
    report = repo.write(
        {"app.py": flask_app(), "compose.yaml": f"services:\n  app:\n    build: .\n    command: {command}"}
    ).check()
    assert (getattr(report, severity), report.code) == ([("too_short", "compose.yaml:2")], severity == "errors")


@pytest.mark.parametrize(
    ("command", "may_serve"), [("alembic upgrade head", False), ("sh -c 'alembic upgrade head && serve'", True)]
)
def test_a_container_that_only_migrates_makes_no_model_call(repo, command, may_serve):
    compose = f"{COMPOSE}    command: uvicorn app:app\n  setup:\n    build: .\n    command: {command}"
    report = repo.write({"app.py": flask_app(), "compose.yaml": compose, "Dockerfile": "FROM python"}).check()
    assert (("too_short", "compose.yaml:6") in report.warnings) == may_serve


def test_a_units_own_limits(repo):
    unit = (
        "[Service]\nExecStart=uvicorn app:app --timeout-graceful-shutdown 400\n"
        "TimeoutStopSec=5min 20s\nRuntimeMaxSec=100"
    )
    report = repo.write({"app.py": flask_app(), "app.service": unit}).check()
    assert (report.limits("systemd"), report.errors) == (
        [320],
        [("no_room", "app.service:4"), ("too_short", "app.service:3")],
    )


def test_supervisord_inside_a_container(repo):
    files = {"supervisord.conf": "[program:web]\ncommand=uvicorn app:app\nstopwaitsecs=600"}
    report = repo.write(
        {"app.py": flask_app(), "compose.yaml": COMPOSE + "    command: supervisord -n", **files}
    ).check()
    assert (report.around("openai"), report.errors) == (
        ["supervisord", "compose-grace"],
        [("too_short", "compose.yaml:4")],
    )


def test_a_client_that_the_server_only_imports_is_likely_inside_and_a_script_is_not(repo):
    client = "from openai import OpenAI\nclient = OpenAI(timeout=%s)\ndef ask():\n    " + ASK
    files = {"app.py": "import helper", "helper.py": client % 120, "batch.py": client % 900}
    report = repo.write({**files, "compose.yaml": COMPOSE + "    command: gunicorn app:app"}).check()
    inside = {each["timeout_s"]: [link["link"] for link in each["inside"]] for each in report.timers("openai")}
    assert (inside, report.errors, ("no_room", "compose.yaml:5") in report.warnings) == (
        {120: ["likely"], 900: []},
        [],
        True,
    )


@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": "services:\n  app:\n    build: web", "web/package.json": '{"dependencies": {"openai": "5"}}'},
        {"compose.yaml": "services:\n  app:\n    image: vllm/vllm-openai:latest"},
        {
            "compose.yaml": "services:\n  app:\n    build: .",
            "go.mod": "module a",
            "a.go": 'url := "/v1/chat/completions"',
        },
    ],
    ids=["an SDK", "a model server", "a URL"],
)
def test_a_service_in_another_language_has_a_likely_call_with_unknown_limits(repo, files):
    report = repo.write(files).check()
    assert (report.around(None), report.timer(None)["unknown"]) == (["compose-grace?"], ["attempts", "timeout"])
    assert [rule for rule, _ in report.warnings] == ["too_short", "unknown"]


def test_a_drop_in_overrides_its_unit(repo):
    unit = "[Service]\nExecStart=gunicorn app:app\nTimeoutStopSec=5"
    files = {"app.py": flask_app(), "a.service": unit, "a.service.d/more.conf": "[Service]\nTimeoutStopSec=500"}
    assert repo.write(files).check().limits("systemd") == [500]


@pytest.mark.parametrize(("base", "rule"), [("SyncWorker", "no_room"), ("UvicornWorker", "ignored")])
def test_a_class_of_worker_of_the_repositorys_own_is_what_it_derives_from(repo, base, rule):
    compose = COMPOSE + "    command: gunicorn -k serving.Worker -t 20 app:app"
    report = repo.write(
        {"app.py": flask_app(), "serving.py": f"class Worker({base}): ...", "compose.yaml": compose}
    ).check()
    assert [rule for rule, _ in report.errors] == [rule]


def test_the_drain_of_a_server_that_may_not_be_the_one_started_gives_only_a_warning(repo):
    script = "if is_production; then\n gunicorn -t 200 --graceful-timeout 30 app:app\nelse\n uvicorn app:app\nfi"
    compose = "services:\n  app:\n    build: ."
    report = repo.write({"app.py": flask_app(), "Dockerfile": STARTS_IT, "start.sh": script, "compose.yaml": compose})
    assert (report.check().errors, report.check().warnings[0][0]) == ([], "too_short")
