"""Generated tasks for a real agent program, through outages, drafts, dialogs and kills of the daemon."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from random import Random

from pytest_calibrate.model.exchange import Reply, Request
from pytest_calibrate.rig import Rig, until
from pytest_calibrate.rig.model_server import Answer, Refusal

from calibrate.live.store import tasks
from calibrate.live.store.database import Store

WIDTHS = (39, 40, 47, 60, 80, 120, 200)
ENDINGS = (
    ":rocket",
    "$id",
    "@notes",
    "/",
    "/re",
    "> out.txt",
    "\"so\" and 'so'",
    "é 漢字 🚀",
    "`id` $(id)",
    "\\",
    "now",
)
TROUBLES = ("outage", "draft", "dialog", "kill")
TROUBLED_SHARE = 0.3
DRAFT = "a private draft"


@dataclass(frozen=True)
class Outcome:
    version: str
    troubles: Counter[str]
    sent: int
    by_file: int
    lost: int
    repeated: int
    drafts_sent: int
    drafts_harmed: int


def generated(number: int, width: int, random: Random) -> str:
    """Every other task ends in a redirection, whose sign moves through the columns around the end of a row."""
    before_the_text = len(f"> Task t{number:03}: ")
    if number % 2:
        length, ending = width - before_the_text - 8 + number // 2 % 12, "> out.txt"
    else:
        length, ending = random.randrange(1, 2 * width), random.choice(ENDINGS)
    words = " ".join(random.choice(("fix", "the", "build", "and", "rename", "a")) for _ in range(length))
    return f"{words[:length].strip()} {ending}"


class Soak:
    def __init__(self, rig: Rig, store: Store, program: str) -> None:
        self._rig, self._store, self._agent = rig, store, rig.real_agent(program)
        self._random = Random(program)
        self._sent: dict[str, str] = {}
        self._troubles: Counter[str] = Counter()
        self._down_until, self._asks, self._drafts_harmed = 0.0, False, 0
        self._agent.model.script = self._answer
        self._agent.start(rig.tmux, "cto")
        rig.configure(watch={"panes": ["cto"]}, watchdog={"idle_after": 3600, "answer_within": 1, "max_backoff": 2})
        self._daemon = rig.start("watch")

    def run(self, count: int) -> Outcome:
        for number in range(count):
            width = self._random.choice(WIDTHS) if number % 2 else self._random.randint(39, 200)
            self._rig.tmux("resize-window", "-t", "=cto:", "-x", str(width))
            trouble = self._random.choice(TROUBLES) if self._random.random() < TROUBLED_SHARE else "none"
            self._troubles[trouble] += 1
            self._send_through(trouble, tasks.Task("cto", f"t{number:03}", generated(number, width, self._random)))
            until(lambda: not tasks.pending(self._store, 0) and self._state() == "idle", 90)
        return self._outcome()

    def _send_through(self, trouble: str, task: tasks.Task) -> None:
        keys = ("send-keys", "-t", "=cto:")
        if trouble == "outage":
            self._down_until = time.time() + self._random.uniform(1, 5)
        elif trouble == "draft":
            self._rig.tmux(*keys, "-l", DRAFT)
        elif trouble == "dialog":
            self._asks = True
            self._keep(tasks.Task("cto", f"{task.id}-asks", "clean up"))
            until(lambda: self._state() == "dialog", 90)
        self._keep(task)
        if trouble == "kill":
            time.sleep(self._random.uniform(0, 0.4))
            self._daemon.kill(), self._daemon.wait()
            self._daemon = self._rig.start("watch")
        elif trouble in ("draft", "dialog"):
            time.sleep(1.5)
            screen = self._rig.tmux.screen("cto")
            self._drafts_harmed += trouble == "draft" and (DRAFT not in screen or f"Task {task.id}" in screen)
            self._rig.tmux(*keys, "C-u" if trouble == "draft" else "Escape")

    def _keep(self, task: tasks.Task) -> None:
        self._sent[task.id] = task.text
        tasks.keep(self._store, task)

    def _answer(self, request: Request) -> Answer:
        if time.time() < self._down_until:
            return Refusal(529)
        asks, self._asks = self._asks, False
        return self._agent.needing_approval() if asks else Reply("Done.")

    def _state(self) -> str | None:
        return self._store.daemon().get("agents", {}).get("cto", {}).get("state")

    def _outcome(self) -> Outcome:
        """A task has arrived when it is the last prompt of a request that the model answered."""
        log = self._agent.model.log
        answered = [each.request.body for each in log if not isinstance(each.answer, Refusal)]
        arrivals = Counter(_last_line_from_the_user(body) for body in answered)
        counts, by_file = [], 0
        for id, text in self._sent.items():
            file = tasks.file_of(self._store, tasks.Task("cto", id, text))
            in_a_file = file.exists() and file.read_text() == text
            by_file += in_a_file
            counts.append(arrivals[f"Task {id}: {text}"] + in_a_file * arrivals[f"Task {id}: read it in {file}"])
        return Outcome(
            version=self._store.daemon()["agents"]["cto"]["version"],
            troubles=self._troubles,
            sent=len(counts),
            by_file=by_file,
            lost=counts.count(0),
            repeated=sum(count > 1 for count in counts),
            drafts_sent=sum(DRAFT in str(each.request.body) for each in log),
            drafts_harmed=self._drafts_harmed,
        )


def _last_line_from_the_user(body: dict) -> str:
    """Read from the raw request, since a prompt can share its message with the result of a refused tool."""
    content = [each for each in body.get("messages") or body["input"] if each.get("role") == "user"][-1]["content"]
    texts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
    return texts[-1].strip().split("\n")[-1]


def soak(program: str, count: int) -> Outcome:
    with Rig() as rig, closing(Store(rig.store)) as store:
        try:
            return Soak(rig, store, program).run(count)
        except AssertionError:
            print(rig.log[-3000:], rig.tmux.screen("cto"))
            raise
