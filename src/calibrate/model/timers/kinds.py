"""The four kinds of timer. All that is particular to one is in this table."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Kind:
    """`harm` is what happens to work that reaches it, and `way_out` what to do where no limit is long enough."""

    cancels: bool = False  # When it runs out, the attempt ends.
    hands_out_again: bool = False  # When it runs out, another attempt starts and the first goes on.
    starts_at_a_rollout: bool = False
    hears_bytes: bool = False
    hears_heartbeats: bool = False
    does: str
    harm: str
    way_out: str

    @property
    def is_a_deadline(self) -> bool:
        """It ends an attempt, whatever that attempt sends."""
        return self.cancels and not self.hears_bytes


KINDS = {
    "total": Kind(cancels=True, does="cuts off", harm="are cut off", way_out="Split the work into shorter steps."),
    "idle": Kind(
        cancels=True,
        hears_bytes=True,
        hears_heartbeats=True,
        does="cuts off",
        harm="are cut off",
        way_out="Stream the answer, or send keep-alives while the work runs.",
    ),
    "lease": Kind(
        hands_out_again=True,
        hears_heartbeats=True,
        does="repeats",
        harm="run twice",
        way_out="Extend the lease with a heartbeat while the job runs.",
    ),
    "grace": Kind(
        starts_at_a_rollout=True,
        does="lets a rollout kill",
        harm="are killed by a rollout",
        way_out="Ack a job only when it is done, so that a killed one is handed out again, or save its progress.",
    ),
}
