"""Reading, cutting, profiling and comparing."""

import gzip
import math

import networkx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import UserError
from motewatch.regions import (
    Borrowing,
    Regions,
    Similarity,
    Topology,
    build_profile,
    cut,
    imbalance,
    read_topology,
)
from motewatch.regions.profile import Entry, clustering, profile_frame
from motewatch.simulator import Settings, simulate
from motewatch.tables import read_table, write_table
from support import motewatch, shared


def topology_of(graph):
    sources, targets = (pl.Series([edge[end] for edge in graph.edges], dtype=pl.Int64) for end in (0, 1))
    return Topology.from_links(sources, targets, facts=pl.DataFrame({"node": [str(node) for node in graph]}))


def links_of(topology):
    names = topology.facts["node"].to_list()
    return {frozenset((names[a], names[b])) for a, b in zip(*topology.links.nonzero(), strict=True)}


def assert_connected(regions):
    graph = networkx.from_scipy_sparse_array(regions.topology.links)
    for region in range(len(regions)):
        assert networkx.is_connected(graph.subgraph(np.flatnonzero(regions.of_node == region)))


@pytest.mark.parametrize(
    ("name", "nodes", "links"),
    [
        ("topology/Abilene.gml", 11, 14),
        ("topology/Abilene.graphml", 11, 14),
        ("topology/Cogentco.gml", 197, 243),
        ("topology/Cogentco.graphml", 197, 243),
        ("topology/as20000102.txt", 6474, 12572),
        ("topology/as-caida20071105.txt.xz", 26475, 53381),
        ("intel-lab/mote_locs.txt", 54, 187),
    ],
)
def test_published_files_are_read_and_cut(name, nodes, links):
    topology = read_topology(shared(f"data/{name}"))
    assert (len(topology), topology.links.nnz // 2) == (nodes, links)
    assert_connected(cut(topology))


@pytest.mark.parametrize(
    "text",
    [
        "a b\nb c\nc d\n",
        "a,b\nb,c\nc,d\n",
        "a b {}\nb c {}\nc d {}\n",
        "Source Target\na b\nb c\nc d\n",
        "# a comment\na\tb\t-1\nb\ta\t1\nb\tc\t0\nc\tc\t0\nd\tc\t2\n",
        "Kind;TO;From\r\nx;a;b\r\n\r\ny;b;c\r\nz;c;d\r\n",
        'graph [ node [ id "a" label "x" ] node [ id "b" label "x" ] node [ id "c" ] node [ id "d" ]\n'
        'edge [ source "a" target "b" ] edge [ source "b" target "a" ]\n'
        'edge [ source "b" target "c" ] edge [ source "c" target "d" ] ]',
        "\n".join(networkx.generate_graphml(networkx.path_graph("abcd", networkx.DiGraph))),
    ],
)
def test_one_graph_however_it_is_saved(tmp_path, text):
    (tmp_path / "graph").write_bytes(gzip.compress(text.encode()))
    assert links_of(read_topology(tmp_path / "graph")) == set(map(frozenset, ["ab", "bc", "cd"]))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "not sound GML"),
        ("<graphml><graph>", "not sound GraphML"),
        ("1 5 5\n2 6 5\n3 7 9\n", "links or positions"),
        ("node,x,y\n1,0,0\n1,2,2\n", "listed twice"),
        ("node,x,y\n1,0,0\n2,,2\n", "no position"),
        ("from,to,weight\n1,2,0\n", "above zero"),
        ("from,to\n1,2\n3,\n", "empty"),
    ],
)
def test_faulty_files_are_refused_by_cause(tmp_path, text, complaint):
    (tmp_path / "graph").write_text(text)
    with pytest.raises(UserError, match=complaint):
        read_topology(tmp_path / "graph")


