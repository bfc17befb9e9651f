"""Checks the settings of a new device. The commands use this without the rest of the SDK."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.profiles.files import read_profile
from htpsim_device.profiles.spec import DeviceSpec

ProfileLike = str | os.PathLike[str]


def device_spec(
    profile: ProfileLike,
    mode: Mode = "strict",
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
) -> DeviceSpec:
    """Check a new device's settings. A profile file is read here, so a server never opens it."""
    is_name = isinstance(profile, str) and not profile.lower().endswith(".toml")
    try:
        return DeviceSpec(
            profile=str(profile) if is_name else read_profile(Path(profile)),
            mode=mode,
            seed=seed,
            overrides=plain_values(overrides),
        )
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors()) from None


def plain_values(values: Mapping[str, Any] | None) -> dict[str, Any]:
    """Convert tuples, and NumPy's scalars and arrays, to the lists and numbers of JSON."""
    numpy_like = (np.generic, np.ndarray, tuple)
    return {
        key: np.asarray(value).tolist() if isinstance(value, numpy_like) else value
        for key, value in (values or {}).items()
    }
