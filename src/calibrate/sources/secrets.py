"""What may be a secret in an env file or a manifest, and so is never shown."""

import re

from calibrate.text import words_of

_ANYWHERE = re.compile("PASS|PWD|SECRET|TOKEN|CREDENTIAL|API_?KEY|PRIVATE", re.IGNORECASE)
_WORDS = {"key", "keys", "pin", "pw", "otp", "totp", "mfa", "salt", "seed", "signature", "nonce", "cvv", "bearer"}
_LAST_WORDS = {"code", "codes", "id", "auth", "cookie", "account", "number", "license", "licence"}
_ASSIGNMENT = re.compile(r"[\s;,](?:export\s+)?([A-Za-z_]\w*)=")


def looks_secret(name: str) -> bool:
    words = words_of(name)
    return bool(_ANYWHERE.search(name) or _WORDS.intersection(words) or _LAST_WORDS.intersection(words[-1:]))


def holds_another_variable(value: str, is_free_text: bool) -> bool:
    """As when two are on one line, or a quote is not closed. Free text can rightly say `make JOBS=4`."""
    names = _ASSIGNMENT.findall(value)
    is_a_variable = not is_free_text and any(name.isupper() and "_" in name for name in names)
    return "\n" in value.strip() or is_a_variable or any(map(looks_secret, names))
