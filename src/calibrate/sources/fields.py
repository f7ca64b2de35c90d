"""The fields of a container that are timers, and what each is when it is left out."""

GRACE, STOP_GRACE = "terminationGracePeriodSeconds", "stop_grace_period"
PERIOD, PROBE_TIMEOUT = "livenessProbe.periodSeconds", "livenessProbe.timeoutSeconds"
THRESHOLD = "livenessProbe.failureThreshold"
PRE_STOP = "lifecycle.preStop.sleep.seconds"  # All the sleep of that hook. It has no value if that is unknown.
PRE_STOP_COMMAND = "lifecycle.preStop.exec.command"  # Only where the hook does more than sleep.
JOB_DEADLINE, POD_DEADLINE = "activeDeadlineSeconds", "template.activeDeadlineSeconds"
BACKOFF_LIMIT, BACKOFF_LIMIT_PER_INDEX = "backoffLimit", "backoffLimitPerIndex"
PLATFORM_DEFAULTS = {
    GRACE: "30",
    STOP_GRACE: "10s",
    PERIOD: "10",
    PROBE_TIMEOUT: "1",
    THRESHOLD: "3",
    BACKOFF_LIMIT: "6",
}
