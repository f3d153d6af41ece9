"""What is shown and stored of an address, and what is opened."""

from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from informer import InformerError
from pipeline.sources import addresses
from pipeline.sources.addresses import expanded, identity, shown, without_secrets

FILE = "https://example.com/export.csv"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("ftp://me:p@ss@host/a.csv?token=1", "ftp://host/a.csv"),
        ("s3://KEY:se/cr+et@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://me:12/p@ss/w?r#d@example.com/a.csv", "https://example.com/a.csv"),
        ("https://me:pw@example.com/a.csv?to=me@x.org&key=1", "https://example.com/a.csv"),
        ("http://host:81/a.csv?to=me@x.org", "http://host:81/a.csv"),
        ("https://example.com/repo@1.2/a.csv#access_token=1", "https://example.com/repo@1.2/a.csv"),
        ("zip://a.csv::https://me:p/w@host/a.zip?sig=1", "zip://a.csv::https://host/a.zip"),
        ("simplecache::ftp://me:a::b@host/a.csv", "simplecache::ftp://host/a.csv"),
        ("http://me:p/w@mlflow:5000", "http://mlflow:5000"),
        ("s3://bucket/export_??.csv", "s3://bucket/export_??.csv"),
        ("/data/me@home/what?.csv", "/data/me@home/what?.csv"),
    ],
)
def test_an_address_is_shown_without_its_secrets(address, expected):
    assert shown(address) == expected
    assert without_secrets(f"Failed (url='{address}').") == f"Failed (url='{expected}')."


@given(st.text("aZ1/@?#:&=+ ", min_size=1, max_size=12))
def test_any_password_is_hidden_and_reaches_the_server(password):
    address = f"https://me:{password}@example.com/export.csv?site=A"
    assert shown(address) == FILE
    assert identity(address) == identity("https://me:other@example.com/export.csv?site=A")
    opened = urlsplit(expanded(address))
    assert (unquote(opened.password), opened.hostname) == (password, "example.com")


@pytest.mark.parametrize(
    "credentials",
    [
        "token={0}&api_key={0}&securityToken={0}&apikey={0}",
        "X-Amz-Credential={0}&X-Amz-Date={0}&X-Amz-Expires={0}&X-Amz-Signature={0}",
        "AWSAccessKeyId={0}&Expires={0}&Signature={0}&x-amz-security-token={0}",
        "sv={0}&sp={0}&st={0}&se={0}&sr={0}&skoid={0}&sig={0}",
        "X-Goog-Date={0}&X-Goog-Signature={0}&GoogleAccessId={0}",
        "Policy={0}&Signature={0}&Key-Pair-Id={0}",
    ],
)
def test_an_identity_outlasts_new_credentials(credentials):
    assert identity(f"{FILE}?{credentials.format(1)}") == FILE
    assert identity(f"{FILE}?{credentials.format(2)}&site=A") == identity(f"{FILE}?site=A")


def test_an_identity_tells_sources_apart_without_showing_how():
    queries = ["site=north", "site=south", "signal=north", "st=north", "series_key=north", "north"]
    found = [identity(f"{FILE}?{query}") for query in queries]
    found += [identity(f"ftp://{user}:pw@host/export.csv") for user in ("north", "south")]
    assert len({FILE, *found}) == len(found) + 1
    assert "north" not in "".join(found)
    assert [identity(each) for each in found] == [without_secrets(each) for each in found] == found


def test_variables_are_quoted_where_they_are_one_value(monkeypatch):
    for name, value in {"PW": "a/b@c&%41", "DIR": "x/y", "SAS": "se=1&sig=a%2B"}.items():
        monkeypatch.setenv(name, value)
    quoted = "a%2Fb%40c%26%2541"
    assert (
        expanded("https://me:${PW}@host/${DIR}/a.csv?key=${PW}&${SAS}")
        == f"https://me:{quoted}@host/x/y/a.csv?key={quoted}&se=1&sig=a%2B"
    )
    assert addresses.hidden("No x/y for a/b@c&%41", "ftp://me:${PW}@h/${DIR}") == "No *** for ***"
    monkeypatch.delenv("PW")
    with pytest.raises(InformerError, match="environment variable PW"):
        expanded("https://me:${PW}@host/a.csv")


@pytest.mark.parametrize(
    "address",
    [
        "https://me:p@ss.word/x@example.com/a.csv",
        "https://me:pw@host/a.csv?copy=me@example.com/inbox&token=1",
    ],
)
def test_a_host_that_would_be_a_guess_is_neither_shown_nor_sent_a_password(address):
    assert shown(address) == "https://***"
    with pytest.raises(InformerError, match="may or may not end a password"):
        expanded(address)
