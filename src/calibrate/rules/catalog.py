"""Every rule. The modules of this package are found by themselves, so that a new rule touches only its own."""

from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from calibrate.rules.registry import deployment_rule, timer_rule, way_rule

for _module in walk_packages([str(Path(__file__).parent)], "calibrate.rules."):
    import_module(_module.name)

TIMER_RULES, DEPLOYMENT_RULES, WAY_RULES = timer_rule, deployment_rule, way_rule
RULE_NAMES = [rule.name for rules in (TIMER_RULES, DEPLOYMENT_RULES, WAY_RULES) for rule in rules]

# These findings come from comparing or reading files, and so from no function here. Each has its level and meaning.
OTHER_REPOSITORY_RULES = {
    "changed": ("note", "A timer, or a number like one, has changed. It is a warning if nothing judges that value."),
    "falls": ("warning", "A limit is under half of the baseline's."),
    "not_read": ("warning", "A file that may hold a timer could not be read."),
    "stand_in": ("note", "An example file or a made-up value took the place of one that is missing."),
    "correction": ("error", "A correction in `fleet.toml` matches no timer."),
}
OTHER_CONFIG_RULES = {
    "required": ("error", "No file sets a key that `--require` names."),
    "regression": (
        "error",
        "A replay is worse than the baseline's, or a job's worst case or most requests more than double.",
    ),
}
