"""Where NIST's and R's answers are, when they are laid beside the checkout."""

import os
from pathlib import Path

import pytest

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir() and not os.environ.get("LINEAL_REQUIRE_REFERENCE"),
    reason="../shared/reference is absent",
)
