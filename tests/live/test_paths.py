"""Sending, alerts and doctor."""

import asyncio
import json

import pytest
from pytest_calibrate.rig import until
from pytest_calibrate.rig.nats import PASSWORD

from calibrate.config import AlertSettings, NatsSettings
from calibrate.live.alerts.channels import channels_of
from calibrate.live.nats.bus import connected
from calibrate.live.store.database import Store, event
from calibrate.supervision.delivery import BusError
from calibrate.supervision.events import Alert
from calibrate.supervision.outbox import Post

TOKEN = "123456:rig-token-0815"


@pytest.fixture
def telegram(fleet):
    fleet.environment["TELEGRAM_BOT_TOKEN"] = TOKEN
    fleet.configure(alerts={"telegram_chat": -100, "telegram_api": fleet.chat.url})
    return fleet.chat


def doctor(fleet):
    result = fleet.calibrate("doctor", "--format", "json")
    assert PASSWORD not in result.stdout + result.stderr
    return result.returncode, {check["path"]: check["status"] for check in json.loads(result.stdout)["checks"]}


@pytest.mark.parametrize("user", [True, False])
@pytest.mark.parametrize("password", ["", "wrong-password"])
def test_a_bad_password_fails_and_names_the_variables(fleet, password, user):
    fleet.configure(nats={"url": fleet.nats.url} | ({} if user else {"user": ""}))
    fleet.environment["NATS_PASSWORD"] = password
    result = fleet.calibrate("send", "cto", "x")
    assert (result.returncode, result.stdout) == (1, "")
    assert "tried NATS_PASS, NATS_PASSWORD" in result.stderr
    assert "wrong-password" not in result.stderr


@pytest.mark.parametrize(
    "arguments", [["a.b", "x"], ["a b", "x"], ["*", "x"], ["cto", " "], ["cto", "x", "--id", "../x"]]
)
def test_a_bad_name_or_an_empty_task_is_refused(fleet, arguments):
    assert fleet.calibrate("send", *arguments).returncode == 2


def test_core_delivery_is_confirmed_only_by_a_daemon(fleet):
    fleet.tmux.agent("cto")
    fleet.configure(nats={"url": fleet.nats.url, "delivery": "core", "send_within": 1})
    assert fleet.calibrate("send", "cto", "lost").returncode == 1
    fleet.watch()
    until(lambda: fleet.status()[0] == 0)
    task = fleet.send("heard")
    assert until(fleet.handled) == [task]


def test_status_sees_tasks_in_nats_that_nobody_takes(fleet):
    fleet.tmux.agent("cto")
    daemon = fleet.watch()
    assert fleet.nats
    fleet.send("unheard")
    assert "cto has 1 task in NATS, and no daemon takes them" in fleet.status()[1]["problems"]
    daemon.kill(), daemon.wait()
    fleet.watch()
    until(lambda: fleet.handled() and fleet.status()[0] == 0)
    fleet.calibrate("send", "ctoo", "a typo")
    assert fleet.status()[1]["problems"] == ["ctoo has 1 task in NATS, and no daemon takes them"]


def test_a_refused_alert_is_retried_when_telegram_says_and_outlives_the_daemon(fleet, telegram):
    limited = {"ok": False, "description": f"slow down, bot{TOKEN}", "parameters": {"retry_after": 1}}
    telegram.answers += [(429, limited), (200, {"ok": False, "description": "can't parse entities"})]
    fleet.tmux.agent("other")
    daemon = fleet.watch()
    until(lambda: "can't parse entities" in fleet.log)
    until(lambda: fleet.state("alert:cto: gone"))
    daemon.kill(), daemon.wait()
    assert telegram.requests[1][0] - telegram.requests[0][0] >= 1
    fleet.watch(panes=["other"])
    until(lambda: not fleet.state("alert:cto: gone"))
    _, path, body = telegram.requests[-1]
    assert (path, body["chat_id"], body.keys()) == (f"/bot{TOKEN}/sendMessage", "-100", {"chat_id", "text"})
    assert "cto: the agent is not running" in body["text"]
    assert "rig-token" not in fleet.log


def test_a_blocked_bot_gives_way_to_the_webhook(fleet, telegram):
    telegram.answers.append((403, {"ok": False}))
    fleet.configure(alerts={"webhook_url": f"{telegram.url}/hook"})
    fleet.tmux.agent("other")
    fleet.watch()
    until(lambda: len(telegram.requests) == 2)
    assert (telegram.requests[1][1], telegram.requests[1][2]["alerts"][0]["key"]) == ("/hook", "cto: gone")


def test_the_daemon_checks_health_and_its_cooldown_outlives_it(fleet):
    (store := Store(fleet.store)).write(*[event("session_end", backend="slow", outcome="timeout")] * 8)
    store.close()
    fleet.tmux.agent("cto")
    for _ in range(2):
        daemon = fleet.watch()
        daemon.kill(), daemon.wait()
    assert fleet.log.count("backend slow timed out in 8 of 8") == 1
    assert "is in its cooldown" in str(fleet.events("root_input"))


