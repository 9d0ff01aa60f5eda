from chandlery.settings import Settings


def test_settings_file_is_read_and_the_environment_overrides_it(tmp_path, monkeypatch):
    (tmp_path / "settings.env").write_text("CHANDLERY_WEB_PORT=9000\nCHANDLERY_SQL_PORT=9001\n")
    monkeypatch.setenv("CHANDLERY_HOME", str(tmp_path))
    monkeypatch.setenv("CHANDLERY_SQL_PORT", "9002")
    assert (Settings().web_port, Settings().sql_port) == (9000, 9002)


def test_an_isolated_copy_shares_no_server_port_or_inbox(tmp_path):
    external = Settings(
        database_url="postgresql://u@db/x",
        broker_url="redis://broker",
        inbox=tmp_path,
        web_host="0.0.0.0",
        web_port=80,
        sql_host="0.0.0.0",
    )
    assert external.copy_isolated(tmp_path / "demo") == Settings(home=tmp_path / "demo")


def test_settings_reach_another_process_unchanged(tmp_path, monkeypatch):
    original = Settings(home=tmp_path, database_url="postgresql://u:p%40ss@db/x", workers=7)
    for name, value in original.to_environment().items():
        monkeypatch.setenv(name, value)
    assert Settings() == original
    assert "p%40ss" not in repr(original)


def test_an_invalid_setting_is_named_without_its_value(run_cli, monkeypatch):
    monkeypatch.setenv("CHANDLERY_DATABASE_URL", "mysql://me:secret@db/x")
    code, _, err = run_cli("status")
    assert code == 1
    assert "CHANDLERY_DATABASE_URL" in err
    assert "secret" not in err
