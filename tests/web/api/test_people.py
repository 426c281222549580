def test_an_admin_manages_people(api):
    added = api.post("/api/people", json={"name": "Ana María", "role": "viewer", "telegram": 42})
    assert (added.status_code, added.json()["telegram"], bool(added.json()["token"])) == (201, "42", True)
    assert api.post("/api/people", json={"name": "ANA MARÍA", "role": "admin"}).status_code == 409
    assert api.post("/api/people", json={"name": "Luis", "role": "anonymous"}).status_code == 422

    edited = api.patch("/api/people/ana maría", json={"role": "approver"}).json()
    assert (edited["role"], edited["telegram"], edited["token"]) == ("approver", "42", None)
    edited = api.patch("/api/people/Ana María", json={"telegram": None, "new_token": True}).json()
    assert edited["telegram"] is None and edited.pop("token") not in (None, added.json()["token"])
    assert api.get("/api/people").json() == {"items": [edited], "next_cursor": None}

    assert [api.delete("/api/people/Ana María").status_code for _ in range(2)] == [200, 404]
