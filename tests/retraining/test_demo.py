import os
import re

import polars as pl

from support import motewatch


def test_the_demo_learns_to_catch_an_attack_and_leaves_nothing_behind(tmp_path):
    environment = os.environ | {"MOTEWATCH_SITE": str(tmp_path / "mine"), "TMPDIR": str(tmp_path)}
    story = motewatch("demo", cwd=tmp_path, env=environment).stdout
    before, after = (int(share) for share in re.findall(r"^(?:Before|After) +(\d+)%", story, re.MULTILINE))
    assert before < 50 and after > 90
    assert "Under attack" in story and "the data's own label" in story
    assert not (tmp_path / "mine").exists() and not list(tmp_path.rglob("site.db"))


def test_a_table_with_no_normal_class_is_refused(tmp_path):
    pl.DataFrame({"x": range(600), "label": ["good", "bad"] * 300}).write_csv(tmp_path / "two.csv")
    assert "called Normal" in motewatch("demo", "--data", tmp_path / "two.csv", fails=True).stderr
