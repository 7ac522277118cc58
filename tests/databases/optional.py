"""Skips a test whose server or package is absent, or under LINEAL_REQUIRE_SERVERS fails it."""

import importlib
import os

import pytest


def absent(what):
    (pytest.fail if os.environ.get("LINEAL_REQUIRE_SERVERS") else pytest.skip)(f"needs {what}")


def needed(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        return absent(module)
