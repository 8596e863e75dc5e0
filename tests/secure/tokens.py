"""Token providers, as users write them. The broker's unsecured validator wants no signature."""

import base64
import json
import time


def valid():
    return _token(expiry=time.time() + 3600)


def expired():
    return _token(expiry=time.time() - 60)


def _token(expiry):
    parts = ({"alg": "none"}, {"sub": "counter", "iat": int(expiry) - 7200, "exp": int(expiry)})
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "."
        for part in parts
    )
