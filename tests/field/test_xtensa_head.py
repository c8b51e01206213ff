"""A head whose viper, the model's and the firmware's own, is the code that an ESP32 gets."""

import pytest

from journeys import catch_a_member_over_uart, flash_replay_update_and_roll_back
from motewatch.emulator import Emulator
from rig import soak

pytestmark = pytest.mark.slow


@pytest.fixture
def board():
    with Emulator("qemu-xtensa", 64, uarts=1) as board:
        yield board


def test_flash_doctor_replay_update_and_rollback(site, board):
    assert "xtensawin" in flash_replay_update_and_roll_back(site, board, soak(300, 5000))


def test_a_head_judges_a_members_reports_over_uart(site, board):
    with Emulator("qemu-xtensa", 24, uarts=1) as member:
        catch_a_member_over_uart(site, board, member)
