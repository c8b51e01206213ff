"""The JSON API. docs/feeds.md lists its routes."""
