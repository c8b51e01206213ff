import pytest

from journeys import name_a_faulty_sensor_after_an_update
from motewatch.emulator import Emulator


@pytest.mark.parametrize("name", ["qemu-m0", pytest.param("qemu-xtensa", marks=pytest.mark.slow)])
def test_a_faulty_sensor_is_named_beside_the_classifier_even_after_an_update(site, name):
    with Emulator(name, 64, uarts=1) as board:
        name_a_faulty_sensor_after_an_update(site, board)
