import pytest


async def test_a_memory_is_added_found_changed_and_deleted(bridge):
    http = bridge.http
    added = (await http.post("/api/memories", json={"text": "柏に住む", "kind": "profile"})).json()
    await http.post("/api/memories", json={"text": "猫が好き"})
    url = f"/api/memories/{added['id']}"
    assert (await http.get("/api/memories", params={"q": "柏"})).json() == [added]
    changed = (await http.patch(url, json={"text": "松戸に住む", "pinned": True})).json()
    assert changed["kind"] == "profile" and changed["history"][0]["text"] == "柏に住む"
    page = await http.get("/api/memories?limit=1")
    assert [fact["text"] for fact in page.json()] == ["松戸に住む"]
    assert page.headers["x-total-count"] == "2"
    assert [(await http.delete(url)).status_code for _ in range(2)] == [200, 404]
    assert (await http.delete(f"/api/memories/{10**30}")).status_code == 404
    assert (await http.get("/api/memories?limit=x")).status_code == 400


@pytest.mark.parametrize(
    ("body", "status"), [({}, 400), ({"text": "\ufeff 　"}, 400), ({"text": "あ" * 2001}, 413)]
)
async def test_a_bad_memory_is_refused(bridge, body, status):
    assert (await bridge.http.post("/api/memories", json=body)).status_code == status
    assert (await bridge.http.get("/api/memories")).json() == []
