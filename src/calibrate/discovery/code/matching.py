"""The one matcher for every product that is spelled in code: which calls are timers."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from calibrate.discovery.code import candidates
from calibrate.model.timers.presets import NO_PRESET, PRESETS
from calibrate.model.timers.presets.preset import Role, Spelling
from calibrate.sources.python.evaluation import Evaluator
from calibrate.sources.python.module import Mention, Scope, word_of
from calibrate.sources.python.values import Library, Site

SPELLINGS = [(name, each) for name, preset in {**PRESETS, "": NO_PRESET}.items() for each in preset.in_code]
WEB_FRAMEWORKS = ("fastapi", "flask", "starlette", "quart", "sanic", "django", "litestar", "ninja")
# A repository may well have a package of its own that is called `agents`.
LIBRARIES = {name for _, each in SPELLINGS for name in each.libraries.split()} - {"agents"} | {*WEB_FRAMEWORKS}
_CLIENT_ROLES = (Role.MODEL, Role.REQUEST)


@dataclass(frozen=True, eq=False)
class Match:
    """A place in code that is spelled as a product's timer. One that is not `is_used` only makes a client."""

    product: str
    spelling: Spelling
    mention: Mention
    library: Library
    is_used: bool = True

    @property
    def sites(self) -> tuple[Site, ...]:
        """The calls that made it, ending with this one."""
        return self.library.sites

    @property
    def node(self) -> ast.AST:
        return self.mention.call or self.mention.node

    @property
    def is_a_client(self) -> bool:
        return self.spelling.role in _CLIENT_ROLES

    @property
    def is_a_job(self) -> bool:
        return self.spelling.role in (Role.JOB, Role.CONSUMER)

    @property
    def is_a_celery_task(self) -> bool:
        return self.product == "celery-task"


def matches_in(reader: Evaluator) -> Iterator[Match]:
    code = reader.code
    for name, words in candidates.words_by_file(code, [spelling for _, spelling in SPELLINGS]).items():
        if module := code.module(name):
            with code.folder.reading(name):
                for mention in candidates.mentions_in(module, words):
                    yield from _matches_at(mention, reader)


def _matches_at(mention: Mention, reader: Evaluator) -> Iterator[Match]:
    """Of what is called there, or passed on to be called, as in `to_thread(client.post, url)`."""
    frame, parent = reader.frame(mention.scope), mention.trail[-2]
    for value in reader.of(mention.node, frame):
        if not isinstance(value, Library):
            continue
        if isinstance(parent, ast.ClassDef):
            if any(each.role is Role.MODEL for _, each, _ in _spellings_of(value.path)):
                yield from _made_through([mention.scope.module.scope_of(parent, mention.scope)], value, reader)
            continue
        if isinstance(parent, ast.Call):
            after_it = (number for number, each in enumerate(parent.args, start=1) if each is mention.node)
            value = replace(value, sites=(*value.sites, Site(parent, frame, next(after_it, 0))))
        yield from matches_of(value, mention)


def _made_through(classes: list[Scope], client: Library, reader: Evaluator) -> Iterator[Match]:
    """Where the last of these subclasses of a client is made. A constructor of their own may change its arguments."""
    is_opaque = any("__init__" in each.bindings for each in classes)
    for use in reader.callers.uses_of(classes[-1]) if reader.callers else ():
        if call := use.mention.call:
            site = Site(call, reader.frame(use.mention.scope))
            yield from matches_of(Library(client.path, (site,), is_opaque), use.mention)
    for subclass in reader.subclasses_of(classes[-1]):
        if subclass not in classes:
            yield from _made_through([*classes, subclass], client, reader)


def matches_of(library: Library, mention: Mention) -> Iterator[Match]:
    """Where it is not called, a client's method must be passed on, and anything else must be a decorator."""
    parent = mention.trail[-2]
    is_passed_on = isinstance(parent, ast.Call)
    is_in_a_partial = isinstance(parent, ast.Call) and word_of(parent.func) == "partial"
    is_kept_for_later = is_in_a_partial and isinstance(mention.trail[-3], ast.Assign)
    for product, spelling, is_used in _spellings_of(library.path):
        if mention.call or (is_used and is_passed_on == (spelling.role in _CLIENT_ROLES)):
            yield Match(product, spelling, mention, library, is_used and not is_kept_for_later)


@cache
def _spellings_of(path: str) -> list[tuple[str, Spelling, bool]]:
    """Each with its product, and with whether the path uses a client or only makes one."""
    found = []
    for product, each in SPELLINGS:
        if re.fullmatch(f"(?:{each.made})(?:{each.used})", path):
            found.append((product, each, True))
        elif each.role in _CLIENT_ROLES and re.fullmatch(each.made, f"{path}()"):
            found.append((product, each, False))
    return found
