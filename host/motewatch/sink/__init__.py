"""The sink: it stores what heads send, and carries the operator's orders to them."""
