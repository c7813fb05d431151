"""What both Python suites share."""

import os
import uuid

SERVER = os.environ["NACOS_SERVER"]
USERNAME = os.environ.get("NACOS_USERNAME") or None
PASSWORD = os.environ.get("NACOS_PASSWORD") or None

PATIENCE_SECONDS = 45
POLL_SECONDS = 0.05

AWKWARD_CONTENT = ' x=🦀 配置\r\ny=a+b%20&c="\\\t\r\n\n'
METADATA = {"zone": "东 🦀 a+b&c=%", "methods": "call," * 1000}

# The namespaces of a listener and of the publisher that it must hear.
NAMESPACE_PAIRS = [("", ""), ("", "public"), ("public", ""), ("staging", "staging")]


def unique(prefix: str) -> str:
    """Return a name that no other test or run uses."""
    return f"{prefix}-{uuid.uuid4().hex[:8]}"
