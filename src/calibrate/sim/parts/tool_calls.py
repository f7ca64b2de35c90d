"""The rounds of tool calls that a simulated agent makes, when it is productive and when it is stuck."""

from random import Random

from calibrate.supervision.rounds import Call, Round

LOOPS = ("repeat", "oscillate", "fail", "same_error", "wander")
# Streaks that successful public runs have: a call twice, a cycle twice, one error three times, four errors in a row.
_RETRIES = (
    *[("status", "job", "pending")] * 2,
    *[("edit", "add", "ok"), ("edit", "remove", "ok")] * 2,
    *[("import", name, "no module") for name in "abc"],
    ("install", "d", "no package"),
    ("install", "e", "installed"),
)


def make_round(behaviour: str, number: int, random: Random) -> Round:
    """Stuck agents still talk, and their output still has fresh timings in it, as real ones do."""
    talk, took = f"Let me try that once more, attempt {number}.", f"in {random.uniform(1, 9):.2f}s"
    match behaviour:
        case "edit_and_test" if number % 2:
            return Round((Call("bash", "pytest", f"{10_000 - number} failed {took}", error=True),))
        case "edit_and_test":
            return Round((Call("edit", f"change {number}", "ok"),))
        case "retrying":
            lap, step = divmod(number, len(_RETRIES))
            tool, args, result = _RETRIES[step]
            return Round((Call(tool, f"{args} {lap}", f"{result} {lap}", error=result.startswith("no ")),))
        case "repeat":
            return Round((Call("bash", "git status", f"clean, pid {random.randrange(1000, 30000)} {took}"),), talk)
        case "oscillate":
            return Round((Call("edit", ("add the import", "remove the import")[number % 2], "ok"),), talk)
        case "fail":
            return Round((Call("bash", f"install package-{number}", f"no package-{number}", error=True),), talk)
        case "same_error":
            return Round((Call("bash", f"push --option-{number}", f"remote hung up {took}", error=True),), talk)
        case "wander":  # Over old ground, in an order with no short cycle.
            file = (number * (number + 1) // 2 + number // 7) % 5
            return Round((Call("read", f"file-{file}", f"contents {file}"),))
    return Round((Call("read", f"file-{number}", f"contents {number}"),))
