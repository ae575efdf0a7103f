import pytest

from machines import ENGINES

pytest.register_assert_rewrite("checks")


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def pytest_terminal_summary(terminalreporter):
    """Prints what the tests measured, for docs/guest-tests.md."""
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {name} {value}")
