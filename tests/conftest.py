import os

from hypothesis import HealthCheck, settings

# Tests share two cores with each other and with emulators.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
