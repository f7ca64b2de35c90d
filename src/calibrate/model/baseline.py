"""What is deployed now, from files or from git. Where the new config had to stand in for it, that is on record."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from calibrate.errors import InputError
from calibrate.model.git import commit_of
from calibrate.model.sources import Sources, load_sources, read_sources
from calibrate.sources.referred import Files


def baseline_in(files: Sequence[Path], new: Sources) -> Sources:
    """A file that both lead to is the same on both sides, unless the user named it as the baseline."""
    old = load_sources(files, baseline_of=new)
    shared = (_all_files(old) & _all_files(new)) - {path.resolve() for path in files}
    return replace(old, borrowed=old.borrowed | shared)


def baseline_at(ref: str, given: Sequence[Path], new: Sources) -> Sources | str:
    """Or else why there is none. A baseline that cannot be read must not stop the change that mends it."""
    with commit_of(ref, given[0]) as commit:
        try:
            paths = commit.sources(given)
            if not paths:
                return f"{ref} has none of the files"
            old = read_sources(paths, new, Files(commit.fetch))
        except InputError as error:
            return commit.unmirrored(str(error))
    return replace(old, borrowed=old.borrowed | commit.borrowed)


def _all_files(sources: Sources) -> set[Path]:
    return {path.resolve() for path in (*sources.files, *sources.referred)}
