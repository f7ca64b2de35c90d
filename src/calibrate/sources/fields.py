"""The fields of a container that are timers, and what each is when it is left out."""

GRACE, STOP_GRACE = "terminationGracePeriodSeconds", "stop_grace_period"
PERIOD, PROBE_TIMEOUT, THRESHOLD = (
    f"livenessProbe.{name}" for name in ("periodSeconds", "timeoutSeconds", "failureThreshold")
)
PRE_STOP = "lifecycle.preStop.sleep.seconds"
JOB_DEADLINE, POD_DEADLINE, BACKOFF_LIMIT = "activeDeadlineSeconds", "template.activeDeadlineSeconds", "backoffLimit"
PLATFORM_DEFAULTS = {GRACE: "30", STOP_GRACE: "10s", PERIOD: "10", PROBE_TIMEOUT: "1", THRESHOLD: "3"}
PLATFORM_DEFAULTS[BACKOFF_LIMIT] = "6"
