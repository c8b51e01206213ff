"""The database as a whole."""

from motewatch.site import Site


def table_names(site: Site) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name"
    return [row[0] for row in site.db.execute(query)]


def used_bytes(site: Site) -> int:
    return file_bytes(site) - _pragma(site, "freelist_count") * _pragma(site, "page_size")


def file_bytes(site: Site) -> int:
    return _pragma(site, "page_count") * _pragma(site, "page_size")


def _pragma(site: Site, name: str) -> int:
    return site.db.execute(f"PRAGMA {name}").fetchone()[0]
