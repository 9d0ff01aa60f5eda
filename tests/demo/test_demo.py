import re

import httpx2
import pytest

from chandlery.demo.published import reproduce_published_comparison
from chandlery.servers import lifecycle


@pytest.fixture
def demo(new_home, monkeypatch, run_cli):
    """Runs the demo for a user whose own survey is on servers that cannot be reached."""
    user_settings = new_home()
    monkeypatch.setenv("CHANDLERY_HOME", str(user_settings.home))
    monkeypatch.setenv(
        "CHANDLERY_DATABASE_URL", f"postgresql:///real?host={user_settings.home}/absent"
    )
    monkeypatch.setenv("CHANDLERY_BROKER_URL", f"redis+socket://{user_settings.home}/absent")
    settings = user_settings.copy_isolated(user_settings.home / "demo")
    yield (lambda *arguments: run_cli("demo", *arguments)), settings
    lifecycle.stop_all_services(settings)


def test_published_comparison_is_reproduced():
    rows = reproduce_published_comparison().to_records()
    assert len(rows) == 7
    for row in rows:
        assert row["wrms"] == pytest.approx(row["paper_wrms"], abs=0.008)
        assert row["delta"] == pytest.approx(row["paper_delta"], abs=0.007)


def test_demo_finds_the_planted_feature_in_a_separate_survey_and_is_reproducible(demo, capfd):
    run_demo, settings = demo
    first = run_demo()
    assert first.code == 0, first.err
    assert first.out.index("REAL") < first.out.index("SIMULATED") < first.out.index("try next")
    best = re.search(r"found the planted feature at 6850 Å: its best is \S+_(\d+)_(\d+)", first.out)
    assert min(abs(int(wave) - 6850) for wave in best.groups()) <= 50
    assert "chandlery demo down" in first.out
    assert [path.name for path in settings.home.parent.iterdir()] == ["demo"]
    url = re.search(r"http://127\.0\.0\.1:\d+", first.out)[0]
    assert httpx2.get(f"{url}/health", trust_env=False).status_code == 200

    assert run_demo("targets", "--format", "csv").code == 0
    assert "maximum,sim0" in capfd.readouterr().out
    assert run_demo("sample", "--no-such-cut").code == 2

    second = run_demo("--no-web")
    assert best[0] in second.out
    assert "running" not in lifecycle.get_process_states(settings).values()


def test_demo_refuses_a_directory_with_other_content(demo):
    run_demo, settings = demo
    (settings.home / "database").mkdir(parents=True)
    result = run_demo()
    assert result.code == 1
    assert "something other than the demo" in result.err
    assert [path.name for path in settings.home.iterdir()] == ["database"]
