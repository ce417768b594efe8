"""Simulated BMCs that speak Redfish over TLS, on loopback only."""

from monster.demo.bmc.machine import Machine
from monster.demo.bmc.serving import ServedBmcs, serve_bmcs
from monster.demo.bmc.simulated import SimulatedBmc

__all__ = ["Machine", "ServedBmcs", "SimulatedBmc", "serve_bmcs"]
