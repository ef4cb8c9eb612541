"""Short, stable digests of whatever a result depends on."""

import hashlib
import json


def fingerprint(*values: object) -> str:
    """Digest values that JSON can hold. The order of a dictionary's keys does not count."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=10).hexdigest()