@given(
    st.lists(
        st.sampled_from(["node [", "edge [", "]", "id", "source", "target", "x", "1", "2", '"a"', "label"])
    )
)
def test_any_gml_is_read_or_refused(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "random.gml"
    path.write_text(f"graph [ node [ id 9 ] {' '.join(words)} ]")
    try:
        assert "9" in read_topology(path).facts["node"]
    except UserError as error:
        assert "random.gml" in str(error)


@settings(max_examples=60)
@given(st.integers(2, 120), st.integers(0, 200), st.integers(2, 30))
def test_regions_are_always_connected(nodes, links, size):
    regions = cut(topology_of(networkx.gnm_random_graph(nodes, links, seed=size)), size)
    assert regions.sizes.sum() == nodes
    assert_connected(regions)


@pytest.mark.parametrize(
    "points", [[(x, 0) for x in range(30)], [(1, 1)] * 30, [(x % 2 * 1e6, x) for x in range(30)]]
)
def test_positions_always_make_one_network(points):
    facts = pl.DataFrame(np.array(points, dtype=float), schema=["x", "y"]).with_row_index("node")
    assert len(cut(Topology.from_positions(facts.cast({"node": pl.String})), 100)) == 1


def test_a_grid_is_cut_evenly():
    regions = cut(topology_of(networkx.convert_node_labels_to_integers(networkx.grid_2d_graph(40, 40))), 200)
    assert len(regions) == 8
    assert imbalance(regions, 200) == []


def test_a_hub_that_forces_imbalance_is_named():
    graph = networkx.compose(networkx.star_graph(300), networkx.path_graph(range(300, 700)))
    notes = " ".join(imbalance(cut(topology_of(graph), 100), 100))
    assert "Node 0 forces that: 299 nodes" in notes


def test_leach_records_are_cut_by_who_joined_whom(tmp_path):
    frame = simulate(Settings(nodes=90, areas=3, rounds=40))
    write_table(frame, tmp_path / "records.csv")
    regions = cut(read_topology(tmp_path / "records.csv"), 30)
    assert (regions.of_node + 1).tolist() == frame["area"][:90].to_list()


def test_clustering_agrees_with_networkx():
    graph = networkx.powerlaw_cluster_graph(300, 3, 0.5, seed=0)
    assert np.allclose(clustering(topology_of(graph).links), list(networkx.clustering(graph).values()))


def test_a_profile_holds_what_is_known():
    facts = pl.DataFrame(
        {"node": list("0123"), "device": ["pico", "pico", "pico", "esp"], "detector": [1, 1, 0, None]}
    )
    topology = topology_of(networkx.path_graph(4)).with_facts(facts)
    regions = Regions.given(topology, facts.with_columns(region=pl.Series(list("aabb"))))
    profile = profile_frame(regions, build_profile(regions, sinks=["0"]))
    assert profile.select("nodes", "links", "hops", "share of pico", "detectors").rows() == [
        (2, 1, 0.5, 1, 2),
        (2, 1, 2.5, 0.5, 0),
    ]


def test_similarity_follows_its_formulas():
    def entry(group, kind, values):
        return Entry(group, kind, kind, (), np.array(values, dtype=float).reshape(3, -1))

    profile = [
        entry("a", "size", [100, 130, 90]),
        entry("a", "rate", [4, 9, 0]),
        entry("b", "count", [1, 3, 1]),
        entry("c", "distribution", [[1, 2, 3], [3, 2, 1], [1, 1, 1]]),
        entry("d", "vector", [[0, np.nan], [5, 1], [10, 2]]),
    ]
    found = {match.region: match for match in Similarity("ABC", profile, Borrowing(threshold=0)).matches(0)}
    expected = {
        "size": math.exp(-0.5),
        "rate": 2 / 3,
        "count": math.exp(-1),
        "distribution": 0,
        "vector": 0.5,
    }
    assert found[1].entries == pytest.approx(expected)
    assert found[1].similarity == pytest.approx(((math.exp(-0.5) + 2 / 3) / 2 + math.exp(-1) + 0.5) / 4)
    assert found[2].entries["distribution"] == pytest.approx(5 / 6)
    assert Similarity("ABC", profile).matches(0) == []


def test_the_command_writes_ranks_vetoes_and_draws(tmp_path):
    places = tmp_path / "places.csv"
    places.write_text("Node;X;Y\n" + "".join(f"${n}$;{n % 12},5;{n // 12}\n" for n in range(144)))
    table, ranking, plot = (tmp_path / name for name in ("regions.csv", "ranking.csv", "regions.png"))
    vetoes = ["--veto", "2", "--veto", "1:3", "--threshold", 0]
    done = motewatch(
        "regions", places, "--size", 36, "-o", table, "--ranking", ranking, "--plot", plot, *vetoes
    )
    assert read_table(table).frame.columns == ["node", "region"]
    assert read_table(table).frame["region"].n_unique() == 4
    pairs = set(read_table(ranking).frame.select("region", "similar").rows())
    assert pairs == {(1, 4), (2, 1), (2, 3), (2, 4), (3, 1), (3, 4), (4, 1), (4, 3)}
    assert "most alike in" in done.stdout
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "would replace" in motewatch("regions", places, "-o", places, fails=True).stderr
