"""A first tree of timers, guessed from logged calls, and its form as TOML. Each guess carries its reason."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from glob import escape
from statistics import mode
from typing import TYPE_CHECKING, Any

import tomlkit

from calibrate.logs.timed_calls import TimedCall
from calibrate.model.loader import Config
from calibrate.sources.toml_file import TomlFile
from calibrate.text import counted, printable

if TYPE_CHECKING:
    from calibrate.logs.series import Series

MARK = "# confirm:"
MOST_NAMES = 40


@dataclass
class Draft:
    """The keys of each timer, and the entries of `[env]`. Each value comes with the reason for which it was guessed."""

    timers: dict[str, dict[str, tuple[Any, str]]] = field(default_factory=dict)
    env: dict[str, tuple[Any, str]] = field(default_factory=dict)

    def guess(self, timer: str, key: str, value: Any, reason: str) -> None:
        self.timers.setdefault(timer, {})[key] = (value, reason)

    def as_config(self, base: Config) -> Config:
        tables = {
            "timers": {name: {key: value for key, (value, _) in keys.items()} for name, keys in self.timers.items()}
        }
        return base.with_table(TomlFile.of(tables), tables).validated()

    def as_toml(self) -> str:
        sections = [_section(f"timers.{name}", keys) for name, keys in self.timers.items()]
        return "\n".join([*sections, *[_section("env", self.env)] * bool(self.env)])


def _section(heading: str, keys: Mapping[str, tuple[Any, str]]) -> str:
    lines = [f"[{heading}]"]
    for key, (value, reason) in keys.items():
        if isinstance(value, dict):
            (table := tomlkit.inline_table()).update(value)
            value = table
        assignment = tomlkit.dumps({key: value}).strip()
        lines.append(f"{assignment:<34}  {MARK} {printable(reason)}")
    return "\n".join(lines) + "\n"


def draft_from_logs(calls: Sequence[TimedCall], series: Sequence["Series"]) -> Draft:
    """Each of the largest series gets a timer of its own."""
    draft = _draft_from_calls(calls)
    for each in sorted(series, key=lambda each: -each.calls)[:MOST_NAMES]:
        name = _free_name(draft, each.model or each.route or each.upstream or each.noun)
        draft.guess(name, "match", [escape(each.name)], f"{counted(each.calls, each.noun)} were measured")
    return draft


def _free_name(draft: Draft, wanted: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted).strip("-")[:56] or "call"
    while name in draft.timers:
        name += "_"
    return name


def _draft_from_calls(calls: Sequence[TimedCall]) -> Draft:
    """Traces give a job with its model and tool calls inside. A flat table gives a timer for each name."""
    draft = Draft()
    jobs = {call.job for call in calls if call.parent}
    if not jobs:
        for name, _ in Counter(call.name for call in calls).most_common(MOST_NAMES):
            _add(draft, name, [call for call in calls if call.name == name], [escape(name)])
        return draft
    draft.guess("job", "match", ["job"], f"the outermost spans of {counted(len(jobs), 'run')}")
    inner = [call for call in calls if call.parent]
    groups = {kind: [call for call in inner if call.kind == kind] for kind in ("model", "tool")}
    if not any(groups.values()):
        parents = {call.parent for call in inner}
        names = Counter(call.name for call in inner if call not in parents).most_common(MOST_NAMES)
        groups = {name: [call for call in inner if call.name == name] for name, _ in names}
    for name, group in groups.items():
        if group:
            timer = _add(draft, name, group, [escape(name)])
            draft.guess(timer, "inside", "job", f"{len(group) / len(jobs):.1f} of its calls in each")
    return draft


def _add(draft: Draft, wanted_name: str, calls: Sequence[TimedCall], patterns: list[str]) -> str:
    name = _free_name(draft, wanted_name)
    draft.guess(name, "match", patterns, f"{counted(len(calls), 'call')} in the log")
    provider = mode(call.provider.lower() for call in calls)
    if preset := next((each for each in ("anthropic", "openai") if each in provider), None):
        if any(re.fullmatch(r"(Azure)?Chat(OpenAI|Anthropic)(\.\w+)?", call.label) for call in calls):
            draft.guess(name, "preset", f"langchain-{preset}", "the spans are those of LangChain's chat model")
        else:
            draft.guess(name, "preset", preset, "the spans name that provider; is it called through its own SDK?")
    elif any(call.first_output_s for call in calls):
        draft.guess(name, "kind", "idle", "its calls are streams")
    return name
