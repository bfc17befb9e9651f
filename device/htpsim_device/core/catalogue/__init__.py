"""Every rule, with what hardware does about it and how we know."""

# The imports' order is that in which the rules are listed.
# ruff: noqa: F403, I001

from htpsim_device.core.catalogue.book import RULES as RULES
from htpsim_device.core.catalogue.lifetimes import *
from htpsim_device.core.catalogue.tensors import *
from htpsim_device.core.catalogue.graphs import *
from htpsim_device.core.catalogue.fastrpc import *
from htpsim_device.core.catalogue.dsp import *
from htpsim_device.core.catalogue.native import *
