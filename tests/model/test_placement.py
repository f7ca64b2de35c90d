"""Which container each timer reads."""

import pytest

from calibrate.errors import InputError
from calibrate.model.sources import load_sources
from tests.timers import compose, config_text, nested

ENV = {"PROXY": "timers.proxy.timeout", "LIMIT": "timers.job.timeout", "LLM": "timers.model.timeout"}
TREE = nested(proxy={"preset": "nginx"}, stop={"preset": "compose-grace"}, job={}, model={"preset": "openai"})


@pytest.fixture
def read(write):
    def read(timers, env=ENV, **services):
        return load_sources([write("a.toml", config_text(timers, env=env)), write("compose.yaml", compose(**services))])

    return read


def limits(sources):
    return [[timer.timeout for timer in each.config.settings.timers.values()] for each in sources.deployments]


def test_one_tree_crosses_two_containers_and_a_timer_with_no_variable_follows_its_nearest_relative(read):
    app = {"environment": {"LIMIT": 100, "LLM": 20}, "stop_grace_period": "150s"}
    sources = read(TREE, edge={"environment": {"PROXY": 200}}, app=app, redis={})
    assert limits(sources) == [[200, 150, 100, 20]]
    origin = sources.only("edge").config.source_of("timers.model.timeout")
    assert (origin.file.name, origin.variable, origin.container) == ("compose.yaml", "LLM", "app")


def test_each_worker_is_judged_behind_each_proxy(read):
    proxies = {f"edge{n}": {"environment": {"PROXY": n}} for n in (1, 2)}
    workers = {f"app{n}": {"environment": {"LIMIT": n, "LLM": n}} for n in (3, 4)}
    assert sorted(limits(read(TREE, **proxies, **workers))) == [[p, 10, w, w] for p in (1, 2) for w in (3, 4)]


def test_a_named_container_gives_its_variables_or_else_the_defaults(read):
    timers = nested(job={"container": "b"}, model={"preset": "openai", "container": "b"})
    env = {name: key for name, key in ENV.items() if name != "PROXY"}
    assert limits(read(timers, env, a={"environment": {"LIMIT": 1, "LLM": 2}}, b={"environment": {"LIMIT": 3}})) == [
        [3, 600]
    ]


def test_a_twin_that_lacks_a_variable_is_not_judged_by_the_others_in_silence(read):
    sources = read(TREE, a={"environment": {"LIMIT": 100, "LLM": 20}}, b={"environment": {"LIMIT": 50}})
    assert [(each.serious, each.message.split(",")[0]) for each in sources.caveats] == [
        (True, "b sets no variable of model")
    ]


SIX = {name: {"stop_grace_period": f"{n}s"} for n, name in enumerate(("web", "worker", "redis", "db", "cron", "ui"), 1)}


def test_with_no_variable_it_asks_which_container_and_then_takes_that_alone(read):
    with pytest.raises(InputError, match=r"a\.toml:\d+: timers.stop: which container.*web, worker, redis"):
        read({"stop": {"preset": "compose-grace"}}, {}, **SIX)
    assert limits(read(nested(stop={"preset": "compose-grace"}, job={"container": "worker"}), {}, **SIX)) == [[2, None]]


def test_a_tree_that_reads_no_container_is_judged_once(read):
    assert limits(read({"job": {"timeout": 5}}, {}, **SIX)) == [[5]]


def test_an_unknown_container_is_refused(read):
    with pytest.raises(InputError, match=r"the nearest known one is worker"):
        read({"job": {"container": "wroker"}}, {}, **SIX)


def test_an_option_of_a_command_is_not_accepted_in_vain(read):
    with pytest.raises(InputError, match=r"an option of a command is not read"):
        read({"job": {}}, {"--time-limit": "timers.job.timeout"}, app={"command": "celery --time-limit 30"})


@pytest.mark.parametrize(("count", "is_refused"), [(100, False), (101, True)])
def test_the_limit_on_timers(write, count, is_refused):
    path = write("a.toml", config_text({f"t{n}": {"timeout": 5} for n in range(count)}))
    if is_refused:
        with pytest.raises(InputError, match=r"timers.t100: over the limit of 100 timers"):
            load_sources([path])
    else:
        assert len(load_sources([path]).in_toml.settings.timers) == 100
