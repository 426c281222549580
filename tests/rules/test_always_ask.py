import pytest

from tareas.rules.anywhere import first_named


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "make test && git push origin main",
        "echo $(git push)",
        'echo "`git push`"',
        "if true; then (cd a; git push) & fi",
        'A=1 /usr/bin/git -C repo "push" $BRANCH > log',
        "git 2>log push",
        "sudo -u me env A=1 git push",
        "ssh host 'cd a && git push'",
        "bash -c \"sh -c 'git push'\"",
        "echo 'git push' | sh",
        "bash <<E\ngit push\nE",
        "cat <<E\n`git push`\nE",
        "git push; echo 'unclosed",
        "pytest | grep x | tail\ngit push origin main 2>&1 | tail -5",
        "cat <<E\n  $(git push)\nE",
        "echo ${x:-`git push`}",
        "a && git >/dev/null push > log",
        'git -C "$(pwd)" push',
        "find . -exec rm -rf {} +",
        "ls | xargs rm -v -rf",
    ],
)
def test_always_ask_finds_a_command_wherever_it_stands(command):
    assert first_named(["git push *", "rm -rf *"], command)


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "git -C $DIR log > push",
        "git stash push",
        "echo git push",
        "git commit -m 'git push'",
        "rm a # git push",
    ],
)
def test_always_ask_leaves_mentions_alone(command):
    assert first_named(["git push *", "rm -rf *"], command) is None


def test_always_ask_gives_up_on_a_maze_by_asking():
    assert first_named(["git push *"], "env " + "git -a " * 30_000) == "git push *"
    assert first_named(["git push *"], "$(" * 50_000) is None


@pytest.mark.parametrize(
    "rule",
    [
        "git push",
        "git push:*",
        "git push*",
        "git push **",
        "git push.*",
        "git push ...",
        "'git push'",
        "git pu*",
    ],
)
def test_each_way_to_write_a_rule_stops_its_command(rule):
    for command in ("git push", "git push origin main", "git -C app --no-pager push -u origin $BRANCH"):
        assert first_named([rule], command) == rule
    assert first_named([rule], "git status") is None


FORCED = [
    "git push --force",
    "git push origin main --force",
    "git push --force-with-lease=main origin",
    "git push -uf origin main",
    "git push --forc",
    "git push origin +main",
]
REMOVALS = [
    "rm -fr a",
    "rm -r -f a",
    "rm -Rvf a",
    "rm a -f -r",
    "rm --recursive --force a",
    "/bin/rm -f --recursive -- a",
    "\\rm -rf",
    "chronic rm -fr a",
    f"rm {'a ' * 500} -rf",
    f"rm {'$A ' * 500} -rf",
]
NAMESPACES = ["kubectl -n prod delete pod a", "kubectl delete a --namespace=prod", "kubectl delete a -nprod"]
DELETES = ["curl -X DELETE a", "curl a -sXDELETE", "curl -X delete a"]


@pytest.mark.parametrize(
    ("rules", "stopped", "passed"),
    [
        (
            ["rm", "rm *", "/bin/rm", "git push, rm"],
            ["rm", "rm a", *REMOVALS],
            ["rmdir a", "grep rm a", "git rm a"],
        ),
        (
            ["rm -rf *", "rm -fr", "rm -r -f *", "rm -rf*", "rm --force --recursive"],
            REMOVALS,
            ["rm a", "rm -f a"],
        ),
        (
            ["git push --force*", "git push --force", "git push -f *", "git push --force:*"],
            FORCED,
            ["git push", "git push -u origin main", "git fetch --force"],
        ),
        (["git push --delete"], ["git push origin :old", "git push -d origin old"], ["git push origin a:b"]),
        (
            ["git push origin main"],
            ["git push -u origin HEAD:main", "git rebase -x 'git push origin main'"],
            ["git push origin next", "git -C app commit -m 'git push origin main'"],
        ),
        (
            ["kubectl delete -n prod", "kubectl delete --namespace=prod"],
            NAMESPACES,
            ["kubectl delete -n dev a"],
        ),
        (["curl -X DELETE *", "curl -XDELETE"], DELETES, ["curl -X GET a", "curl a"]),
        (
            ["rm /data", "rm /data/", "rm /data/*"],
            ["rm a /data", "rm -r /data/", "rm /data//a/b"],
            ["rm /database"],
        ),
        (["rm ~/a"], ["rm $HOME/a", 'rm "${HOME}/a/b"'], ["rm a"]),
        (["rm build", "rm ./build"], ["rm -r ./build/", "rm build"], ["rm builder"]),
        (["rm a/<####-##-##>"], ["rm -r a/2027-01-02"], ["rm b"]),
        (["find -delete"], ["find . -name a -delete"], ["find . -name a"]),
        (["terraform apply -auto-approve"], ["terraform apply --auto-approve=true"], ["terraform apply"]),
        (["docker rm"], ["docker container rm a"], ["docker run --rm a"]),
        (["npm run deploy:*"], ["npm run deploy", "npm run deploy:prod"], ["npm run test"]),
        (
            ["psql -c 'DROP TABLE *'"],
            ['psql $URL -c "drop table a"', "psql -c 'DROP TABLE a;'"],
            ["psql -c 'SELECT 1'"],
        ),
        (
            ["systemctl stop nginx", "systemctl stop nginx.service"],
            ["systemctl stop nginx", "sudo systemctl stop nginx.service"],
            ["systemctl stop nginx2", "systemctl status nginx.service"],
        ),
        (["git push"], ["git subtree push -P a b c", "git subtree -P a push b c"], ["git subtree pull b c"]),
        (["ssh prod"], ["ssh me@prod ls", "ssh prod.example.com"], ["ssh preprod"]),
        (["curl pay.test"], ["curl https://pay.test/a", "curl pay.test:8080"], ["curl repay.test"]),
        (
            ["docker compose down", "docker-compose down"],
            ["docker compose down", "docker-compose down"],
            ["ls"],
        ),
        (["DROP TABLE", "drop table"], ["psql -c 'drop table a'", "psql -c 'DROP TABLE a'"], ["ls table"]),
        (["mkfs"], ["sudo mkfs.ext4 a"], ["man ls"]),
    ],
    ids=lambda value: value[0][:30],
)
def test_arguments_are_found_in_any_order_and_spelling(rules, stopped, passed):
    for rule in rules:
        assert [command for command in (*stopped, *passed) if first_named([rule], command)] == stopped, rule
