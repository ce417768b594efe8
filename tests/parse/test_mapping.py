from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monster.errors import SettingsError
from monster.parse.mapping import HostMapping
from monster.parse.mapping_csv import MAX_BYTES, read_mapping
from monster.records import Alias
from monster.settings import HostRule

HEADER = "hostname,bmc,bmc_address,service_tag\n"


def read(text):
    return read_mapping(text.encode(), "hosts.csv")


@pytest.mark.parametrize(
    "text",
    [
        "hostname,bmc\nn1,b1\nn2,b2",
        "\ufeffHosts of alpha;\r\nCluster;alpha\r\n;\r\nHost Name;BMC\r\nn1;b1\r\n;\r\nn2;b2\r\n",
        "sep=;\nn1;b1\nn2;b2\n",
        "iDRAC\tNode\rb1\tN1\rb2\tn2.\r",
        ' hostname , bmc\n "n1" , "b1" \nn2\xa0,b2\u200b,,\n',
        '"Rack, slot",host,bmc,notes\nRack # 1,n1,b1,"two\n# lines"\n,n2,b2,[old\n',
        '# hostname,bmc\n#n3,"b3\nn1,b1 # spare, broken\nn2,b2\n',
        "#,node,hostname,bmc\n1,x,n1,b1\n2,y,n2,b2\n",
        "hostname,bmc\nn1,b1\n\ufeffbmc,hostname\nb2,n2\nB1,N1\n",
        "hostname,bmc\nn[1, 2],b[1,2]\n",
        'hostname,bmc\n"n1, n2","b1, b2"\n',
        "n1,n2;b[1-2]\n",
        "hostname,bmc\nn1,\nn[1-2],b[1-2]\nn3\nn4,N/A\nn5,#N/A\n",
    ],
)
def test_a_file_as_typed_or_saved_reads_like_a_clean_one(text):
    assert read(text) == {"n1": Alias("b1"), "n2": Alias("b2")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEADER, {}),
        ("n1,b1,10.0.0.1,T1", {"n1": Alias("b1", "10.0.0.1", "T1")}),
        (
            "Service Tag,HOSTNAME,ADMIN_IP,BMC_IP\nT1,n1,x,10.0.0.1",
            {"n1": Alias("10.0.0.1", "10.0.0.1", "T1")},
        ),
        (HEADER + "n1,b1\nn1,,,T1", {"n1": Alias("b1", None, "T1")}),
        (HEADER + "n1,b1,,T1\nos1,b1,,T1", dict.fromkeys(["n1", "os1"], Alias("b1", None, "T1"))),
        (HEADER + "n[09-10],c,[fd00::1]:623", dict.fromkeys(["n09", "n10"], Alias("c", "[fd00::1]:623"))),
        (HEADER + "n[1-2],c,fd00::[1-2]", {"n1": Alias("c", "fd00::1"), "n2": Alias("c", "fd00::2")}),
        (HEADER + 'n[1-2],"Rack #4, top [old]"', dict.fromkeys(["n1", "n2"], Alias("Rack #4, top [old]"))),
    ],
)
def test_values(text, expected):
    assert read(text) == expected


