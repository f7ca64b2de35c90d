"""What Python code puts around a call: retries and deadlines."""

from functools import partial

from calibrate.model.timers.presets.preset import NO_ATTEMPTS_MEANS_UNLIMITED, UNLIMITED, Preset, Role, Spelling

_around = partial(Spelling, role=Role.AROUND)
_GROWING = "=wait_exponential|wait_random_exponential"

WRAPPERS = {
    "tenacity": Preset(
        source="tenacity 9.2.1, a bare @retry",
        note="No pause. `stop_after_attempt` is `attempts`.",
        was_run=True,
        values={"attempts": UNLIMITED},
        is_client=True,
        in_code=(
            _around(
                libraries="tenacity",
                made=r"tenacity(\.asyncio)?\.(retry|Retrying|AsyncRetrying)",
                words="retry Retrying AsyncRetrying",
                arguments={
                    "attempts": "stop/=stop_after_attempt/max_attempt_number@0",
                    "gives_up_after": "stop/=stop_after_delay|stop_before_delay/max_delay@0",
                    "backoff.first": f"wait/{_GROWING}/multiplier@0=1 wait/=wait_exponential_jitter/initial@0=1",
                    "backoff.max": f"wait/{_GROWING}|wait_exponential_jitter/max@1",
                    "backoff.factor": f"wait/{_GROWING}/exp_base@2",
                    "least_pause": f"wait/{_GROWING}/min@3 wait/=wait_fixed/wait@0 wait/=wait_random/max@1=1",
                },
            ),
        ),
    ),
    "backoff": Preset(
        source="backoff 2.2.1, _decorator.py",
        note="Pauses double from 1 s.",
        was_run=True,
        values={"attempts": UNLIMITED, "backoff.first": 1.0, "backoff.jitter": 1.0},
        special=NO_ATTEMPTS_MEANS_UNLIMITED,
        is_client=True,
        in_code=(
            _around(
                libraries="backoff",
                made=r"backoff\.on_(exception|predicate)",
                words="on_exception on_predicate",
                arguments={
                    "attempts": "max_tries",
                    "gives_up_after": "max_time",
                    "backoff.first": "factor",
                    "backoff.factor": "base",
                    "backoff.max": "max_value interval",
                    "least_pause": "interval",
                },
                none_is_default=True,
            ),
        ),
    ),
    "asyncio": Preset(
        source="Python 3.11, asyncio.timeout and wait_for",
        note="`asyncio.timeout` and `wait_for`.",
        was_run=True,
        in_code=(
            _around(
                libraries="asyncio", made=r"asyncio\.wait_for", words="wait_for", arguments={"timeout": "timeout@1"}
            ),
            _around(
                libraries="asyncio async_timeout anyio",
                made=r"(asyncio|async_timeout)\.timeout|anyio\.(fail|move_on)_after",
                words="timeout fail_after move_on_after",
                arguments={"timeout": "delay@0"},
            ),
        ),
    ),
    "future": Preset(
        source="Python 3.11, concurrent.futures.Future.result",
        note="`Future.result`.",
        was_run=True,
        in_code=(
            Spelling(
                role=Role.RESULT,
                libraries="concurrent asyncio",
                made=r"concurrent\.futures[\w.()]*\.submit\(\)|asyncio\.run_coroutine_threadsafe\(\)",
                used=r"\.result",
                words="result",
                arguments={"timeout": "timeout@0"},
                only_if_written=True,
            ),
        ),
    ),
}
