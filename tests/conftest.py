from hypothesis import HealthCheck, settings

settings.register_profile(
    "lineal",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("lineal")
