"""What looks like a timer and lies on the way of no job: a database, a health check, or how long a token lives."""

import re

from calibrate.text import words_of

# A broker is not among these, as its limits are a job's.
_STORE = re.compile(
    r"db|database|postgres(ql)?|postgis|pgvector|pgbouncer|timescaledb|mysql|mariadb|mongo(db)?|redis|valkey|memcached"
    r"|elasticsearch|opensearch|clickhouse|qdrant|weaviate|milvus|chroma|neo4j|minio|etcd|prometheus|grafana"
)
_OF_A_JOB = {"job", "task", "message", "msg", "queue", "lease", "lock", "visibility", "request", "stream", "first"}
_LIMITS = {"timeout", "deadline", "retries", "retry", "attempts"}
_LIFETIMES = {"ttl", "lifetime", "age", "retention", "validity", "expire", "expires", "expiry", "expiration"}
_WHAT_LIVES = {"token", "jwt", "cookie", "cache", "cert", "certificate", "otp", "csrf", "oauth", "auth", "login"}
_HEALTH_CHECKS = re.compile(r"health_?check|readiness|startupprobe", re.IGNORECASE)


def is_a_store(name: str, image: str) -> bool:
    """By the last part of its name or of its image."""
    product = re.split("[:@]", image.rpartition("/")[2])[0].removesuffix("-server").removesuffix("-stack")
    return any(_STORE.fullmatch(each.lower()) for each in (name.rpartition("/")[2], product))


def is_off_the_way(name: str) -> bool:
    """Of a variable or a field. A liveness probe is on the way, as it kills the jobs that run."""
    words = set(words_of(name))
    if _HEALTH_CHECKS.search(name):
        return True
    return bool(words & (_LIFETIMES | _WHAT_LIVES)) and not words & (_OF_A_JOB | _LIMITS)
