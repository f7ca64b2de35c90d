import json

import pytest

from calibrate.supervision.throwaway import without_throwaways

THROWAWAY = [
    *({"command": "python - <<E\n# try N\nprint(1)\nE"}, {"command": 'bash -c "ls # try N"'}, {"command": "ls #N"}),
    *({"commands": ["ls # N"]}, {"action": {"CommandLine": "ls # N"}}, {"input": "# try N\nls"}, {"code": "f(); //N"}),
    *("# attempt N\nls", "/* try N */ SELECT * FROM t", "SELECT 1 -- try N", 'echo "try N"\nls'),
    *("make test # try N", "echo N; make test", "SELECT 1 FROM t -- try N", "https://a.invalid/x?_=N"),
    *({"cmd": "make test #try-N"}, {"command": "# attempt N\nmake test"}, {"cmd": ["sh", "-c", "make # N"]}),
    *(
        {"command": "sleep N && make"},
        {"command": 'make; echo "run N"'},
        {"code": "run(); // N"},
        {"code": "f(/* N */)"},
    ),
    *({"command": "make", "description": "Try N"}, {"query": "a", "nonce": "N"}, {"query": "a", "timeout": "N"}),
]
WORK = [
    *({"code": "x = n // 2; f(N)"}, {"text": "Order # N shipped"}, {"code": "TRAVEL", "description": "Taxi N"}),
    *({"command": "add_comment", "comment": "note N"}, {"thought": "idea N"}, {"body": "Order # N shipped"}),
    *("N", "close issue #N", "# Title N", "https://a.invalid/x?id=N", {"id": "N"}, {"cmd": "rm fileN"}),
    *({"cmd": "git commit -m 'fix # N'"}, {"cmd": "echo N >> log; sync"}, {"cmd": "sync; echo N > log"}),
    *({"cmd": "cat >> a.md <<E\n# N\nE"}, {"cmd": "rm a/*/N/*/b"}, {"cmd": "git checkout -- fileN"}, {"cmd": "echo N"}),
    *({"project": "a", "description": "Bug N"}, {"ticket": 1, "comment": "N"}, {"code": "#aN"}),
]


def variants(arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {without_throwaways(text.replace("N", str(number))) for number in (1, 2)}


@pytest.mark.parametrize("arguments", THROWAWAY, ids=str)
def test_a_change_with_no_effect_is_none(arguments):
    assert len(variants(arguments)) == 1


@pytest.mark.parametrize("arguments", WORK, ids=str)
def test_a_new_thing_is_a_change(arguments):
    assert len(variants(arguments)) == 2
