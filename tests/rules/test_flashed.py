"""Rules through the commands that put them on a head."""

import polars as pl

from motewatch.emulator import Emulator
from support import motewatch


def test_a_flashed_head_gives_the_hosts_verdicts(model, fresh_traffic, tmp_path):
    names = [column.name for column in model.columns]
    frame = pl.DataFrame(fresh_traffic[0], names, orient="row")
    roles = model.columns[2].categories
    frame.with_columns(role=pl.Series(roles * len(frame))[: len(frame)]).write_csv(tmp_path / "t.csv")
    (tmp_path / "m.json").write_bytes(model.to_bytes())
    with Emulator("qemu-m0", heap_kb=32) as board:
        motewatch("flash", "m.json", "--port", board.port, cwd=tmp_path)
        motewatch("replay", "t.csv", "--port", board.port, "-o", "board.csv", cwd=tmp_path)
    expected = motewatch("predict", "m.json", "t.csv", cwd=tmp_path).stdout
    assert (tmp_path / "board.csv").read_text() == expected and expected.count("\n") == 2001
