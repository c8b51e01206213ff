INSTRUCTION_SETS: dict = {}


def modules(plan, arch):
    return iter(())
