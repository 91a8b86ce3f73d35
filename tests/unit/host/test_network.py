from torchmatrix.host import network


def test_mirrors_proxies_and_credentials_are_taken_out_of_text(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:secret@mirror.example/t/token/simple/")
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example:3128")
    text = "https://me:****@mirror.example/t/token/simple/six/ via proxy.example:3128, git+https://key@git.example/a"
    assert network.redact(text) == "<mirror>/six/ via <mirror>, git+https://git.example/a"


def test_the_mirror_in_pips_own_settings_reaches_uv(monkeypatch, tmp_path):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://mirror.example/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(network, "_pip_setting", network._pip_setting.__wrapped__)
    assert network.mirror_variables()["UV_DEFAULT_INDEX"] == "https://mirror.example/simple"
