"""Anchored, idempotent source patches for installed vLLM packages."""

__version__ = "0.1.0"
