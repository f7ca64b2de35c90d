"""Looking at the panes that the config names. A screen is read again only when something may have changed it."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

import psutil

from calibrate.live.tmux.client import PaneInfo, Tmux
from calibrate.live.tmux.foreground import AgentFinder, has_unread_input
from calibrate.model.settings import WatchSettings
from calibrate.supervision.screen import Capture, Screen, read_screen

REREAD_S = 30  # Even with no output, an agent may have come or gone.


@dataclass(frozen=True)
class View:
    """`human_at` is the second of the last human activity that was seen at the pane."""

    screen: Screen
    pane: PaneInfo | None = None
    human_at: int | None = None
    read_at: float = 0.0
    agent: psutil.Process | None = None


class Panes:
    def __init__(self, settings: WatchSettings) -> None:
        self.tmux = Tmux(settings.socket)
        self._settings = settings
        self._targets = {target.removeprefix("=") for target in settings.panes.values()}
        self._views: dict[str, View] = {}
        self._activity: dict[tuple[str, str], int] = {}
        self._human_at: dict[str, int] = {}
        self._agents = AgentFinder(settings.commands)

    def look(self, afresh: Collection[str] = (), at_work: Collection[str] = ()) -> dict[str, View]:
        """Output alone is no reason to read a pane that is known to be `at_work`. Raises `TmuxError`."""
        found, unusable = self._find()
        stale = [
            pane.id for name, pane in found.items() if name in afresh or self._is_stale(name, pane, name in at_work)
        ]
        read_at, captures = time.time(), self.tmux.capture(stale)
        self._views |= {name: View(screen) for name, screen in unusable.items()}
        for name, pane in found.items():
            if pane.id in captures:
                view = self._read(*captures[pane.id], read_at)
            elif pane.id in stale:  # It went between the listing and the capture.
                view = View(_no_pane(self._settings.panes[name]))
            else:
                view = self._views[name]
            human_at = self._human_at.get(pane.id)
            self._views[name] = view if view.human_at == human_at else replace(view, human_at=human_at)
        return {name: self._views[name] for name in self._settings.panes}

    def again(self, name: str) -> View:
        """The same pane at this instant."""
        view, read_at = self._views[name], time.time()
        capture = view.pane and self.tmux.capture([view.pane.id]).get(view.pane.id)
        fresh = self._read(*capture, read_at) if capture else View(Screen("gone"))
        self._views[name] = replace(fresh, human_at=view.human_at)
        return self._views[name]

    def _find(self) -> tuple[dict[str, PaneInfo], dict[str, Screen]]:
        """The pane of each agent that has one to itself, and what is wrong with each of the others."""
        by_target = self._listed()
        found: dict[str, PaneInfo] = {}
        unusable: dict[str, Screen] = {}
        taken: set[str] = set()
        for name, target in self._settings.panes.items():
            panes = self._choose(list(by_target.get(target.removeprefix("="), {}).values()))
            if not panes:
                unusable[name] = _no_pane(target)
            elif len(panes) > 1 or panes[0].id in taken:
                unusable[name] = Screen(
                    "unknown", why=f"{target} is not one pane of its own; write SESSION:WINDOW.PANE"
                )
            else:
                found[name] = panes[0]
                taken.add(panes[0].id)
        return found, unusable

    def _listed(self) -> dict[str, dict[str, PaneInfo]]:
        by_target: dict[str, dict[str, PaneInfo]] = {}
        activity = {}
        for pane in self.tmux.panes():
            place = pane.id, pane.targets[1]  # A window can be in several sessions.
            if pane.active and pane.activity != self._activity.get(place, pane.created):
                self._human_at[pane.id] = pane.activity
            activity[place] = pane.activity
            for target in self._targets.intersection(pane.targets):
                by_target.setdefault(target, {})[pane.id] = pane
        self._activity = activity
        return by_target

    def _choose(self, panes: list[PaneInfo]) -> list[PaneInfo]:
        """Of several panes, those that run an agent, or else the first."""
        if len(panes) < 2:
            return panes
        return [pane for pane in panes if self._agents.under(pane.pid)] or panes[:1]

    def _is_stale(self, name: str, pane: PaneInfo, at_work: bool) -> bool:
        view = self._views.get(name)
        if view is None or view.pane is None:
            return True
        if at_work and _apart_from_output(view.pane) == _apart_from_output(pane):
            return not 0 <= time.time() - view.read_at < REREAD_S
        if view.pane != pane:
            return True
        may_have_output_since = view.read_at - 1 <= pane.output_at  # tmux counts in whole seconds.
        return may_have_output_since or not 0 <= time.time() - view.read_at < REREAD_S

    def _read(self, pane: PaneInfo, text: str, read_at: float) -> View:
        agent = None if pane.dead else self._agents.under(pane.pid)
        agent_runs = agent is not None
        capture = Capture(
            text=text,
            width=pane.width,
            cursor_row=pane.cursor_row,
            scrolled=pane.scrolled,
            agent_runs=agent_runs,
            takes_keys=not pane.blocked,
            input_unread=agent_runs and pane.cursor_row is not None and has_unread_input(pane.tty),
        )
        screen = read_screen(capture, self._settings)
        if not agent_runs:
            running, wanted = "nothing" if pane.dead else pane.command, ", ".join(self._settings.commands)
            screen = replace(screen, why=f"the pane runs {running}, and watch.commands names {wanted}")
        return View(screen, pane, read_at=read_at, agent=agent)


def _apart_from_output(pane: PaneInfo) -> tuple[object, ...]:
    return pane.id, pane.pid, pane.dead, pane.blocked, pane.command, pane.activity


def _no_pane(target: str) -> Screen:
    return Screen("gone", why=f"tmux has no pane {target}")
