import pytest


def test_the_page_allows_no_inline_or_foreign_code(server):
    policy = server.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("name", ["missing.js", "..%2Froutes.py", "%2E%2E"])
def test_only_the_pages_assets_are_served(server, name):
    assert server.http.get(f"/assets/{name}").status_code == 404


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("figure", "{", "not valid"),
        ("figure", "[]", "Give the answer"),
        ("figure", '{"quantities": 3}', "mdp is required"),
        ("figure", '{"grid": {}, "points": []}', "no finished point"),
        ("figure?format=exe", "{}", "format"),
        ("table", '{"runs": []}', "algorithm is required"),
        ("table?format=doc", "{}", "format"),
    ],
)
def test_bad_input_gets_a_problem(server, route, body, words):
    response = server.http.post(f"/v1/{route}", content=body)
    assert response.status_code in (400, 422)
    assert words in response.json()["detail"]


@pytest.mark.parametrize("names", [None, [f"cell {20 - n}" for n in range(15)]])
def test_the_look_up_takes_a_states_whole_name_or_its_number(server, names):
    mdp = {"horizon": 2, "next_state": [[14]] * 15, "states": names}
    answer = server.http.post("/v1/analyze", json={"mdp": mdp, "quantities": "coverage"}).content

    def look_up(state):
        query = {"stage": 1, "state": state}
        return server.http.post("/v1/view/policy", params=query, content=answer).json()

    for state in ("14", names[14] if names else ""):
        (row,) = look_up(state)["sections"][0]["rows"]
        assert row[1]["text"] == (names[14] if names else "14")
    assert "No policy" in look_up("4")["detail"]
    assert "No state" in look_up("cell")["detail"]


def test_cards_follow_the_short_answer_and_a_bound_that_timed_out_is_no_zero(server):
    request = {"mdp": {"catalog": "river_swim", "horizon": 6}}
    answer = server.http.post("/v1/analyze", json=request).json()
    cards = server.http.post("/v1/view", json=answer).json()["cards"]
    names = [card["name"] for card in cards]
    assert names[:2] == ["optimal_value", "bpi_lower_bound"]
    assert names[-3:] == ["moca", "pedel", "principle"]
    assert "Bottleneck" in cards[names.index("coverage")]["detail"]
    bound = answer["quantities"]["bpi_lower_bound"] | {"value": 0, "lower": 0}
    answer["quantities"] = {"bpi_lower_bound": bound}
    (card,) = server.http.post("/v1/view", json=answer).json()["cards"]
    assert card["value"] == "?"
