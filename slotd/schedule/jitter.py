"""Jitter is a hash, so a restart gives the same delay and nothing needs storing."""

from hashlib import blake2b


def jitter_for(job: str, due: float, most: float, gap: float | None) -> float:
    """A delay below `most`, and below half the `gap` to the job's next firing if there is one."""
    if gap is not None:
        most = min(most, gap / 2)
    if most <= 0:
        return 0.0
    digest = blake2b(f"{job}\0{due:.3f}".encode(), digest_size=6).digest()
    return most * int.from_bytes(digest) / 2**48
