import pytest

from motewatch.site import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site", create=True)
