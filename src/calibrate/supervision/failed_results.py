"""Whether a result with no error flag says that its call failed. A word such as "error" somewhere in it does not."""

import ast
import json
import re
from collections.abc import Mapping

_HEAD, _LONGEST_PARSED = 1000, 20_000
_NOTHING = r"(?:0|no|none|null|nil|false|n/a|ok|\[\]|\{\}|''|\"\")"
_NO_ERROR = rf"0\b|{_NOTHING}(?:[,;|\n]|\W*$|\ +\w+:)|no\ errors?\b"  # As in "Failed: 0 of 12".
_HTTP_FAILURE = r"""(?:service\ (?:temporarily\ )?unavailable | too\ many\ requests | internal\ server\ error
    | rate.limit(?:ed|\ exceeded|\ reached) | bad\ gateway | gateway\ time-?out | page\ not\ found
    | (?:access|permission)\ denied | something\ went\ wrong | an\ (?:unexpected\ )?error\ (?:has\ )?occurred)"""
_OPENS_WITH_A_FAILURE = re.compile(
    rf"""\W*(?:sorry\W+)?(?:
      (?:(?:tool\ |api\ |[a-z.]*)(?:error|exception) | fatal | (?:\w+\ )?failed | failure)[:\]]\s*+(?!{_NO_ERROR})\S
    | (?:error|failed)\W*$ | error\ (?:while|when|executing|invoking|calling|running|fetching)\b | failed\ to\b
    | traceback\ \(most\ recent
    | (?:http(?:/[\d.]+)?(?:\ error)?|error(?:\ code)?|status(?:\ code)?)\W{{1,3}}[45]\d\d\b
    | [45]\d\d\W+(?:not\ found|forbidden|unauthorized|bad\ request|(?:client|server)\ error|{_HTTP_FAILURE})
    | {_HTTP_FAILURE}(?!\W+{_NOTHING}\b))""",
    re.VERBOSE,
)
_PAGE = re.compile(r"\s*<(?:!doctype|html).*?<(?:title|h1)\b[^>]*>([^<]*)", re.DOTALL)
_BLOCKED = re.compile(r"just a moment|attention required|captcha|forbidden|not found")
_NO_MATCH = re.compile(r"\b(?:no|0) (?:\w+ )?(?:match|result|file|hit)|nothing found")
_ALL_IS_WELL = re.compile(rf"{_NOTHING}?\W*$|succe(?:ss|eded)|no[ _]errors?\b")
_MAY_TELL = re.compile(r"rror|xception|[fF]alse|tatus|message|detail")
_ERROR_KEYS = ("error", "errors", "error_message", "errormessage", "exception", "is_error", "iserror")


def reports_a_failure(result: object) -> bool:
    if isinstance(result, BaseException):
        return True
    if isinstance(result, str) and result.lstrip().startswith("{"):
        result = _parsed(result)
    elif isinstance(result, str):
        return _opens_with_a_failure(result[:_HEAD].lower())
    fields = result if isinstance(result, Mapping) else getattr(result, "__dict__", {})
    return any(_tells_of_a_failure(str(key).lower(), value) for key, value in fields.items())


def _opens_with_a_failure(text: str) -> bool:
    """A web page opens with its title. A search with no match has not failed."""
    if page := _PAGE.match(text):
        return bool(_OPENS_WITH_A_FAILURE.match(page[1]) or _BLOCKED.match(page[1].strip()))
    return bool(_OPENS_WITH_A_FAILURE.match(text)) and not _NO_MATCH.search(text)


def _parsed(text: str) -> object:
    """As JSON, or as Python prints a dict."""
    if len(text) > _LONGEST_PARSED or not _MAY_TELL.search(text):
        return None
    try:
        return ast.literal_eval(text) if text.startswith("{'") else json.loads(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _tells_of_a_failure(key: str, value: object) -> bool:
    if key in _ERROR_KEYS:
        return _is_an_error(value)
    if key in ("message", "detail"):
        return isinstance(value, str) and _opens_with_a_failure(value[:_HEAD].lower())
    if key in ("ok", "success"):
        return value is False
    if key in ("status", "status_code", "statuscode"):
        return isinstance(value, str | int) and bool(re.fullmatch(r"error|[45]\d\d", str(value).lower()))
    return False


def _is_an_error(value: object) -> bool:
    """Many an API fills this field in when all is well, as with `{"code": 0, "message": "OK"}`."""
    if isinstance(value, str):
        text = value.strip().lower()
        return not _ALL_IS_WELL.match(text) and not _NO_MATCH.search(text)
    if isinstance(value, Mapping):
        return any(_is_an_error(each) for each in value.values() if not isinstance(each, Mapping))
    if isinstance(value, list | tuple):
        return any(each is not None for each in value)
    return value is True or isinstance(value, BaseException) or (isinstance(value, int) and value not in (0, 200))
