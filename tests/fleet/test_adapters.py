"""Each adapter on its real framework, against the simulated service."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from openai.types.responses import ResponseFunctionToolCall
from pytest_calibrate.fleet import ToolUse

from calibrate.config import Settings, TurnSettings
from calibrate.embed import Cancelled, Supervisor, current_turn, langchain
from calibrate.embed.openai_agents import Runner
from tests.fleet.clients import openai_client
from tests.fleet.frameworks import FRAMEWORKS, pydantic_agent, with_langchain

pytestmark = pytest.mark.filterwarnings("error::pytest_calibrate.fleet.FleetWarning")
READ = ToolUse("read", {"path": "a.py"})


async def read(path: str) -> str:
    """Reads a file."""
    if path == "slow":
        await asyncio.sleep(600)
    if path == "secret":
        with current_turn().paused():
            await asyncio.sleep(7200)
    return f"the text of {path}"


class Trial:
    """One turn of the agent. `ending` is its answer, or the reason for which it was cancelled."""

    def __init__(self, make, streamed, fleet_backend, fleet_run):
        self.streamed = streamed
        self._make, self._backend, self._run = make, fleet_backend, fleet_run

    def __call__(self, *, limits=None, stop_at=None, at_once=1, **world):
        backend, supervisor = self._backend(**world), Supervisor(Settings(turn=TurnSettings(**limits or {})))
        run = self._make(backend, read, self.streamed)

        async def job():
            if stop_at:
                asyncio.get_running_loop().call_later(stop_at, supervisor.stop, "chat")
            try:
                async with supervisor.turn("coder", "chat"):
                    self.ending = (
                        await run() if at_once == 1 else await asyncio.gather(*(run() for _ in range(at_once)))
                    )
            except Cancelled as cancelled:
                self.ending = cancelled.reason

        result = self._run(job, jobs=1)
        assert result.errors == []
        return self.ending, backend.requests, round(result.metrics["time_max_s"])


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


@pytest.fixture(params=FRAMEWORKS)
def trial(request, streamed, fleet_backend, fleet_run):
    return Trial(FRAMEWORKS[request.param], streamed, fleet_backend, fleet_run)


def test_healthy_work_is_left_alone_and_streamed_only_if_asked(trial):
    def replies(request):
        assert (request.streamed, request.prompts) == (trial.streamed, ["go"])
        return ToolUse("read", {"path": f"{request.step}.py"}) if request.step < 8 else "Done."

    assert trial(replies=replies) == ("Done.", 9, 9)


def test_a_model_that_repeats_itself_is_stopped(trial):
    ending = trial(replies=[READ, "Done."], faults=[{"kind": "model_repeats"}])
    assert ending == ("the same call gave the same result 5 times in a row", 5, 5)


def test_the_model_is_warned_first_and_can_change_course(trial):
    ending, requests, _ = trial(replies=lambda request: request.prompt if "supervisor" in request.prompt else READ)
    assert ending.startswith("Notice from the supervisor: the same call gave the same result")
    assert requests == 5


def test_runs_side_by_side_may_make_the_same_call(trial):
    assert trial(replies=lambda request: "Done." if request.step else READ, at_once=8)[0] == ["Done."] * 8


@pytest.mark.parametrize("fault", ["call_hung", "keep_alives", "stream_stalls"])
def test_a_silent_model_ends_the_turn(trial, fault):
    ending, requests, took = trial(faults=[{"kind": fault, "every": "5s"}], limits={"stream_timeout": 60})
    assert (ending, requests, took) == ("the model's stream was silent for 1 min", 1, pytest.approx(60, abs=1))


def test_a_long_stream_is_not_silent(trial):
    ending = trial(takes="200s", silence="20s", replies=["Done."], limits={"stream_timeout": 60})[0]
    assert (ending == "Done.") == trial.streamed


def test_a_slow_tool_is_not_silence_but_meets_the_deadline(trial):
    replies = [ToolUse("read", {"path": "slow"}), "Done."]
    assert trial(replies=replies, limits={"stream_timeout": 60}) == ("Done.", 2, 602)
    assert trial(replies=replies, limits={"deadline": 100})[1:] == (1, 100)


def test_a_wait_for_a_human_meets_no_limit(trial):
    assert trial(replies=[ToolUse("read", {"path": "secret"}), "Done."], limits={"deadline": 100})[0] == "Done."


def test_the_cap_on_rounds_holds(trial):
    ending = trial(replies=lambda request: ToolUse("read", {"path": str(request.step)}), limits={"max_tool_calls": 3})
    assert ending[:2] == ("the turn used all its 3 rounds of tool calls", 3)


@pytest.mark.parametrize("takes", ["1s", "100s"], ids=["in a tool", "in a request"])
def test_a_stop_ends_all_work_at_once(trial, takes):
    ending, requests, took = trial(takes=takes, replies=[ToolUse("read", {"path": "slow"}), "Done."], stop_at=30)
    assert ("stop" in ending, requests, took) == (True, 1, 30)


@pytest.mark.parametrize("make", FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_without_a_turn_the_error_says_what_to_add(fleet_backend, fleet_run, make):
    assert "async with supervisor.turn" in str(fleet_run(make(fleet_backend(), read, False), jobs=1).errors[0])


def ending_of(fleet_run, work):
    async def job():
        async with Supervisor().turn("coder"):
            await work()

    return [str(error) for error in fleet_run(job, jobs=1).errors]


@pytest.mark.parametrize("make", FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_a_run_that_ends_does_not_hide_the_silence_of_another(fleet_backend, fleet_run, make, streamed):
    hung, quick = (make(fleet_backend(faults=faults), read, streamed) for faults in ([{"kind": "keep_alives"}], []))
    assert ending_of(fleet_run, lambda: asyncio.gather(hung(), quick())) == ["the model's stream was silent for 5 min"]


@pytest.mark.parametrize("make", FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_the_time_after_an_error_of_the_model_is_no_silence(fleet_backend, fleet_run, make, streamed):
    run = make(fleet_backend(errors=1), read, streamed)

    async def backs_off():
        with pytest.raises(Exception, match="500"):
            await run()
        await asyncio.sleep(600)

    assert ending_of(fleet_run, backs_off) == []


def test_work_after_a_stream_of_pydantic_ai_is_no_silence(fleet_backend, fleet_run):
    async def work():
        async with pydantic_agent(fleet_backend(), read).run_stream("go") as result:
            await result.get_output()
            await asyncio.sleep(600)

    assert ending_of(fleet_run, work) == []


def test_what_a_tool_of_pydantic_ai_sends_beside_its_result_is_progress(fleet_backend, fleet_run):
    pages = iter("abcdefghi")

    def screenshot():
        return pydantic_ai.ToolReturn(
            "taken", content=[pydantic_ai.BinaryImage(next(pages).encode(), media_type="image/png")]
        )

    agent = pydantic_agent(fleet_backend(replies=[ToolUse("screenshot")] * 8 + ["Done."]), screenshot)
    assert ending_of(fleet_run, lambda: agent.run("go")) == []


def test_a_reminder_from_another_middleware_does_not_hide_a_loop(fleet_backend, fleet_run):
    remind = before_model(lambda state, runtime: {"messages": [("user", "Be brief.")]}, name="remind")
    run = with_langchain(fleet_backend(replies=[READ]), read, False, remind)
    assert ending_of(fleet_run, run) == ["the same call gave the same result 5 times in a row"]


async def by_name(agent, hooks, config):
    return await Runner.run(agent, "go", hooks=hooks, run_config=config)


async def streamed_and_by_position(agent, hooks, config):
    result = Runner.run_streamed(agent, "go", None, 10, hooks, config)
    async for _ in result.stream_events():
        pass
    return result


@pytest.mark.parametrize("run", [by_name, streamed_and_by_position])
def test_the_users_own_hooks_and_filter_go_on_working(fleet_backend, fleet_run, run):
    seen = []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, *_):
            seen.append("tool")

        async def on_llm_end(self, *_):
            seen.append("model")

    def add_a_line(data):
        return agents.run.ModelInputData([*data.model_data.input, {"role": "user", "content": "mine"}], None)

    backend = fleet_backend(replies=lambda request: request.prompt if seen else READ)
    model = agents.OpenAIChatCompletionsModel("m", openai_client(backend))
    agent = agents.Agent("coder", model=model, tools=[agents.function_tool(read)])

    async def job():
        async with Supervisor().turn("coder"):
            config = agents.RunConfig(call_model_input_filter=add_a_line)
            seen.append((await run(agent, Hooks(), config)).final_output)

    fleet_run(job, jobs=1)
    assert seen == ["model", "tool", "model", "mine"]


def test_the_agents_sdk_is_supervised_without_asyncio_too():
    class Model(agents.Model):
        stream_response = None

        async def get_response(self, *_, input, **__):
            call = ResponseFunctionToolCall(
                type="function_call", name="read", arguments='{"path": "a.py"}', call_id=str(len(input))
            )
            return agents.ModelResponse([call], agents.Usage(), None)

    agent = agents.Agent("coder", model=Model(), tools=[agents.function_tool(read)])

    def run():
        with closing(asyncio.new_event_loop()) as loop, Supervisor().turn("coder"):
            asyncio.set_event_loop(loop)
            Runner.run_sync(agent, "go")

    with (
        ThreadPoolExecutor() as pool,
        pytest.raises(Cancelled, match="5 times"),
    ):  # The SDK leaves a loop in its thread.
        pool.submit(run).result()


def test_langchain_is_supervised_without_asyncio_too():
    class Model(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    def look() -> str:
        """Looks."""
        return "nothing"

    answers = (AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": str(n)}]) for n in range(9))
    agent = create_agent(Model(messages=answers), [look], middleware=[langchain.Supervised()])
    with pytest.raises(Cancelled, match="5 times"), Supervisor().turn("coder"):
        agent.invoke({"messages": ["go"]})


def test_no_framework_is_imported_until_its_adapter_is():
    code = "import sys, calibrate.embed; print({'agents', 'langchain', 'pydantic_ai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "options",
    [{}, {"run_config": agents.RunConfig()}, {"on_stream": lambda event: None}],
    ids=lambda each: "".join(each),
)
@pytest.mark.parametrize(
    ("world", "ending"),
    [
        ({}, []),
        ({"replies": [READ]}, ["the same call gave the same result 5 times in a row"]),
        ({"faults": [{"kind": "keep_alives"}]}, ["the model's stream was silent for 5 min"]),
        ({"replies": [ToolUse("read", {"path": "slow"}), "done"]}, []),
    ],
    ids=["healthy", "a loop", "a hang", "a slow tool"],
)
def test_an_agent_that_is_used_as_a_tool_is_watched(fleet_backend, fleet_run, world, ending, options):
    def agent(name, backend, tool):
        return agents.Agent(name, model=agents.OpenAIResponsesModel("m", openai_client(backend)), tools=[tool])

    helper = agent("helper", fleet_backend(**world), agents.function_tool(read)).as_tool("help", "Helps.", **options)
    coder = agent("coder", fleet_backend(replies=[ToolUse("help", {"input": "go"}), "done"]), helper)
    assert ending_of(fleet_run, lambda: Runner.run(coder, "go")) == ending

    plain = agent("plain", fleet_backend(), agents.function_tool(read))
    assert fleet_run(lambda: agents.Runner.run(plain, "go"), jobs=1).errors == []
