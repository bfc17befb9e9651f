"""Every rule, with what hardware does about it and how we know."""

# The imports' order is that in which the rules are listed.
# ruff: noqa: F403, I001

from htpsim_device.core.reporting.catalogue.registry import RULES as RULES
from htpsim_device.core.reporting.catalogue.lifetimes import *
from htpsim_device.core.reporting.catalogue.tensors import *
from htpsim_device.core.reporting.catalogue.graphs import *
from htpsim_device.core.reporting.catalogue.fastrpc import *
from htpsim_device.core.reporting.catalogue.dsp import *
from htpsim_device.core.reporting.catalogue.native import *
