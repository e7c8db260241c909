"""What the user can say about how captures are to be read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

TEXT_LOG_FORMATS = (
    "combined", "nginx", "apache", "ingress-nginx", "traefik", "envoy", "istio", "haproxy",
    "aws-alb", "aws-elb", "cloudfront", "w3c",
)  # fmt: skip
JSON_LOG_FORMATS = ("json", "nginx-json", "envoy-json", "traefik-json", "caddy", "gcp-lb")
PAIR_LOG_FORMATS = ("heroku", "logfmt")
FORMATS = ("har", "pcap", "gor", *TEXT_LOG_FORMATS, *JSON_LOG_FORMATS, *PAIR_LOG_FORMATS, "csv")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a capture, where its content does not say enough."""

    format: str | None = None  # One of FORMATS; None detects it from the content.
    log_format: str | None = None  # An nginx, Apache or Envoy format string.
    field_map: Mapping[str, str] = field(default_factory=dict)  # Our field to a key or column.
    keylog: Path | None = None
    timezone: str | None = None  # Of times that are written without an offset.
