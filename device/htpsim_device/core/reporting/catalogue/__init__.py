"""Every rule, with what a real device does when it is broken, and the source for that."""

# Rules are listed in the order of these imports.
# ruff: noqa: F403, I001

from htpsim_device.core.reporting.catalogue.registry import RULES as RULES
from htpsim_device.core.reporting.catalogue.lifetimes import *
from htpsim_device.core.reporting.catalogue.tensors import *
from htpsim_device.core.reporting.catalogue.graphs import *
from htpsim_device.core.reporting.catalogue.fastrpc import *
from htpsim_device.core.reporting.catalogue.dsp import *
from htpsim_device.core.reporting.catalogue.native import *
from htpsim_device.core.reporting.catalogue.gates import *
