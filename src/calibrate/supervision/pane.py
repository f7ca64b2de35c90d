"""One agent's pane: looks at its screen and readings of its record go in, and keys come out.

It joins the agent's `Watchdog`, which decides when to nudge, to a `Submission` that types each nudge and a `Receipt`
that learns what became of it. While a nudge is being typed the watchdog hears nothing, lest work that began by itself
pass for an answer.
"""

from dataclasses import replace
from typing import Any

from calibrate.model.settings import Settings
from calibrate.supervision.driver import Driver, Recorder
from calibrate.supervision.events import NEVER, Paused, Record, Restored, Tick, unexpected
from calibrate.supervision.inbox import Inbox, TaskArrived
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    HumanActive,
    HumanWasActive,
    Nudge,
    Refused,
    SetAside,
    Submitted,
    Undelivered,
    Wakeup,
)
from calibrate.supervision.pane_turns import PaneTurns
from calibrate.supervision.receipt import BEHIND_S, LATE_S, Receipt
from calibrate.supervision.screen import Screen
from calibrate.supervision.submission import Submission
from calibrate.supervision.terminal import Terminal
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Transcript, TurnOver
from calibrate.supervision.watchdog import Watchdog
from calibrate.supervision.witnesses import Witnesses


class Looked(Record):
    """`human_at` stands for the last human activity, on any clock, and `human_ago_s` is how long ago that was."""

    screen: Screen
    cells: int = 0  # How many characters the screen can show.
    human_at: float | None = None
    human_ago_s: float = 0.0
    transcript: Transcript | None = None  # None for a program whose record we cannot read.


class NotTyped(Record):
    """A `Paste`, a `PressEnter`, a `ClearPrompt` or a `WriteTask` could not be carried out."""

    reason: str


class Look(Record):
    """Look at the screen at this instant, and report `Looked`."""


class CheckedIn(Record):
    glance: bool


