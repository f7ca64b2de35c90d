"""The decisions with which `calibrate suggest` leads. They fit one screen."""

from collections.abc import Iterator, Sequence

from calibrate.advice.result import Advice, Look
from calibrate.model.keys import is_missing_entry, key_named, shown, value_of
from calibrate.text import counted, listed, percent
from calibrate.verdict.suggestion import Suggestion

Row = tuple[str, str, str]
FEW = 3  # More than so many of a kind share a row.
MOST_NAMED, MOST_KEPT = 12, 6


def summary_rows(suggestion: Suggestion) -> list[Row]:
    by_action: dict[str, list[Advice]] = {"change": [], "optional": [], "keep": [], "none": []}
    for advice in suggestion.advice:
        merely_follows = advice.action in ("change", "keep") and is_missing_entry(suggestion.settings, advice.key)
        if advice.to_write or not merely_follows:
            by_action[advice.action].append(advice)
    return [
        *_changes(by_action["change"], suggestion),
        *_looks([look for look in suggestion.looks if not look.minor]),
        *_optional(by_action["optional"], suggestion),
        *_kept(by_action["keep"], suggestion),
        *_unknown(by_action["none"], suggestion),
    ]


def headline(suggestion: Suggestion) -> str:
    changes = sum(advice.action == "change" and advice.to_write for advice in suggestion.advice)
    looks = sum(not look.minor for look in suggestion.looks)
    if all(advice.action == "none" for advice in suggestion.advice):
        words = "Too little to advise on"
    else:
        words = counted(changes, "change") if changes else "No change"
    return f"{words}, and {counted(looks, 'thing')} to look at" if looks else words


def _is_a_backends(advice: Advice) -> bool:
    return key_named(advice.key).table == "session.backend_deadlines"


def _setting(advice: Advice, suggestion: Suggestion, before_value: str = "") -> str:
    return f"{suggestion.name_of(advice.key)} = {before_value}{suggestion.written(advice.key, advice.value)}"


def _split(advice: Sequence[Advice]) -> tuple[list[Advice], list[Advice]]:
    """Those that get a row each, and the backends, if they are too many for that."""
    backends = [each for each in advice if _is_a_backends(each)]
    if len(backends) <= FEW:
        return list(advice), []
    return [each for each in advice if each not in backends], backends


def _changes(advice: Sequence[Advice], suggestion: Suggestion) -> Iterator[Row]:
    single, backends = _split(advice)
    for each in single:
        old, new = (suggestion.written(each.key, v) for v in (value_of(suggestion.settings, each.key), each.value))
        yield (
            "CHANGE",
            f"{suggestion.name_of(each.key)} {old} -> {new}",
            "; but ".join(filter(None, (each.gain, each.cost))),
        )
    if backends:
        yield "CHANGE", f"the deadlines of {len(backends)} backends", f"to {_span(backends)}, each to suit its own runs"


def _looks(looks: Sequence[Look]) -> Iterator[Row]:
    hangs = sorted((look for look in looks if look.kind == "hangs"), key=lambda look: -look.share)
    for look in hangs[:FEW]:
        yield "LOOK", look.subject, look.message
    if more := hangs[FEW:]:
        yield "LOOK", "more hangs", _named([f"{look.subject} ({percent(look.share)})" for look in more], MOST_NAMED)
    drifts = [look for look in looks if look.kind == "drift"]
    for look in looks:
        if look.kind != "hangs" and (look.kind != "drift" or len(drifts) <= FEW):
            yield "LOOK", look.subject, look.message
    if len(drifts) > FEW:
        yield "LOOK", f"drift in {len(drifts)} places", "the later part of the log differs, and the advice goes by that"


def _optional(advice: Sequence[Advice], suggestion: Suggestion) -> Iterator[Row]:
    drafted = [each for each in advice if suggestion.draft and each.key.startswith("timers.")]
    if len(drafted) > FEW:
        yield "OPTIONAL", f"a timeout for each of {len(drafted)} drafted timers", f"from {_span(drafted)}"
        advice = [each for each in advice if each not in drafted]
    single, backends = _split([each for each in advice if each.status == "measured" or not _is_a_backends(each)])
    for each in single:
        at_least = "at least " if each.status == "lower_bound" else ""
        yield "OPTIONAL", _setting(each, suggestion, at_least), f"{each.gain}; {each.cost}"
    if backends:
        yield "OPTIONAL", f"a deadline for each of {len(backends)} backends", f"from {_span(backends)}"
    if rough := [each for each in advice if each not in single and each not in backends]:
        yield "OPTIONAL", counted(len(rough), "more backend"), "only a lower bound, as runs are few or were cut off"


def _kept(advice: Sequence[Advice], suggestion: Suggestion) -> Iterator[Row]:
    timers_first = sorted(advice, key=lambda each: not key_named(each.key).about.is_duration)
    if names := [_setting(each, suggestion) for each in timers_first]:
        yield "KEEP", _named(names, MOST_KEPT), ""


def _unknown(advice: Sequence[Advice], suggestion: Suggestion) -> Iterator[Row]:
    single, backends = _split(advice)
    keys_by_reason: dict[str, list[str]] = {}
    for each in single:
        keys_by_reason.setdefault(each.doubt or each.reason, []).append(suggestion.name_of(each.key))
    for reason, keys in keys_by_reason.items():
        yield "UNKNOWN", _named(keys, FEW), reason
    if backends:
        yield "UNKNOWN", f"{len(backends)} backends", "too few healthy runs to show what each needs"


def _span(advice: Sequence[Advice]) -> str:
    values = [each.value for each in advice]
    return " to ".join(dict.fromkeys(shown(advice[0].key, end) for end in (min(values), max(values))))


def _named(names: Sequence[str], most: int) -> str:
    return listed(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"])
