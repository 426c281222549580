def test_variables_are_given_by_flags_and_survive_export_and_import(cli, tmp_path):
    flags = ["--variables", "LIST=a,b", "--variables", "EQUATION=x = y"]
    cli.out("create", "--name", "report", "--schedule", "daily", "--prompt", "Go", *flags)
    assert "LIST=a,b" in cli.out("show", "report")
    assert "NAME=value" in cli.refusal("edit", "report", "--variables", "REGION")

    file = tmp_path / "tasks.toml"
    file.write_text(cli.out("export"), encoding="utf-16", newline="\r\n")
    assert "Already here: 1 task" in cli.out("import", "tareas", file)
    cli.out("edit", "report", "--reset", "variables")
    assert cli.site.scheduler.get("report").variables == {}
    [added] = cli.json("import", "tareas", file)["added"]
    assert (added["status"], added["variables"]) == ("paused", {"LIST": "a,b", "EQUATION": "x = y"})
