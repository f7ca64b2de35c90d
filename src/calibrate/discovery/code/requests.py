"""Whether a request asks a model, and whether the answer is streamed."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from calibrate.discovery.code.matching import Match
from calibrate.discovery.code.settings import along
from calibrate.discovery.packages import MODEL_URL
from calibrate.discovery.ways import Work
from calibrate.model.timers.presets.preset import Role
from calibrate.sources.python.arguments import argument, entry
from calibrate.sources.python.evaluation import Evaluator
from calibrate.sources.python.module import Scope, word_of
from calibrate.sources.python.values import HOLE, Library, Table, Values
from calibrate.sources.traced import ABSENT, HIDDEN, Traced

_NOT_GENERATING = re.compile(
    r"(?i)embed|rerank|/models\b(?!/)|/api/tags|health|moderation|tokeniz|count_tokens|/audio/"
)
_OF_A_MODEL = re.compile(r"LLM|Llm|(?<![a-z])llm|ModelClient|ChatModel|[Oo]llama|OpenAI|Anthropic|Gemini")
_KEY_OF_A_PROMPT = re.compile(r"""["'](messages|prompt)["']""")
_MENTIONS_A_MODEL = re.compile(r"LLM|llm|[Oo]llama|OpenAI|openai|[Aa]nthropic|[cC]ompletion|prompt|/chat|ModelClient")
_BEDROCK = re.compile(r"bedrock-(agent-)?runtime|bedrock-agentcore$|sagemaker-runtime|runtime\.sagemaker")
_A_PATH = re.compile(r"\w/\w")
_TAKE_A_METHOD_FIRST = ("request", "stream", "build_request")


class _AsksAModel(Enum):
    NO = auto()
    LIKELY = auto()
    SHOWN = auto()


def work_of(match: Match, reader: Evaluator) -> Work | None:
    """None if it asks no model."""
    asks = _by_a_models_client(match, reader) if match.spelling.role is Role.MODEL else _by_a_request(match, reader)
    if asks is _AsksAModel.NO:
        return None
    scope = match.mention.scope
    names = scope.names or (scope.module.name,)
    is_shown = asks is _AsksAModel.SHOWN
    return Work("model", names, match.mention.place, is_shown, _streams(match, reader), _models(match, reader))


def _models(match: Match, reader: Evaluator) -> tuple[str, ...]:
    """None, unless all are known. It is only a hint for measurements, so no caller is searched for it."""
    assert reader.callers and isinstance(reader.callers.reader, Evaluator)
    quick = reader.callers.reader
    values = [each for name in ("model", "model_name", "modelId") for each in along(quick, match.library, name)]
    if match.spelling.role is Role.REQUEST:
        values += [each for body in _bodies(match, quick) for each in entry(quick, body, "model")]
    given = tuple(each for each in values if each not in (ABSENT, HIDDEN))
    names = [each for each in _texts(given) if HOLE not in each]
    return tuple(names) if len(names) == len(given) else ()


def _by_a_models_client(match: Match, reader: Evaluator) -> _AsksAModel:
    is_in_other_work = _NOT_GENERATING.search(match.mention.scope.name)
    if match.is_used:
        # Bedrock's `invoke_model` also makes embeddings.
        return _AsksAModel.NO if is_in_other_work and match.product == "boto3" else _AsksAModel.SHOWN
    if match.library.path.endswith("client"):
        services = _texts(along(reader, match.library, "service_name@0"))
        if not any(map(_BEDROCK.search, services)):
            return _AsksAModel.NO
    return _AsksAModel.NO if is_in_other_work else _AsksAModel.LIKELY


def _by_a_request(match: Match, reader: Evaluator) -> _AsksAModel:
    if not match.is_used:
        return _AsksAModel.NO
    scope = match.mention.scope
    if not _MENTIONS_A_MODEL.search(scope.module.text):
        assert reader.callers and isinstance(reader.callers.reader, Evaluator)
        reader = reader.callers.reader  # The quick one.
    if not _may_be_a_post(match, reader):
        return _AsksAModel.NO
    urls = _urls(match, reader)
    bases = _texts(along(reader, match.library, "base_url")) or [""]
    whole = [f"{base.rstrip('/')}/{url.lstrip('/')}" for base in bases for url in urls]
    if whole and all(map(_NOT_GENERATING.search, whole)):
        return _AsksAModel.NO
    if any(map(MODEL_URL.search, whole)) or any(_is_a_prompt(each, reader) for each in _bodies(match, reader)):
        return _AsksAModel.SHOWN
    names_another_path = any(_A_PATH.search(url.rpartition(HOLE)[2]) for url in urls)
    return _AsksAModel.LIKELY if not names_another_path and _is_about_a_model(scope) else _AsksAModel.NO


def _is_about_a_model(scope: Scope) -> bool:
    if _NOT_GENERATING.search(scope.name):
        return False
    around = scope.owner or scope
    if _OF_A_MODEL.search(" ".join(scope.names)) and not _NOT_GENERATING.search(around.name):
        return True
    if _KEY_OF_A_PROMPT.search(scope.source) and "model" in scope.source:
        return True
    return bool(around.parent and MODEL_URL.search(around.source))


def _may_be_a_post(match: Match, reader: Evaluator) -> bool:
    verb = word_of(match.mention.node)
    methods = _texts(argument(reader, match.sites[-1], "method", 0)) if verb in _TAKE_A_METHOD_FIRST else [verb]
    return not methods or any(each.lower() in ("post", "urlopen") for each in methods)


def _urls(match: Match, reader: Evaluator) -> list[str]:
    """Also that of a `Request` that it is given."""
    position = 1 if word_of(match.mention.node) in _TAKE_A_METHOD_FIRST else 0
    given = argument(reader, match.sites[-1], "url", position)
    requests = [each for each in given if isinstance(each, Library)]
    return _texts(given) + [url for each in requests for url in _texts(along(reader, each, "url@0"))]


def _texts(values: Values) -> list[str]:
    return [each.text for each in values if isinstance(each, Traced) and each.text]


def _bodies(match: Match, reader: Evaluator) -> Iterator[Table]:
    for name in ("json", "data", "content", "url@0/data"):
        for value in along(reader, Library("", match.sites[-1:]), name):
            if isinstance(value, Library) and ".dumps()" in value.path:
                yield from (each for each in argument(reader, value.sites[0], None, 0) if isinstance(each, Table))
            elif isinstance(value, Table):
                yield value


def _is_a_prompt(body: Table, reader: Evaluator) -> bool:
    def has(key: str) -> bool:
        return bool(set(entry(reader, body, key)) - {ABSENT, HIDDEN})

    return has("model") and (has("messages") or has("prompt"))


def _streams(match: Match, reader: Evaluator) -> bool:
    if "stream" in word_of(match.mention.node) and match.is_used:
        return True
    values = [each for name in ("stream", "streaming") for each in along(reader, match.library, name)]
    if match.spelling.role is Role.REQUEST:
        values += [each for body in _bodies(match, reader) for each in entry(reader, body, "stream")]
    given = [each for each in values if each not in (ABSENT, HIDDEN)]
    return bool(given) and all(isinstance(each, Traced) and each.value is True for each in given)