def test_doctor_proves_each_path_alone(fleet, telegram):
    fleet.tmux.agent("cto")
    fleet.configure(watch={"panes": ["cto"]}, nats={"url": fleet.nats.url})
    working = dict.fromkeys(["credentials", "nats", "tmux", "store", "notifier"], "ok")
    assert doctor(fleet) == (0, working)
    telegram.answers.append((200, {"ok": False}))
    assert doctor(fleet) == (1, working | {"notifier": "failed"})
    fleet.environment |= {
        "NATS_PASS": "outdated",
        "CALIBRATE_WATCH_PANES": "nobody",
        "CALIBRATE_STORE": str(fleet.folder),
    }
    assert doctor(fleet) == (1, dict.fromkeys(working, "failed") | {"notifier": "ok"})
    assert fleet.tmux.received("cto") == []


def test_doctor_calls_nothing_ok_that_it_did_not_try(fleet):
    assert [path for path, status in doctor(fleet)[1].items() if status == "ok"] == ["store"]


def test_secrets_reach_no_log_or_store_and_the_files_are_private(fleet, telegram):
    fleet.tmux.agent("cto")
    fleet.configure(nats={"url": fleet.nats.url.replace("//", f"//fleet:{PASSWORD}@")})
    fleet.watch()
    fleet.send("two\nlines")
    until(fleet.handled)
    fleet.start("run", "--", "sh", "-c", "exit 124", f"--key={PASSWORD}").wait()
    fleet.nats.kill()
    until(lambda: "ALERT [critical] nats" in fleet.log)
    paths = [fleet.store.parent, *fleet.store.parent.rglob("*")]
    assert len(paths) > 8
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    everything = (
        fleet.log + str(paths) + str([path.read_bytes() for path in paths if path.is_file()]) + str(fleet.status())
    )
    assert PASSWORD not in everything
    assert TOKEN not in everything


@pytest.mark.parametrize("path", ["nats", "store"])
def test_a_failed_send_raises_an_alert(fleet, telegram, path):
    options = []
    if path == "nats":
        assert fleet.nats
        fleet.environment["NATS_PASSWORD"] = "outdated"
    else:
        options = ["--store", fleet.folder]
    result = fleet.calibrate("send", "cto", "private-text", "--id", "t1", *options)
    assert (result.returncode, result.stdout) == (1, "")
    ((_, _, body),) = telegram.requests
    assert body["text"].startswith("[warning] cto: the task t1 could not be sent: ")
    assert "private-text" not in body["text"]


def test_the_alert_of_a_failed_send_that_no_channel_took_is_left_to_the_daemon(fleet, telegram):
    telegram.answers.append((429, {"ok": False, "parameters": {"retry_after": 60}}))
    fleet.tmux.agent("cto")
    fleet.configure(nats={"url": fleet.nats.url, "delivery": "core", "send_within": 0.5})
    assert fleet.calibrate("send", "cto", "unheard").returncode == 1
    assert fleet.state("alert:cto: send_failed")
    fleet.watch()
    until(lambda: not fleet.state("alert:cto: send_failed"))
    assert ["could not be sent" in body["text"] for _, _, body in telegram.requests] == [True, True]


def test_a_name_rings_for_nobody_in_a_chat(live_rig):
    channel = channels_of(AlertSettings(webhook_url=live_rig.chat.url))["webhook"]
    alert = Alert("loop", "stuck").about("<!channel> @everyone \x1b[2J")
    channel(Post("webhook", alert.reason, (alert,)))
    assert live_rig.chat.requests[0][2]["text"] == "&lt;!channel&gt; @\u200beveryone \\x1b[2J: stuck"


@pytest.mark.parametrize("command", ["status", "doctor"])
def test_a_terminal_that_takes_only_ascii_gets_escapes(fleet, command):
    fleet.environment |= {"PYTHONIOENCODING": "ascii", "CALIBRATE_STORE": str(fleet.folder / "é/events.db")}
    result = fleet.calibrate(command)
    assert ("\\xe9" in result.stdout, result.stderr) == (True, "")


def test_a_url_with_no_port_means_the_usual_one(monkeypatch):
    """Some versions of nats-py dial port 0. Nothing is dialled here."""
    dialled = []

    async def refuse(host, port, **_):
        dialled.append((host, port))
        raise ConnectionRefusedError

    async def connect():
        async with connected(NatsSettings(url="nats://127.0.0.1")):
            pass

    monkeypatch.setattr(asyncio, "open_connection", refuse)
    with pytest.raises(BusError):
        asyncio.run(connect())
    assert set(dialled) == {("127.0.0.1", 4222)}
