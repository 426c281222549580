import pytest


def test_a_person_is_added_edited_and_removed_and_the_audit_trail_says_so(cli):
    assert "No people" in cli.out("people", "list")
    added = cli.json("people", "add", " Ana ", "--role", "viewer", "--telegram", "042", "--slack", "u01ab")
    assert [added[key] for key in ("name", "role", "telegram", "slack")] == ["Ana", "viewer", "42", "U01AB"]
    assert "Token" not in cli.out("people", "edit", "ana", "--role", "admin", "--no-slack")
    assert "Token: tareas_" in cli.out("people", "edit", "Ana", "--new-token")
    [listed] = cli.json("people", "list")
    assert (listed["role"], listed["telegram"], listed["slack"], "token" in listed) == (
        "admin",
        "42",
        None,
        False,
    )
    assert cli.out("people", "list").split()[4:] == ["Ana", "admin", "42"]
    assert cli.json("people", "remove", "ANA") == listed | {"grants": []}
    assert [(event["action"], event["detail"]) for event in reversed(cli.json("audit"))] == [
        ("person added", "Ana: role viewer, telegram 42, slack U01AB"),
        ("person edited", "Ana: role from viewer to admin, slack from U01AB to none"),
        ("person edited", "Ana: new token"),
        ("person removed", "Ana: role admin"),
    ]


def test_a_name_cannot_mislead(cli):
    posing = (
        "Token  Holder",
        "token_holder",
        "agent",
        "\uff41gent",
        "agent of Ana",
        "run 1a2b3c4d",
        "Ana (web)",
    )
    for name in ("", "x" * 65, "a\nb", "a\u202eb", "a\u3164", "a/b", "..", *posing):
        assert cli.refusal("people", "add", name, "--role", "viewer").startswith("name: "), name


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("add ÍÑIGO --role admin", 1, 'already a person called "Íñigo"'),
        ("add Ana --role aprover", 2, 'Did you mean "approver"'),
        ("add Ana --role admin --telegram @ana", 2, "write to the bot"),
        ("add Ana --role admin --telegram -100123", 2, "a person's id"),
        ("add Ana --role admin --telegram 42", 1, 'belongs to "Íñigo"'),
        ("add Ana --role admin --slack ursula", 2, "member id"),
        ("edit Íñigo", 2, "Nothing to change"),
        ("edit Íñigo --telegram 1 --no-telegram", 2, "not both"),
        ("remove Ana", 2, "No person"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(cli, arguments, status, cause):
    cli.out("people", "add", "Íñigo", "--role", "viewer", "--telegram", "42")
    before = cli.json("people", "list")
    assert cause in cli.refusal("people", *arguments.split(), status=status)
    assert cli.json("people", "list") == before


def test_a_runs_command_cannot_manage_people(cli, monkeypatch):
    cli.out("people", "add", "Ana", "--role", "viewer")
    monkeypatch.setenv("TAREAS_RUN_ID", "1a2b3c4d")
    for arguments in ("add Luis --role admin", "list", "edit Ana --new-token", "remove Ana"):
        assert "Only a person can manage people" in cli.refusal("people", *arguments.split())


def test_the_config_file_can_be_named_at_any_level(cli):
    words = ["people", "list"]
    for place in range(3):
        assert "absent.toml" in cli.refusal(*words[:place], "--config", "absent.toml", *words[place:])
