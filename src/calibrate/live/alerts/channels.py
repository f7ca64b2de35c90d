"""The services that take alerts. Their URLs hold secrets, so no reason that is given here quotes one."""

import html
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from calibrate.errors import InputError
from calibrate.model.settings import AlertSettings
from calibrate.supervision.credentials import MissingPassword, password_variable
from calibrate.supervision.outbox import Post, Posted, PostFailed

Channel = Callable[[Post], Posted | PostFailed]
LONGEST_RETRY_S = 3600.0


def channels_of(settings: AlertSettings) -> dict[str, Channel]:
    """In the order in which they are tried."""
    channels: dict[str, Channel] = {}
    if settings.telegram_chat:
        try:
            token = os.environ[password_variable(settings.telegram_token_env, os.environ)].strip()
        except MissingPassword:
            raise InputError(
                f"alerts.telegram_chat is set, so set the bot's token in {' or '.join(settings.telegram_token_env)}"
            ) from None
        channels["telegram"] = partial(
            _telegram, f"{(settings.telegram_api or '').rstrip('/')}/bot{token}/sendMessage", settings.telegram_chat
        )
    if settings.webhook_url:
        channels["webhook"] = partial(_webhook, settings.webhook_url)
    return channels


def _telegram(url: str, chat: str, post: Post) -> Posted | PostFailed:
    # With no parse_mode, no text can be refused as bad markup.
    return _post(url, {"chat_id": chat, "text": post.text}, needs_ok=True)


def _webhook(url: str, post: Post) -> Posted | PostFailed:
    """Chat services read `text` as markup, in which <!channel> or @everyone rings for a whole team."""
    text = re.sub(r"@(?=\w)", "@\u200b", html.escape(post.text, quote=False))
    return _post(url, {"text": text, "alerts": [vars(alert) for alert in post.alerts]}, needs_ok=False)


def _post(url: str, body: dict[str, Any], needs_ok: bool) -> Posted | PostFailed:
    import httpx

    try:
        response = httpx.post(url, json=body, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return PostFailed(f"no answer ({type(error).__name__})")
    answer: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):
        answer = dict(response.json())
    if response.is_success and answer.get("ok", not needs_ok) is True:
        return Posted()
    retry_after = None
    with suppress(ValueError, TypeError, AttributeError):
        asked = float(answer.get("parameters", answer).get("retry_after") or response.headers.get("retry-after"))
        retry_after = min(asked, LONGEST_RETRY_S) if asked > 0 else None
    description = str(answer.get("description") or answer.get("error") or "the answer does not say ok")
    for secret in sorted(re.findall(r"[\w-]{6,}", url.replace("/bot", "/")), key=len, reverse=True):
        description = description.replace(secret, "...")
    return PostFailed(
        f"HTTP {response.status_code}: {description[:200]}", retry_after, response.status_code in (401, 403, 404)
    )
