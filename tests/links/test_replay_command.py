import polars as pl

from motewatch.site import fleet
from motewatch.tables.known import WSN_DS_FEATURES
from rig import cluster, one, sure_record
from support import motewatch


def test_replay_accuses_no_member_in_service_unless_it_is_told_to(site, tmp_path):
    rows = pl.DataFrame([[10, *sure_record("Flooding")]] * 8, ["node", *WSN_DS_FEATURES], orient="row")
    rows.write_csv(tmp_path / "rows.csv")

    def replay(*options):
        return motewatch(
            "replay", tmp_path / "rows.csv", "--port", board.port, "--site", site.folder, *options
        )

    with cluster(site, [10]) as (board, _):
        fleet.change(site, 10, flashed=1.0)
        done = replay()
        assert "members in service" in done.stderr and done.stdout.count("\nFlooding") == 8
        assert not one(site, "SELECT count(*) FROM counts") and not one(site, "SELECT count(*) FROM alerts")
        assert "members in service" not in replay("--store").stderr
        assert one(site, "SELECT node FROM alerts WHERE source = 'model'") == 10
        fleet.change(site, 10, flashed=None)
        replay()
        assert one(site, "SELECT sum(verdicts) FROM counts") == 16
