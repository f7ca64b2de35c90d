"""Tests that use none of our fixtures keep the real threads, sockets and clocks."""

PLAIN = """
import _thread, pickle, queue, socket, sys, threading, time, types
from concurrent.futures import ThreadPoolExecutor

POOL = ThreadPoolExecutor(1)

def is_all_real():
    methods = (_thread.LockType.acquire, queue.SimpleQueue.get, socket.socket.connect)
    compiled = all(isinstance(each, types.MethodDescriptorType) for each in methods)
    return compiled and time.sleep.__self__ is time and not hasattr(threading.Thread.start, "__wrapped__")

def behaves_as_ever():
    began = time.time()
    assert POOL.submit(time.sleep, 0.1).result(10) is None and not threading.Event().wait(0.1)
    assert time.time() - began >= 0.2 and time.monotonic() < 2**26
    assert pickle.loads(pickle.dumps(time.sleep)) is time.sleep
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        POOL.submit(client.sendall, b"GET / HTTP/1.1").result(10)
        assert server.accept()[0].recv(3) == b"GET"
"""


def test_a_pytest_run_without_our_fixtures_loads_none_of_the_simulation(pytester):
    pytester.makepyfile(f"""{PLAIN}
def test_it():
    assert is_all_real() and "pytest_calibrate.simulated" not in sys.modules
    behaves_as_ever()
""")
    pytester.runpytest_subprocess(timeout=120).assert_outcomes(passed=1)


def test_the_tests_around_a_run_behave_as_before(pytester):
    pytester.makepyfile(f"""{PLAIN}
ITEMS = queue.Queue()

def work():
    while True:
        ITEMS.get()()

def test_before():
    assert is_all_real()
    behaves_as_ever()

def test_a_run(fleet_run):
    seen = []
    fleet_run(lambda: seen.append(POOL.submit(is_all_real).result()), jobs=1)
    assert seen == [False]

def test_after():
    assert is_all_real()
    behaves_as_ever()

def test_a_run_that_leaves_a_thread(fleet_run):
    fleet_run(threading.Thread(target=work).start, jobs=1)

def test_after_that():
    behaves_as_ever()
    is_done = threading.Event()
    ITEMS.put(lambda: (behaves_as_ever(), is_done.set()))
    assert is_done.wait(20)
""")
    result = pytester.runpytest_subprocess(timeout=120)
    result.assert_outcomes(passed=5)
    assert result.errlines == []
