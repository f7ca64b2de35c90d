"""Telling a scenario file from other TOML files without parsing it, so that a broken one is still found."""

import re
from pathlib import Path

_SCENARIO_KEY = re.compile(rb"^[^\w\n]*(title|duration|seeds|world|faults|incident|expect)\s*[\].=]", re.M | re.I)


def is_scenario_file(path: Path) -> bool:
    return (
        path.suffix == ".toml"
        and path.is_file()
        and bool(_SCENARIO_KEY.search(re.sub(rb"#.*", b"", path.read_bytes())))
    )
