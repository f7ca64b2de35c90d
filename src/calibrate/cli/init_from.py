"""`calibrate init --from`: a config with timers that are guessed from a deployment and its traces."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from calibrate.cli import options
from calibrate.drafts.draft import MARK, Draft, draft_from_logs
from calibrate.drafts.from_deployment import add_deployment
from calibrate.errors import InputError
from calibrate.logs.lines import read_start
from calibrate.logs.traces.files import looks_like_traces
from calibrate.sources.env_files import is_env_file, read_env_file
from calibrate.sources.manifests import is_manifest, read_manifests
from calibrate.sources.referred import Files
from calibrate.text import listed, printable

_HEAD = f"""\
# A draft. Each line with "{MARK}" is a guess: correct it, and then delete that comment.
# A timer with no variable under [env] has its preset's values, or no limit. Give it yours, as in timeout = "30s".
"""
_NO_WORKLOAD = """\
# No logs were given, so only the sums are judged. List traces as `logs` under [check], or give each innermost timer
# its work, as in takes = { dist = "lognormal", median = "8s", sigma = 1.0 } and calls = 6.
"""


def drafted_config(files: Sequence[Path], folder: Path) -> str:
    """The text of a fleet.toml for this folder."""
    for path in files:
        if not path.exists():
            raise InputError(f"{path}: does not exist")
    sources = [path for path in files if _is_a_source(path)]
    logs = [path for path in files if path not in sources]
    read = options.logs_from(logs, None, None, None) if logs else None
    draft = draft_from_logs(read.calls_for_timers(), read.series) if read else Draft()
    if sources and "job" not in draft.timers and len(draft.timers) > 1:
        draft = Draft()  # A deployment has one client for all the models of a flat table.
        draft.guess("model", "match", ["*"], "is every logged call that no other timer matches a request to a model?")
    env_files = {path: read_env_file(path) for path in filter(is_env_file, sources)}
    environment = {name: each for variables in env_files.values() for name, each in variables.items()}
    manifests = read_manifests([path for path in sources if is_manifest(path)], Files(), env_files)
    left_over = add_deployment(draft, manifests.containers, environment)
    if not draft.timers:
        raise InputError(f"{listed([str(path) for path in files])}: no timer, container or call was recognised there")

    lists = {"sources": sources, "logs": logs}
    check = {
        key: [Path(os.path.relpath(path, folder)).as_posix() for path in paths] for key, paths in lists.items() if paths
    }
    head = _HEAD if logs else _HEAD + _NO_WORKLOAD
    text = "\n".join([head, 'supervisor = "own"\n', tomlkit.dumps({"check": check}), draft.as_toml()])
    if left_over:
        text += "\n# These look like timers too, and got no place:\n" + "".join(
            f"#   {printable(n)}\n" for n in left_over
        )
    return text


def _is_a_source(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix.lower() == ".toml":
        raise InputError(f"{path}: --from takes manifests, env files and logs, and makes a TOML file of them")
    if is_manifest(path):
        return not looks_like_traces(path)
    return "env" in re.split(r"[._-]", path.name.lower()) or bool(
        re.search(r"(?m)^(export )?[A-Z_]+=", read_start(path, 4096))
    )
