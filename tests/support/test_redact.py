import pytest

from lspray.support.redact import redact, redact_values, remember


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("cannot use postgresql://me:p@ss/w@db:5432/x now", "cannot use postgresql://me:***@db:5432/x now"),
        ("postgresql://me@db/x?password=abc&sslmode=require", "postgresql://me@db/x?password=***&sslmode=require"),
        ("https://abc123@host/data.csv", "https://***@host/data.csv"),
        ("https://host/a.csv?X-Amz-Signature=abc&part=1", "https://host/a.csv?X-Amz-Signature=***&part=1"),
        ("http://host:5000/#/experiments/1, by me@host", "http://host:5000/#/experiments/1, by me@host"),
    ],
)
def test_urls_lose_their_secrets_and_nothing_else(text, shown):
    assert redact(text) == shown


def test_known_secrets_are_hidden_outside_urls(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0f1e2d3c4b")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", "/run/secrets/ray")
    remember("postgresql://me:open%20sesame@db/x")
    assert redact("0f1e2d3c4b in /run/secrets/ray; 'open sesame'") == "*** in /run/secrets/ray; '***'"


def test_only_keys_named_like_secrets_lose_their_values():
    kept = {"tokenizer": "spaces", "token_column": "word", 1: "one"}
    given = {"api_key": "abc", "mirrors": ["s3://me:abc@bucket/x"]}
    assert redact_values({"options": kept | given}) == {
        "options": kept | {"api_key": "***", "mirrors": ["s3://me:***@bucket/x"]}
    }
