# Viper's names are both types and casts, which no static type can express.
from typing import Any

def __getattr__(name: str) -> Any: ...
