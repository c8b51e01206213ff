"""One module for each group of commands. Each defines `app`, and imports heavy parts only when run."""
