"""Class association rules, evolved by genetic network programming. docs/rules.md has the method.

Training runs `items`, `evolution` (which fills `pools`) and `fitting`, in `trainer`. The result is a
`schema.RuleFile`, which `classifier` runs on the host and `board` turns into MicroPython.
"""
