"""Class association rules, evolved by genetic network programming. docs/rules.md has the method.

Training runs `items`, `evolution` (which fills `pools`) and `fitting`, in `trainer`. The result is a
`models.rules.RuleModel`.
"""
