"""Taking a board from its firmware for a while, so that neither upsets the other.

Each step is one short command, and comes before any question, since the watchdog may be about to fire.
"""

from motewatch.flashing.probe import ROOT
from motewatch.repl import Repl

# A head's files start with the same text as its clock's. An empty `last` says that the restart was meant.
_EXCUSE = f"""
import os, sys
_home = {ROOT} + '/mote/'
try:
    _names = os.listdir(_home[:-1])
except OSError:
    _names = []
for _name in _names:
    if _name.endswith('-clock') and _name[:-5] + 'last' not in _names:
        with open(_home + _name[:-5] + 'last', 'w') as _file:
            _file.write('""')
"""
# Only a head's or a relay's pointer ends so.
_PAUSE = """
import machine
_may_bite = False
if '__init__.py' in _names and hasattr(machine, 'WDT'):
    with open(_home + '__init__.py') as _file:
        _may_bite = _file.readline().startswith('# Motewatch') and _file.readline().endswith(' run\\n')
if _may_bite:
    open(_home + 'paused', 'w').close()
print(_may_bite)
"""


def excuse_restart(repl: Repl) -> None:
    """Keep a head from blaming its model for our reset, which on some ports looks like a crash."""
    repl.exec(_EXCUSE)


def take_over(repl: Repl) -> None:
    """Also be rid of the watchdog, which runs on if the firmware crashed or its port cannot stop it."""
    if repl.evaluate_last(_EXCUSE + _PAUSE):
        # After this reset, the firmware waits a minute to start it.
        repl.restart()
        repl.reconnect()
        repl.soft_reset()
        excuse_restart(repl)
