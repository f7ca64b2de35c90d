from calibrate.model.keys import DEFAULTS
from calibrate.supervision.inbox import Inbox, KeepAside, TaskArrived
from calibrate.supervision.screen import squeezed

FIRST, SECOND = squeezed("Task t: fix it"), squeezed("Task u: and this")


def with_two_tasks():
    inbox = Inbox(DEFAULTS.watch)
    inbox.add(TaskArrived("t", "fix it", "/tasks/t.md"))
    inbox.add(TaskArrived("u", "and this", "/tasks/u.md"))
    return inbox


def test_only_the_line_of_the_next_task_may_be_cleared_from_a_prompt():
    inbox = with_two_tasks()
    assert inbox.ours & {FIRST, SECOND} == {FIRST}
    inbox.remove("t")
    assert inbox.ours & {FIRST, SECOND} == {SECOND}


def test_a_task_that_is_set_aside_keeps_its_text_and_its_line_may_still_be_cleared():
    inbox = with_two_tasks()
    assert inbox.set_aside("t") == KeepAside("t", "fix it")
    assert (list(inbox.tasks), inbox.ours & {FIRST, SECOND}) == (["u"], {FIRST, SECOND})
