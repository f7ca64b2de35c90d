"""The places that may be a timer, judged by their words alone. Following each word to its object would be slow."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable

from calibrate.model.timers.presets.preset import Spelling
from calibrate.sources.python.code import Code
from calibrate.sources.python.module import Def, Mention, Module, word_of

# A file that imports no library can still use a client that another has made. These words and texts give it away.
_TELLING_WORDS = (
    "completions ainvoke invoke astream converse converse_stream invoke_model invoke_model_with_response_stream "
    "generate_content generate_content_stream acompletion completion wait_for enqueue pull_subscribe kickoff run_sync"
).split()
_TELLING_TEXTS = {
    "messages": re.compile(r"\.messages\.(create|stream)"),
    "responses": re.compile(r"\.responses\.(create|stream|parse)"),
    "task": re.compile(r"@[\w.]+\.task\b"),
    "result": re.compile(r"\.result\([^)]"),
    "post": re.compile(r"\.post\((?<!router\.post\()(?<!app\.post\()"),
    "stream": re.compile(r"\.stream\("),
    "chat": re.compile(r"\.chat\("),
}
_ONLY_WHERE_IMPORTED = "get timeout retry run client func iter Client job cron Worker".split()
_COMMON = (
    "get put patch delete request result run iter create parse client stream job task chat generate timeout".split()
)
_USUAL_VARIABLES = ("timeout", "result", "request", "client", "task", "job", "func")
_OF_A_REQUEST = ("timeout", "json", "model", "messages", "url")
_A_CLIENT = re.compile(
    r"(?i)client|session|http|request|llm|model|chain|api|agent|runner|boto|ollama|complet|messages|responses|fut"
)
_RENAMED = re.compile(r"(\w+) as (\w+)")
_KEPT_AS_A_PARTIAL = re.compile(r"(\w+) *= *(?:functools\.)?partial\(\s*(?:[\w.]+\.)?(\w+)")
_COPIED = re.compile(r"(\w+) *= *(?:self\.)?(\w+)\n")


def words_by_file(code: Code, spellings: Iterable[Spelling]) -> dict[str, set[str]]:
    """Only the words of libraries that some file imports."""
    telling = _telling_files(code)
    files_by_word: dict[str, set[str]] = defaultdict(set)
    for spelling in spellings:
        importing = {name for library in spelling.libraries.split() for name in code.importing(library)}
        if not importing:
            continue
        for word in spelling.words.split():
            files_by_word[word] |= importing
            if word not in _ONLY_WHERE_IMPORTED:
                files_by_word[word] |= telling
    found = defaultdict(set)
    for word, files in files_by_word.items():
        use = _use_of(word)
        for name in files.intersection(code.having(word)):
            if use.search(code.texts[name]):
                found[name].add(word)
    return dict(sorted(found.items()))


def _telling_files(code: Code) -> set[str]:
    found = set(code.having(*_TELLING_WORDS))
    for word, pattern in _TELLING_TEXTS.items():
        found |= {name for name in code.having(word) if name not in found and pattern.search(code.texts[name])}
    return found


def _use_of(word: str) -> re.Pattern[str]:
    """It is called or renamed, or it stands alone as an attribute or a decorator. A rare word may be any argument."""
    endings = [r"\(", " as ", rf"(?<=[.@]{word})[,)\n]"]
    if word not in _COMMON:
        endings.append("[,)]")
    return re.compile(rf"{word}(?<!\w{word})(?:{'|'.join(endings)})")


def mentions_in(module: Module, words: set[str]) -> list[Mention]:
    return list(filter(_may_be_a_timer, module.mentions_of(words | _aliases(module.text, words))))


def _aliases(text: str, words: set[str]) -> set[str]:
    """Other names for them, as an import or a `partial` gives."""
    found = set()
    if any(f"{word} as " in text for word in words):
        found |= {alias for word, alias in _RENAMED.findall(text) if word in words}
    if "partial(" in text:
        found |= {alias for alias, word in _KEPT_AS_A_PARTIAL.findall(text) if word in words | found}
        found |= {alias for alias, word in _COPIED.findall(text) if word in found}
    return found


def _may_be_a_timer(mention: Mention) -> bool:
    node, parent, word = mention.node, mention.trail[-2], word_of(mention.node)
    if not isinstance(getattr(node, "ctx", None), ast.Load):
        return False
    if isinstance(parent, Def):
        return node in parent.decorator_list
    if isinstance(parent, ast.ClassDef):
        return node in parent.bases
    if mention.call is None:
        return isinstance(parent, ast.Call) and node in parent.args and word not in _USUAL_VARIABLES
    if word not in _COMMON or not isinstance(node, ast.Attribute) or word in ("task", "job", "client", "timeout"):
        return True
    if word == "result":
        return bool(mention.call.args or mention.call.keywords)
    if any(each.arg in _OF_A_REQUEST for each in mention.call.keywords):
        return True
    holder = node.value.func if isinstance(node.value, ast.Call) else node.value
    return bool(_A_CLIENT.search(word_of(holder)))