class Pane:
    """Besides its own decisions, it passes on those of the watchdog and of `PaneTurns`, and each `Undelivered`.

    `record` hears what the watchdog hears and decides, which has no text of a screen or a transcript in it. In a
    `dry_run`, each nudge is taken as answered, and no key is asked for.
    """

    def __init__(self, settings: Settings, now: float, record: Recorder | None = None, dry_run: bool = False) -> None:
        self.watchdog = Watchdog(settings.gate, settings.watchdog, now)
        self.witnesses, self.turns = Witnesses(), PaneTurns(settings, now)
        self._driver = Driver(self.watchdog, self._decided, record)
        self._terminal, self._inbox = Terminal(settings.watchdog, now), Inbox(settings.watch)
        self._dry_run, self._now = dry_run, now
        self._for_the_next_look: list[Record] = []
        self._model_news: ModelSpoke | ModelFailed | None = None  # The latest that the watchdog has not heard.
        self._typing: Submission | None = None
        self._unanswered: Submission | None = None  # On the screen alone.
        self._receipt: Receipt | None = None
        self._sent: dict[str, Any] | None = None  # The task of the receipt, and when it was sent.
        self._last_look: Looked | None = None
        self._human_at: float | None = None
        self._decisions: list[Record] = []

    @property
    def is_typing(self) -> bool:
        return self._typing is not None

    @property
    def awaits_a_receipt(self) -> bool:
        return self._receipt is not None

    @property
    def wake_at(self) -> float:
        """It must also be shown each change of the screen or the record."""
        if self._typing:
            return self._typing.waits_until
        nudge_at = self._terminal.frozen_at if self.watchdog.state == "working" else self.watchdog.wake_at
        receipt_at = self._receipt.wake_at if self._receipt else NEVER
        return min(nudge_at, receipt_at, self.witnesses.wake_at, self.turns.wake_at)

    @property
    def has_news(self) -> bool:
        """Whether something waits for the next look, even at a screen that has not changed."""
        return bool(self._for_the_next_look)

    def saved(self) -> dict[str, Any]:
        return self.watchdog.saved() | {"sent": self._sent}

    def handle(self, event: Record, now: float) -> list[Record]:
        self._decisions, self._now = [], now
        match event:
            case Looked():
                look = self._with_the_record(event, now)
                if self._typing:
                    self._go_on_typing(self._typing, look, now)
                if not self._typing:
                    self._follow(look, now)
            case TaskArrived():
                self._take(event)
            case NotTyped():
                self._stop_typing(Undelivered(event.reason), now)
            case Paused():
                self.turns.resume(event, now)
                if self._receipt and not self._typing:  # An error may have come and gone from the screen unseen.
                    self._receipt.is_reply = None
                self._driver.tell(event, now)
            case Restored():
                self._sent = event.saved.get("sent")
                self._driver.tell(event, now)
            case Tick():
                return [Look()] if now >= self.wake_at else []
            case _:
                raise unexpected(self, event)
        return self._decisions

    def _take(self, task: TaskArrived) -> None:
        """One that an earlier daemon had typed is first looked for in the record."""
        self._inbox.add(task)
        if self._sent and self._sent["task"] == task.task and self._last_look is None:
            self._receipt = Receipt([line.strip() for line in self._inbox.lines_of(task)], self._sent["at"], BEHIND_S)
            self._for_the_next_look.append(Submitted(task.task))
        else:
            self._for_the_next_look.append(Wakeup(task.task))

    def _with_the_record(self, look: Looked, now: float) -> Looked:
        """Take in what the record says, and give the look with the state that both witnesses leave."""
        record, earlier = look.transcript, self._last_look and self._last_look.transcript
        if earlier and (record is None or record.process != earlier.process):
            self._decisions += self.turns.end(TurnOver(interrupted=True))
            if self._receipt:
                self._receipt.see(Screen("gone"), now)
        if record and self._receipt:
            for event in (*record.past, *record.news):
                self._receipt.hear(event, now)
        for event in record.news if record else ():
            if isinstance(event, ModelFailed):
                self._model_news = replace(event, midway=self.turns.has_output)
            elif isinstance(event, ModelSpoke):
                self._model_news = event
            self._decisions += self.turns.hear(event, now)
        screen = self.witnesses.merged(look.screen, record, now)
        return look if screen is look.screen else replace(look, screen=screen)

    def _follow(self, look: Looked, now: float) -> None:
        """Tell the watchdog all that this look shows, and all that has waited for it."""
        # Each event may start a new nudge, which nothing in this look must answer.
        answer = self._answer_in(look, now)
        model_news, self._model_news = self._model_news, None
        if isinstance(model_news, ModelFailed):  # Before the pane is seen to be free.
            self._driver.tell(model_news, now)
        self._tell_of_the_terminal(look, now)
        if isinstance(model_news, ModelSpoke) and self.watchdog.outage.reason:
            self._driver.tell(model_news, now)
        waiting, self._for_the_next_look = self._for_the_next_look, []
        for event in waiting:
            self._driver.tell(event, now)
        if answer and not self._typing:
            self._report(answer, now)
        self._driver.tick_if_due(now)

        has_a_record = bool(look.transcript and look.transcript.found) and not self.witnesses.record_is_behind
        a_task_waits = len(self._inbox.tasks) > bool(self._sent and self._receipt)
        self._decisions += self.turns.see(look.screen.state == "working", has_a_record, a_task_waits, now)

    def _tell_of_the_terminal(self, look: Looked, now: float) -> None:
        attended = self._is_attended(look)
        if attended and self._last_look is None:
            self._driver.tell(HumanWasActive(now - look.human_ago_s), now)
        attended_now = attended and self._last_look is not None
        self._last_look = look
        if attended:
            self._human_at = look.human_at
        for event in self._terminal.see(look.screen, attended_now, self._inbox.ours, self.watchdog.state, now):
            if isinstance(event, HumanActive):
                self._decisions.append(CheckedIn(event.glance))
            self._driver.tell(event, now)

    def _answer_in(self, look: Looked, now: float) -> Record | None:
        """What this look says of the nudge that is out. Where no record does, the screen also speaks for the model."""
        if receipt := self._receipt:
            receipt.see(look.screen, now)
            if (answer := receipt.outcome) is None:
                return None
            if receipt.other_text_recorded and self._sent:
                self._inbox.send_by_file(self._sent["task"])
            self._receipt = self._sent = None
            if receipt.recorded or isinstance(answer, Undelivered):
                if isinstance(answer, Refused) and not self._model_news:  # It failed while no daemon ran.
                    self._model_news = ModelFailed(self.watchdog.outage.reason or "an API error")
                return answer
            self.witnesses.record_is_behind = True
            failure = receipt.failure_on_screen
        elif self._unanswered and self._unanswered.is_reply(look.screen):
            self._unanswered, failure = None, look.screen.failure
        else:
            return None
        was_handled = not receipt and not self.watchdog.awaits_an_answer
        self._model_news = ModelFailed(failure, midway=was_handled) if failure else ModelSpoke()
        return Refused() if failure else Answered()

    def _is_attended(self, look: Looked) -> bool:
        return look.human_at is not None and look.human_at != self._human_at

    def _decided(self, decision: Record) -> None:
        self._decisions.append(decision)
        if isinstance(decision, SetAside):
            self._decisions.append(self._inbox.set_aside(decision.task))
        elif isinstance(decision, Handled):
            self._inbox.remove(decision.task)
        elif isinstance(decision, Nudge) and self._dry_run:
            self._for_the_next_look.append(Answered())
        elif isinstance(decision, Nudge):
            self._start_typing(decision)

    def _start_typing(self, nudge: Nudge) -> None:
        look = self._last_look
        line, file = self._inbox.line_for(nudge, look.cells if look else 0)
        self._typing, self._unanswered = Submission(line, self._inbox.ours), None
        self._receipt = self._sent = None
        if look and look.transcript:
            self._receipt = Receipt([line.strip()], self._now, BEHIND_S if self.witnesses.record_is_behind else LATE_S)
            self._sent = {"task": nudge.task, "at": self._now} if nudge.task else None
        self._decisions += [file, Look()] if file else [Look()]  # The last look may be a whole poll old.

    def _go_on_typing(self, submission: Submission, look: Looked, now: float) -> None:
        is_recorded = self._receipt is not None and self._receipt.recorded
        step = Delivered() if is_recorded else submission.see(look.screen, now, self._is_attended(look))
        if isinstance(step, Delivered) and self._receipt:
            self._typing, self._receipt.is_reply = None, submission.is_reply
            self._driver.tell(Submitted(), now)
        elif isinstance(step, Delivered | Undelivered):
            self._unanswered = submission if isinstance(step, Delivered) else None
            self._stop_typing(step, now)
        elif step:
            self._decisions.append(step)

    def _stop_typing(self, outcome: Delivered | Undelivered, now: float) -> None:
        self._typing = self._receipt = self._sent = None
        self._report(outcome, now)

    def _report(self, outcome: Record, now: float) -> None:
        if isinstance(outcome, Undelivered):
            self._decisions.append(outcome)
        self._driver.tell(outcome, now)
