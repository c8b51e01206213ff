"""The `motewatch` command. Every module in `motewatch.commands` adds its own commands."""

import importlib
import io
import pkgutil
import sys
from typing import TYPE_CHECKING

from motequant.errors import ModelError
from motewatch import commands
from motewatch.errors import UserError
from motewatch.site.database import DatabaseError, explain

if TYPE_CHECKING:
    import typer


def build_app() -> "typer.Typer":
    import typer  # here, so that a Ctrl-C while it loads is caught like any other

    app = typer.Typer(
        help="Intrusion detection that runs on a sensor network's own cluster heads.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.ispkg:
            app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a redirected stream a code page, which lacks most letters.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        build_app()(arguments, prog_name="motewatch")
    except KeyboardInterrupt:
        sys.exit(130)
    except (UserError, ModelError) as error:
        sys.exit(f"motewatch: {error}")
    except DatabaseError as error:
        sys.exit(f"motewatch: cannot use the site's database: {explain(error)}. Nothing was half written.")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"motewatch: {place}{error.strerror or error}")
