"""The settings, for a program that embeds us. Importing this module needs only the standard library."""

from pathlib import Path

from calibrate.model.settings import (
    AlertSettings,
    GateSettings,
    HealthSettings,
    LoopSettings,
    NatsSettings,
    Objectives,
    ProgressSettings,
    SessionSettings,
    Settings,
    StoreSettings,
    TurnSettings,
    WatchdogSettings,
    WatchSettings,
)

__all__ = [
    "AlertSettings",
    "GateSettings",
    "HealthSettings",
    "LoopSettings",
    "NatsSettings",
    "Objectives",
    "ProgressSettings",
    "SessionSettings",
    "Settings",
    "StoreSettings",
    "TurnSettings",
    "WatchSettings",
    "WatchdogSettings",
    "load",
]


def load(path: str | Path) -> Settings:
    """The settings in a TOML or env file, laid over the defaults. Raises `calibrate.errors.InputError`."""
    from calibrate.model.loader import load_config

    return load_config(Path(path)).settings
