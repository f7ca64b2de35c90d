import pytest

from calibrate.cli.live_options import settings_from
from calibrate.errors import InputError
from calibrate.model.sources import load_sources

NAME = "CALIBRATE_WATCH_PROMPT_PATTERN"
POD = "kind: Pod\nspec: {containers: [{name: a, %s}]}"
MAP = f"kind: ConfigMap\nmetadata: {{name: m}}\ndata: {{{NAME}: '^$HOME> $'}}\n---\n"


@pytest.mark.parametrize(
    ("file", "text", "pattern"),
    [
        ("a.env", f"{NAME}='^> $'", "^> $"),
        ("a.env", f'{NAME}="^> $"', "^> $"),
        ("a.env", f"{NAME}=^(a$|b$)", "^(a$|b$)"),
        ("a.env", f"USER=me\nexport {NAME} = '$USER$'", "$USER$"),
        ("a.env", f"USER=me\n{NAME}=${{USER}}$", "me$"),
        ("a.yml", f"services: {{a: {{environment: {{{NAME}: '^$$HOME> $$'}}}}}}", "^$HOME> $"),
        ("a.yml", POD % f"env: [{{name: {NAME}, value: '^> $'}}]", "^> $"),
        ("a.yml", MAP + POD % "envFrom: [{configMapRef: {name: m}}]", "^$HOME> $"),
    ],
)
def test_a_dollar_sign_that_refers_to_nothing_is_text(write, file, text, pattern):
    (deployment,) = load_sources([write(file, text)]).deployments
    assert deployment.config.settings.watch.prompt_pattern == pattern


def test_the_environment_of_a_live_command_is_read_as_it_is(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(NAME, "^$HOME> $")
    assert settings_from(None).watch.prompt_pattern == "^$HOME> $"


@pytest.mark.parametrize("value", ["$OTHER", "${OTHER}", "${OTHER:?why}", "${OTHER/a/b}", "${A:-${B}}", "${HALF}"])
def test_a_reference_that_no_file_fills_is_refused(write, value):
    with pytest.raises(InputError, match="cannot be resolved"):
        load_sources([write("a.env", f"HALF=x$UNSEEN\n{NAME}={value}")])
