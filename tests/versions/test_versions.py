"""The linked firmware on other versions of MicroPython than the emulators'."""

import pytest

from journeys import (
    catch_a_member_over_uart,
    flash_replay_update_and_roll_back,
    name_a_faulty_sensor_after_an_update,
)
from motewatch.site import Site
from rig import soak
from versions.interpreters import NEWEST, OLDEST, DressedBoard, newest, oldest

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("version", [OLDEST, NEWEST])]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site", create=True)


@pytest.fixture
def interpreter(version):
    return {OLDEST: oldest, NEWEST: newest}[version]()


def test_flash_replay_update_and_rollback(site, version, interpreter, tmp_path):
    with DressedBoard(interpreter, tmp_path / "head") as board:
        assert f"MicroPython {version}," in flash_replay_update_and_roll_back(site, board, soak(100, 3000))


def test_a_head_judges_a_members_reports(site, interpreter, tmp_path):
    with (
        DressedBoard(interpreter, tmp_path / "head") as head,
        DressedBoard(interpreter, tmp_path / "member") as member,
    ):
        catch_a_member_over_uart(site, head, member)


def test_a_faulty_sensor_is_named(site, interpreter, tmp_path):
    with DressedBoard(interpreter, tmp_path / "head") as board:
        name_a_faulty_sensor_after_an_update(site, board)
