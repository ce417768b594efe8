"""The settings of [bmc], and where the settings file is found."""

import pytest

from monster.errors import SettingsError
from monster.settings import load_settings, loading
from monster.sources.bmc.targets import access_by_node, read_password


@pytest.fixture
def load(tmp_path):
    def call(text):
        (tmp_path / "monster.toml").write_text(text)
        return load_settings(tmp_path / "monster.toml")

    return call


def test_a_group_goes_over_the_top_level_and_the_first_counts(load, tmp_path):
    (tmp_path / "gpu").write_text("second")
    settings = load("""
        [bmc]
        user = "top"
        password = "first"
        pins_file = "pins"
        telemetry = true
        groups = [
            {nodes = "g[1-2]", user = "gpu", password_file = "gpu"},
            {nodes = "g[2-3], old", old_tls = true, telemetry = false},
        ]
    """).bmc
    found = map(access_by_node(settings), ["n1", "g2", "old"])
    assert [(each.user, read_password(each), each.old_tls, each.telemetry) for each in found] == [
        ("top", "first", False, True),
        ("gpu", "second", False, True),
        ("top", "first", True, False),
    ]
    assert settings.pins_file == tmp_path / "pins"


def test_a_group_alone_turns_polling_on_for_its_nodes(load):
    assert not load("").bmc.is_on
    settings = load('[[bmc.groups]]\nnodes = "g1"\nuser = "u"\npassword = 123456').bmc
    access_of = access_by_node(settings)
    assert (settings.is_on, access_of("n1").user, read_password(access_of("g1"))) == (True, None, "123456")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('password = "hunter2"\ngroups = [{nodes = "g1", user = "other"}]', "group 'g1' has a user but no"),
        ('groups = [{nodes = "g1", user = ""}]', "printable"),
        ('password = ""', "no password"),
        ('password = "hunter2"\nnodes = "g[1-"', "bmc.nodes is wrong"),
        ('password = "hunter2"\ngroups = [{nodes = "g[1-"}]', "bmc.groups.nodes is wrong"),
        ('password_file = "absent"', "cannot read the BMC password file"),
        ('password_file = "monster.toml"', "alone, on one line"),
        ('password = "hunter2"\nca_file = "absent"', "cannot read the BMCs' ca_file"),
        ('password = "hunter2"\nca_file = "monster.toml"', "holds no certificate"),
        ('password = "hunter2"\npassword_file = "x"', "only one of"),
        ('password = ["hunter2"]', "bmc.password is wrong"),
        ("password = 1.50", "quotation marks"),
        ("password = hunter2", "not valid TOML"),
        ('pasword = "hunter2"', "did you mean bmc.password"),
    ],
)
def test_wrong_access_is_refused_without_showing_the_password(load, text, complaint):
    with pytest.raises(SettingsError, match=complaint) as raised:
        access_by_node(load(f'[bmc]\nuser = "u"\n{text}').bmc)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["007", "1e3", "null", "true", '{"a": 1}', '"quoted"', "[1", " x "])
def test_a_password_in_the_environment_is_text_and_replaces_the_files(load, monkeypatch, password):
    monkeypatch.setenv("MONSTER_BMC__USER", "1234")
    monkeypatch.setenv("MONSTER_BMC__PASSWORD", password)
    settings = load('[bmc]\npassword_file = "absent"').bmc
    assert (settings.user, read_password(settings.access())) == ("1234", password)


@pytest.mark.parametrize("content", ["p\u00e4ss ", "p\u00e4ss \n", "\ufeffp\u00e4ss \r\n  \r\n"])
def test_a_password_file_is_read_as_editors_save_it(load, tmp_path, content):
    (tmp_path / "password").write_bytes(content.encode())
    assert read_password(load('[bmc]\npassword_file = "password"').bmc) == "p\u00e4ss "


def test_a_clusters_own_table_is_used_whole(load, tmp_path):
    first, second = load("""
        bmc = {user = "top", password = "first", verify = false}
        clusters = [
            {name = "a", slurm = {}},
            {name = "b", slurm = {}, bmc = {user = "own", groups = [{nodes = "n", ca_file = "ca"}]}},
        ]
    """).each_cluster()
    assert (first.bmc.user, second.bmc.password, second.bmc.verify) == ("top", None, True)
    assert second.bmc.groups[0].ca_file == tmp_path / "ca"


def test_the_settings_file_is_found_in_order(tmp_path, monkeypatch):
    monkeypatch.delenv("MONSTER_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(loading, "SYSTEM_FILE", tmp_path / "system")
    (tmp_path / "monster").mkdir()
    assert load_settings().cluster is None
    for name in ("system", "monster/monster.toml", "variable", "flag"):
        (tmp_path / name).write_text(f'cluster = "{name}"')
        if name == "variable":
            monkeypatch.setenv("MONSTER_CONFIG", str(tmp_path / name))
        assert load_settings(tmp_path / name if name == "flag" else None).cluster == name
    monkeypatch.setenv("MONSTER_CONFIG", str(tmp_path / "absent"))
    with pytest.raises(SettingsError, match="cannot read the settings file"):
        load_settings()
