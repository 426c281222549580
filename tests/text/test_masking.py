import json
from urllib.parse import quote, quote_plus

import pytest

from tareas.text.masking import Mask, hide_password, secrets_in, secrets_in_headers
from tareas.text.webhook_secrets import new_secret


def test_every_occurrence_is_replaced():
    assert Mask(["hunter2"])("a hunter2 b hunter2") == "a «masked» b «masked»"


def test_nothing_is_left_of_nested_or_overlapping_secrets():
    mask = Mask(["abcd", "abcdefgh", "ghijkl"])
    assert mask("<abcdefgh> <abcdefghijkl>") == "<«masked»> <«masked»>"


def test_values_too_short_to_be_secrets_are_ignored():
    mask = Mask(["", "yes", "     "])
    assert (mask("yes     sir"), mask.longest) == ("yes     sir", Mask([]).longest)


@pytest.mark.parametrize(
    "spell", [quote, quote_plus, lambda text: quote(text, safe=""), lambda text: json.dumps(text)[1:-1]]
)
def test_quoted_and_escaped_spellings_are_masked(spell):
    secret = 'pa ss/"wörd"'
    mask = Mask([secret])
    assert mask(f"<{spell(secret)}>") == "<«masked»>"
    assert mask.longest >= len(spell(secret))


@pytest.mark.parametrize(
    ("url", "part"),
    [
        ("postgresql://app:s%40fety@db/tareas", "s@fety"),
        ("redis://:open/sesame@cache:6379/0", "open/sesame"),
        ("postgresql://db/tareas?password=sesame&sslmode=require", "sesame"),
        ("tgram://123456789:AAbbCCdd_ee-ffGGhhIIjjKK/100", "AAbbCCdd_ee-ffGGhhIIjjKK"),
        ("https://hooks.slack.com/services/T01/B02/Xy12Zw34Ab56", "Xy12Zw34Ab56"),
        ("ntfy://host/alerts?token=tk_word", "tk_word"),
    ],
)
def test_credential_inside_a_url_is_masked_on_its_own(url, part):
    assert Mask([url])(f"{url} {part}") == "«masked» «masked»"


def test_ordinary_parts_of_a_url_are_not_masked():
    mask = Mask(["postgresql://app:sesame@db1.example.com:5432/tareas", "sqlite:////srv/backups2024/a.db"])
    text = "tareas on db1.example.com:5432 in /srv/backups2024"
    assert mask(text) == text


def test_each_line_of_a_multi_line_secret_is_masked():
    assert Mask(["first-line\r\n  second-line\n"])("1 second-line 2 first-line") == "1 «masked» 2 «masked»"


def test_secret_that_is_not_utf8_is_masked_as_output_shows_it():
    assert Mask(["pass\udcffword"])(b"pass\xffword".decode(errors="replace")) == "«masked»"


def test_plus_leaves_the_original_alone():
    mask = Mask(["first"])
    assert (mask.plus(["second"])("first second"), mask("first second")) == (
        "«masked» «masked»",
        "«masked» second",
    )


def test_excerpt_masks_secrets_that_cross_its_edges():
    assert Mask(["hunter2"]).excerpt("hunter2 and hunter2", 4, 15) == "«masked» and «masked»"


@pytest.mark.parametrize(
    "name",
    ["OPENAI_API_KEY", "TAREAS_TOKEN", "APP_SECRET", "PGPASSWORD", "TAREAS_REDIS_URL", "DATABASE_URL"],
)
def test_credentials_are_found_by_name(name):
    assert secrets_in({name: "some-value"}) == ["some-value"]


def test_url_with_a_password_is_found_under_any_name():
    assert secrets_in({"HTTPS_PROXY": "http://me:sesame@proxy"}) == ["http://me:sesame@proxy"]


@pytest.mark.parametrize(
    "value",
    ["ollama", "EMPTY", "lm-studio", "Local", "1234", "not-needed", "vLLM", "us-east-1", "/etc/hosts"],
)
def test_a_word_that_stands_in_for_a_key_is_no_secret(value):
    assert secrets_in({"OPENAI_API_KEY": value}) == []


def test_a_password_may_be_a_word_unless_it_is_a_stock_one():
    assert secrets_in({"PGPASSWORD": "sesame", "POSTGRES_PASSWORD": "postgres"}) == ["sesame"]
    assert Mask(["postgresql://tareas:tareas@db/tareas"])("tareas list") == "tareas list"


def test_only_the_credentials_among_headers_are_secrets():
    headers = {
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
        "X-Api-Version": "2024-11-05",
        "X-Team": "platform",
        "Authorization": "Bearer qzhvkwpxmtrb",
        "Cookie": "id=s3ss10n; theme=dark",
        "X-Custom": "Zx81Qw72Er63",
    }
    text = " ".join(headers.values())
    assert Mask(secrets_in_headers(headers))(text) == (
        "application/json, text/event-stream application/json 2024-11-05 platform Bearer «masked» "
        "id=«masked»; «masked» «masked»"
    )


def test_harmless_variables_are_not_secrets():
    environ = {
        "PWD": "/home/me",
        "MAX_TOKENS": "4096",
        "USE_TOKEN": "True",
        "DB_PASSWORD_FILE": "/run/secrets/db",
        "TAREAS_PUBLIC_URL": "https://tareas.example.com",
        "OPENAI_BASE_URL": "http://localhost:11434/v1",
    }
    assert secrets_in(environ) == []


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://app:sesame@db:5432/tareas", "postgresql://app:***@db:5432/tareas"),
        ("postgresql://me@corp:a@b/c#d@db/tareas", "postgresql://me@corp:***@db/tareas"),
        ("rediss://:x@cache:6379/0", "rediss://:***@cache:6379/0"),
        (
            "postgresql://db/x?password=sesame&sslmode=require",
            "postgresql://db/x?password=***&sslmode=require",
        ),
        ("postgresql://app@db:5432/tareas", "postgresql://app@db:5432/tareas"),
        ("sqlite:////home/me@corp/tareas.db", "sqlite:////home/me@corp/tareas.db"),
    ],
)
def test_hide_password(url, shown):
    assert hide_password(url) == shown


def test_a_secret_is_masked_wherever_the_pieces_of_a_text_meet():
    secrets = ["sk-1234-sk", "1234-sk-and-more", new_secret()]
    mask, text = Mask(secrets[:2]), f"a sk-1234-sk b {secrets[2]} sk-12 c sk-1234-sk-and-more d sk-1"
    for size in range(1, len(text) + 1):
        pieces = [text[at : at + size] for at in range(0, len(text), size)]
        whole = "".join(mask.in_pieces(pieces))
        assert whole.replace("«masked»", "#") == "a # b # sk-12 c # d sk-1"
        assert "".join(mask.in_pieces(pieces, cut_short=True)) == whole.removesuffix("sk-1")


def test_a_secret_that_is_not_utf8_is_masked_as_a_watched_precheck_spells_it():
    assert Mask(["p\udce4ss-1234"])(r"is p\xe4ss-1234.") == "is «masked»."


def test_a_secret_that_overlaps_itself_without_end_is_not_searched_again_and_again(monkeypatch):
    mask, searched = Mask(["0000"]), []
    spans = mask._spans
    monkeypatch.setattr(mask, "_spans", lambda text: searched.append(len(text)) or spans(text))
    assert "".join(mask.in_pieces(["a ", *["0" * 100] * 50, " b"])) == "a «masked» b"
    assert max(searched) < 200