def test_the_example_file():
    hosts = read_mapping((Path(__file__).parents[2] / "config/hosts.example.csv").read_bytes(), "example")
    assert len(hosts) == 46
    assert hosts["cpu-40"] == Alias("idrac-cpu-40", "10.1.1.140")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "no row has a host and a BMC"),
        ("n1 b1\n", 1, "no row has a host and a BMC"),
        ("hostname,controller\nn1,b1", 1, "needs a hostname column and a bmc column"),
        ("host,node,bmc\n", 1, "two columns could be the hostname"),
        ("a1,b1\nhostname,bmc\nn1,b1", 1, "above the header on line 2"),
        ("n1,b1,T1", 1, "more than 2 cells"),
        ("hostname,bmc\nn1,n2,b1", 2, "more than 2 cells"),
        (HEADER + "n[1-2],b[1-2]\n\nN2,x", 4, "n2 has the bmc 'x' here but 'b2' on line 2"),
        (HEADER + "n[1-2],c,,T1", 2, "n2 has the service tag 'T1', as n1 has on line 2"),
        (HEADER + "n1,b1,,T1\nn2,b2,,t1", 3, "as n1 has on line 2"),
        (HEADER + "n[1-3],b[1-2]", 2, "3 host.* lists 2"),
        (HEADER + "n[1-3],b[1-3", 2, "not a host list"),
        (HEADER + "n[3-1],b", 2, "not a host list"),
        (HEADER + "n1;b1", 2, "not a host name"),
        (HEADER + ",b1", 2, "hostname is blank"),
        (HEADER + 'n1,"b1\nn2,b2', 2, "quotation marks"),
        (HEADER + "n1,b1,,1.23E+45", 2, "a spreadsheet has replaced"),
        (HEADER + "n1,#REF!", 2, "a spreadsheet has replaced"),
        (HEADER + "n1,b\0", 2, "NUL"),
        (HEADER + "n1,b\x1b1", 2, "control character"),
        (HEADER + "n[1-99999999999],b", 2, "more than 200,000 hosts"),
        (HEADER + "n[1-90000]\n" * 3, 4, "more than 200,000 hosts"),
        (HEADER + "n" * 300 + "[1-90000],b", 2, "more than 255 characters"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(text, line, cause):
    with pytest.raises(SettingsError, match=f"^hosts.csv, line {line}: .*{cause}"):
        read(text)


def test_other_encodings_and_oversized_files_are_refused():
    with pytest.raises(SettingsError, match=r"line 2: .*CSV UTF-8"):
        read_mapping(b"hostname,bmc\nn1,caf\xe9", "hosts.csv")
    with pytest.raises(SettingsError, match="over 16 MiB"):
        read_mapping(b"\n" * (MAX_BYTES + 1), "hosts.csv")


@given(st.sampled_from(["", HEADER]), st.text('n12-.:,;[]"# \t\n\r\0', max_size=30))
def test_any_text_is_refused_or_gives_storable_names(header, body):
    try:
        hosts = read(header + body)
    except SettingsError:
        return
    for host, alias in hosts.items():
        assert f"{host}{alias.bmc}{alias.bmc_address}{alias.service_tag}".isprintable()


@pytest.mark.parametrize(
    ("rows", "hostnames", "expected"),
    [
        (["GPU-2"], {"Gpu-2": None, "other": None}, {"Gpu-2": "GPU-2"}),
        (["n1.example"], {"n1": "n1"}, {"n1": "n1.example"}),
        (["os1"], {"n1": "OS1.example."}, {"n1": "os1"}),
        (["os1", "n1.example"], {"n1": "os1"}, {"n1": "n1.example"}),
        (["n1", "n1.example"], {"n1.example": None}, {"n1.example": "n1.example"}),
        (["n1.b.example"], {"n1.a.example": "n1"}, {}),
        (["n1.b.example"], {"n1": "n1.a.example"}, {}),
        (["n1.a.example", "n1.b.example"], {"n1": None}, {}),
        (["n1.a.example", "n1.b.example"], {"n1": "n1.b.example"}, {"n1": "n1.b.example"}),
        (["n1"], {"n1.a.example": None, "n1.b.example": None}, {}),
        (["10", "10.0.0.2"], {"n1": "10.0.0.1", "n2": "10.0.0.2"}, {"n2": "10.0.0.2"}),
        (["n1", "n3"], {"n1": "n1", "n2": "n1", "n3": "n1"}, {"n1": "n1", "n2": "n1", "n3": "n3"}),
        (["n2"], {"n1": "n2", "n2": "n3"}, {"n2": "n2"}),
    ],
)
def test_which_row_a_node_gets(rows, hostnames, expected):
    aliases = HostMapping({row: Alias(row) for row in rows}).resolve(hostnames)
    assert {node: alias.bmc for node, alias in aliases.items()} == expected


def test_rules_serve_the_nodes_that_the_file_leaves_out():
    rules = [
        HostRule(match=r"cpu-(?P<rack>\d+)-(\d+)", bmc=r"{\g<0>}", bmc_address=r"10.1.\g<rack>.\2"),
        HostRule(match=r"cpu-[\d-]+", bmc="second"),
    ]
    hosts = {"os1": Alias("listed"), "cpu-1-2": Alias(service_tag="T2")}
    hosts |= {"cpu-7.a": Alias("a"), "cpu-7.b": Alias("b")}
    hostnames = {"cpu-1-1": "os1", "x": "CPU-3-4.example"}
    hostnames |= dict.fromkeys(["cpu-1-2", "cpu-5", "cpu-6x", "cpu-7", "cpu-8.a", "cpu-8.b"])
    assert HostMapping(hosts, rules).resolve(hostnames) == {
        "cpu-1-1": Alias("listed"),
        "cpu-1-2": Alias("{cpu-1-2}", "10.1.1.2", "T2"),
        "x": Alias("{CPU-3-4}", "10.1.3.4"),
        "cpu-5": Alias("second"),
    }


@pytest.mark.parametrize("template", [r"\2", r"\g<rack>", r"\0", r"\101", "b\\", "b\0"])
@pytest.mark.parametrize("field", ["bmc", "bmc_address"])
def test_a_bad_template_is_refused_at_once(field, template):
    with pytest.raises(SettingsError, match="cannot fill in"):
        HostMapping(rules=[HostRule(**{"match": r"n(\d+)", "bmc": "b", field: template})])
