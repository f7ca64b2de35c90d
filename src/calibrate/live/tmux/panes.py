"""Looking at the panes that the config names. A screen is read again only when something may have changed it."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from calibrate.config import WatchSettings
from calibrate.live.tmux.client import PaneInfo, Tmux
from calibrate.live.tmux.foreground import AgentFinder, has_unread_input
from calibrate.supervision.screen import Screen, read_screen


@dataclass(frozen=True)
class View:
    """`why` explains a pane that cannot be used. `human_at` is the second of the last human activity seen at it."""

    screen: Screen
    pane: PaneInfo | None = None
    why: str = ""
    human_at: int = 0
    read_at: float = 0.0


class Lookout:
    def __init__(self, settings: WatchSettings) -> None:
        self.tmux = Tmux(settings.socket)
        self._settings = settings
        self._views: dict[str, View] = {}
        self._activity: dict[tuple[str, str], int] = {}
        self._human_at: dict[str, int] = {}
        self._agents = AgentFinder(settings.commands)

    def look(self, afresh: Collection[str] = ()) -> dict[str, View]:
        """Raises `TmuxError`."""
        by_target = self._listed()
        chosen = {
            name: self._choose(by_target.get(target.removeprefix("="), {}))
            for name, target in self._settings.panes.items()
        }
        stale = [
            pane.id
            for name, panes in chosen.items()
            for pane in panes[:1]
            if name in afresh or self._is_stale(name, pane)
        ]
        read_at, captures = time.time(), self.tmux.capture(stale)
        taken: set[str] = set()
        for name, panes in chosen.items():
            target = self._settings.panes[name]
            if not panes or (panes[0].id in stale and panes[0].id not in captures):
                view = View(Screen("gone"), why=f"tmux has no pane {target}")
            elif len(panes) > 1 or panes[0].id in taken:
                view = View(Screen("unknown"), why=f"{target} is not one pane of its own; write SESSION:WINDOW.PANE")
            else:
                taken.add(id := panes[0].id)
                view = (
                    self._read(*captures[id], read_at) if id in captures else replace(self._views[name], pane=panes[0])
                )
                view = replace(view, human_at=self._human_at.get(id, 0))
            self._views[name] = view
        return self._views

    def again(self, view: View) -> View:
        """The same pane at this instant."""
        capture = view.pane and self.tmux.capture([view.pane.id]).get(view.pane.id)
        return self._read(*capture, time.time()) if capture else View(Screen("gone"))

    def _listed(self) -> dict[str, dict[str, PaneInfo]]:
        by_target: dict[str, dict[str, PaneInfo]] = {}
        activity = {}
        for pane in self.tmux.panes():
            place = pane.id, pane.targets[1]  # A window can be in several sessions.
            if pane.active and pane.activity != self._activity.get(place, pane.created):
                self._human_at[pane.id] = pane.activity
            activity[place] = pane.activity
            for target in pane.targets:
                by_target.setdefault(target, {})[pane.id] = pane
        self._activity = activity
        return by_target

    def _choose(self, panes: dict[str, PaneInfo]) -> Sequence[PaneInfo]:
        """Of several panes, those that run an agent."""
        every = list(panes.values())
        return every if len(every) < 2 else [pane for pane in every if self._agents.runs_under(pane.pid)] or every[:1]

    def _is_stale(self, name: str, pane: PaneInfo) -> bool:
        view = self._views.get(name)
        # tmux counts output in whole seconds. A pane with no agent is checked for one now and then.
        return (
            view is None
            or view.pane != pane
            or view.read_at - 1 <= pane.output_at
            or not 0 <= time.time() - view.read_at < 30
        )

    def _read(self, pane: PaneInfo, capture: str, read_at: float) -> View:
        if pane.dead or not self._agents.runs_under(pane.pid):
            wanted = ", ".join(self._settings.commands)
            why = f"the pane runs {'nothing' if pane.dead else pane.command}, and watch.commands names {wanted}"
            return View(Screen("gone"), pane, why, read_at=read_at)
        screen = read_screen(capture, pane.width, pane.cursor_row, pane.scrolled, self._settings)
        if screen.state == "working" and pane.cursor_row is not None and has_unread_input(pane.tty):
            return View(replace(screen, state="unknown"), pane, "the agent has not read its last line", read_at=read_at)
        if pane.blocked and screen.state not in ("working", "dialog"):
            screen = replace(screen, state="scrolling")
        return View(screen, pane, "no line matches watch.prompt_pattern" * (screen.state == "unknown"), read_at=read_at)
