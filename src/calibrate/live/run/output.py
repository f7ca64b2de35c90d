"""A supervised process's output: passed on, kept for a dump, and read for tool calls."""

import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from calibrate.live.stream import News, Stream
from calibrate.live.transcripts.tail import Lines

_CHUNK = 2**16
_INTERRUPTED = re.compile(rb"\nturn interrupted\n(tokens used\n.*\n)?\Z")


class Output:
    """`tell` is called from other threads. With a `transcript` file, tool calls are read from that alone."""

    def __init__(self, spool: Path, transcript: Path | None, tell: Callable[[News], None]) -> None:
        self._spool, self._transcript, self._tell = spool, transcript, tell
        self._stream, self._lines = Stream(), Lines()
        self._end_of_stderr = b""
        self._offset = transcript.stat().st_size if transcript and transcript.exists() else 0
        self._parsing = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._passing_on: set[int] = set()
        spool.mkdir(mode=0o700)
        for name in ("stdout.log", "stderr.log", "transcript.jsonl", "whole"):
            (spool / name).touch(mode=0o600)

    @property
    def is_cut_short(self) -> bool:
        """`codex exec` answers SIGTERM by exiting 1, so only its output tells that from a failure."""
        return self._stream.is_cut_short or bool(_INTERRUPTED.search(self._end_of_stderr))

    def start(self, stdout: IO[bytes], stderr: IO[bytes]) -> None:
        for arguments in ((stdout, 1, "stdout.log"), (stderr, 2, "stderr.log")):
            self._threads.append(threading.Thread(target=self._copy, args=arguments, daemon=True))
            self._threads[-1].start()

    def follow_transcript(self) -> None:
        if self._transcript:
            with suppress(OSError), self._transcript.open("rb") as file:
                file.seek(self._offset if self._offset <= os.fstat(file.fileno()).st_size else 0)
                while chunk := file.read(_CHUNK):
                    self._parse(chunk)
                self._offset = file.tell()

    def finish(self) -> None:
        """Wait for the last output. A child that lives on may hold the pipes open, so a second's wait is enough."""
        give_up = time.monotonic() + 1
        while any(thread.is_alive() for thread in self._threads) and time.monotonic() < give_up:
            time.sleep(0.01)
            if self._passing_on:  # Whoever reads us may be slow, and must still get all of it.
                give_up = time.monotonic() + 1
        self.follow_transcript()
        with self._parsing:
            for each in self._stream.end():
                self._tell(each)

    def _copy(self, pipe: IO[bytes], descriptor: int, name: str) -> None:
        while chunk := os.read(pipe.fileno(), _CHUNK):
            self._keep(name, chunk)
            if descriptor == 1 and not self._transcript:
                self._parse(chunk)
            elif descriptor == 2:
                self._end_of_stderr = (self._end_of_stderr + chunk)[-200:]
            self._passing_on.add(descriptor)
            with suppress(OSError):  # A reader that has gone is no reason to end the agent.
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]
            self._passing_on.discard(descriptor)
        if descriptor == 1 and not self._transcript:
            self._parse(b"\n")

    def _parse(self, chunk: bytes) -> None:
        for line in self._lines.add(chunk):
            if line.lstrip().startswith(b"{"):
                self._parse_line(line)

    def _parse_line(self, line: bytes) -> None:
        with self._parsing:
            news = self._stream.read(line)
        if news is None:
            return
        if not self._transcript:
            self._keep("transcript.jsonl", line + b"\n")
        for each in news:
            self._tell(each)

    def _keep(self, name: str, data: bytes) -> None:
        try:
            with (self._spool / name).open("ab") as file:
                file.write(data)
        except OSError:
            (self._spool / "whole").unlink(missing_ok=True)
