import time

import pytest

from motewatch.errors import UserError
from motewatch.site import labels
from motewatch.site.contents import file_bytes, used_bytes
from motewatch.site.retention import DAY, trim
from motewatch.site.settings import Retention
from rig import one
from sinks import add_alert, add_head


def add_days(site, days_ago, records=10):
    """Each day has records, a count and a reading."""
    with site.transaction() as db:
        for ago in days_ago:
            when = time.time() - ago * DAY
            adding = "INSERT INTO records VALUES (NULL, 1, 10, NULL, ?, 0, NULL, NULL, 'collected', 1, zeroblob(200))"
            db.executemany(adding, [(when,)] * records)
            db.execute("INSERT INTO counts VALUES (?, 1, 1, 'Jam', 1, 5)", (when // 60 * 60,))
            db.execute("INSERT INTO readings VALUES (10, ?, 1, 'heat', 20)", (when,))


def test_old_detail_goes_while_its_roll_ups_labels_and_evidence_stay(site):
    add_head(site)
    add_days(site, [500, 100, 40, 1], records=3000)
    labels.label_records(site, {1: "Jam"})
    old = time.time() - 500 * DAY
    add_alert(site, 11, began=old, ended=old)
    add_alert(site, 12, began=old, record=2)
    site.db.execute("INSERT INTO feeds VALUES ('eve', 2)")
    add_alert(site, 13, began=old, ended=old)  # the feed has not written it yet
    trim(site, Retention())
    assert [row[0] for row in site.db.execute("SELECT id FROM records")] == [1, 2, *range(9001, 12001)]
    assert [row[0] for row in site.db.execute("SELECT node FROM alerts ORDER BY id")] == [12, 13]
    assert one(site, "SELECT label FROM labels") == "Jam"
    assert one(site, "SELECT count(*) FROM counts") == one(site, "SELECT count(*) FROM readings") == 1
    assert one(site, "SELECT sum(verdicts) FROM timeline WHERE head = 1") == 15
    assert one(site, "SELECT count(*) FROM hourly_readings") == 3


def test_a_site_that_is_opened_after_a_year_keeps_what_it_had(site):
    add_head(site)
    add_days(site, [370, 365])
    site.db.execute("UPDATE heads SET heard = heard - ?", (365 * DAY,))
    trim(site, Retention())
    assert one(site, "SELECT count(*) FROM records") == 20


def test_the_database_stays_within_its_size_and_keeps_the_newest(site):
    add_head(site)
    add_days(site, range(20, -1, -1), records=2000)
    labels.label_records(site, dict.fromkeys(range(1, 100), "Jam"))
    assert file_bytes(site) > 8 << 20
    trim(site, Retention(max_mb=3))
    assert 2 << 20 < used_bytes(site) <= 3 << 20 and file_bytes(site) <= 3.3 * 2**20
    assert one(site, "SELECT count(*) FROM labels JOIN records ON id = record") == 99
    assert one(site, "SELECT count(*) FROM records WHERE time > ?", time.time() - 2.5 * DAY) == 6000


def test_labels_stay_even_when_they_alone_are_over_the_limit(site):
    add_head(site)
    add_days(site, [100], records=6000)
    labels.label_records(site, dict.fromkeys(range(1, 6001), "Jam"))
    with pytest.raises(UserError, match="Raise max_mb"):
        trim(site, Retention(max_mb=1))
    assert one(site, "SELECT count(*) FROM labels JOIN records ON id = record") == 6000
