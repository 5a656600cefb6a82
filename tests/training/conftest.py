from tests.models.conftest import few_forms, stop_jobs

__all__ = ["few_forms", "stop_jobs"]
